"""The donors that suit an input. An attack on a chosen class may start from one of that class."""

from pinprick.attacks.base import Steps, Target
from pinprick.attacks.donors import point_of
from pinprick.core.records import RecordSpace
from pinprick.core.space import Array

MOST_TRIES = 10
"""The model may get a donor wrong, but seldom so many."""


def useful_donors(target: Target) -> list[str]:
    """Those of the chosen class, or else those of any class but the input's own."""
    # A table's rows are only fitted to: they are no pictures to borrow from.
    if not (donors := target.access.donors) or isinstance(target.space, RecordSpace):
        return []
    if target.aim.toward:
        return donors.of_class(target.aim.toward)
    return donors.not_of_class(target.aim.away)


def wanted_donors(target: Target) -> list[str]:
    """By name, in random order."""
    names = useful_donors(target) if target.aim.toward else []
    return [names[index] for index in target.rng.permutation(len(names))] if names else []


def wanted_donor(target: Target) -> Array | None:
    return next((donor_point(target, name) for name in wanted_donors(target)), None)


def donor_that_fools(target: Target) -> Steps[Array | None]:
    for name in wanted_donors(target)[:MOST_TRIES]:
        if (yield (point := donor_point(target, name))).fooled:
            return point
    return None


def donor_point(target: Target, name: str) -> Array:
    assert target.access.donors is not None
    return point_of(target.access.donors.pool[name].picture, target.x.shape, target.space)
