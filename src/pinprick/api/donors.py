"""Which inputs serve as donors."""

from dataclasses import dataclass, replace

from pinprick.attacks.auto.sketching import can_sketch
from pinprick.attacks.base import Traits
from pinprick.attacks.donors import taking_turns
from pinprick.core.settings import Settings
from pinprick.core.space import Space
from pinprick.data.dataset import Dataset

MOST_DONORS = 150
"""LSDAT's paper uses 100, and some will share the input's class."""
MOST_SKETCHED = 2000
"""Small inputs cost little, and a sketch of the model gains from each one."""


@dataclass(frozen=True)
class Pools:
    given: Dataset | None = None
    """From --donors."""
    own: Dataset | None = None
    """From the data itself."""
    needs_classes: bool = False
    """Whether a donor is of use only if its class is known."""
    is_asked_for: bool = False
    """Whether the user's options call for donors, so that their classes are worth some queries."""

    @property
    def datasets(self) -> list[Dataset]:
        return [pool for pool in (self.given, self.own) if pool]


def choose_donors(
    traits: Traits,
    settings: Settings,
    data: Dataset,
    given: Dataset | None,
    space: Space,
    has_scout: bool,
) -> Pools:
    targeted = bool(settings.goal.target) or data.items[0].target is not None
    fits = traits.donors_if == "helpful"
    asked_for = targeted or (fits and bool(settings.attack.surrogate or given))
    sketches = fits and can_sketch(space)
    # Only a sketch has a use for records, and only for those with the data's own columns.
    if not traits.uses_donors or (space.columns and (given or not sketches)):
        return Pools()
    if not (traits.donors_if == "always" or asked_for or sketches or has_scout):
        return Pools()

    def sample(pool: Dataset) -> Dataset:
        items = taking_turns(pool.shuffled(settings.attack.seed).items, lambda item: item.label)
        most = MOST_SKETCHED if sketches else MOST_DONORS
        return replace(pool, items=items[: max(most, len(pool.labels) if targeted else 0)])

    # What is fitted needs the data's own classes as well as those of the donors.
    own = sample(data) if fits or not given else None
    return Pools(given and sample(given), own, asked_for or sketches or has_scout, asked_for)
