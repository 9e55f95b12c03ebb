"""An attack is a generator: it yields candidates and is sent answers."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np

from pinprick.attacks.dictionary import Dictionary
from pinprick.attacks.donors import Donors
from pinprick.attacks.sources import Source
from pinprick.core.balls import Ball
from pinprick.core.settings import Norm
from pinprick.core.space import Array, Space
from pinprick.goals.base import Aim, Answer
from pinprick.surrogates import Surrogates
from pinprick.surrogates.guides import Guide


@dataclass(frozen=True, slots=True)
class Candidate:
    """A point with a note for the engine. An attack may also yield a bare point."""

    point: Array
    sources: tuple[Source, ...] = ()
    """The dictionary entries that are credited with the answer, the main one first."""
    chance: float = 1.0
    """How likely an average entry was to succeed here."""
    rounded: bool = True
    """False asks for a probe between the grid's levels, where the model takes floats."""


type Steps[Result] = Generator[Array | Candidate, Answer, Result]
type Search = Steps[Any]


@dataclass(frozen=True)
class Access:
    """What an attack is given besides the labels."""

    scores: bool = False
    floats: bool = False
    """Whether the model takes points between the levels of an 8-bit image."""
    donors: Donors | None = None
    surrogates: Surrogates | None = None
    scouts: Mapping[str, Guide] = field(default_factory=dict)
    """The small surrogates that ship with pinprick, where they suit the data and the task."""
    class_count: int | None = None
    """How many classes the model has, as far as that is known."""


@dataclass
class Target:
    """All that an attack may know of one input."""

    ball: Ball
    clean: Answer
    rng: np.random.Generator
    budget: int
    id: str = ""
    label: str | None = None
    """The label that the data gives it."""
    kind: str = "None"
    """What the dictionary files this input under: its class, and any class that it is to become."""
    access: Access = field(default_factory=Access)
    dictionary: Dictionary = field(default_factory=Dictionary)
    minimize: bool = False
    worst_case: bool = False
    """Whether the whole budget goes into lowering the loss, past the first failure."""
    aim: Aim = field(default_factory=Aim)
    lead: Array | None = None
    """A change that fooled the model at a larger size or undefended, if one is known."""
    gradients_are_futile: bool = False
    """Set by an assessment that has watched their pace, so that the attack moves on."""
    spent: int = 0
    """Candidates answered so far; the engine keeps it up to date."""
    example: Array | None = None
    """The best confirmed example so far; the engine keeps it up to date."""
    gain: float | None = None
    """The largest amplification that the attack measured, if it measures any."""

    @property
    def x(self) -> Array:
        return self.ball.centre

    @property
    def space(self) -> Space:
        return self.ball.space

    def noise(self, *shape: int) -> Array:
        """Standard normal values, by default one for each entry of the input."""
        return self.rng.standard_normal(shape or self.x.shape, dtype=np.float32)

    def coins(self, *shape: int) -> Array:
        """Random signs, by default one for each entry of the input."""
        count = int(np.prod(shape or self.x.shape))
        bits = np.unpackbits(np.frombuffer(self.rng.bytes(count // 8 + 1), np.uint8), count=count)
        return (bits.view(np.int8) * 2 - 1).astype(np.float32).reshape(shape or self.x.shape)


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What an attack declares about itself. A run that it does not suit is refused."""

    about: str = ""
    origin: str = ""
    norms: Sequence[Norm] = get_args(Norm.__value__)
    needs_scores: bool = False
    needs_loss: bool = False
    """A segmenter's labels give a loss; any other model must show its scores."""
    needs_pictures: bool = False
    needs_boxes: bool = False
    """Whether it is for detectors alone."""
    worst_case: bool = True
    """Whether it can go on lowering the score of a map or a signal."""
    uses_donors: bool = False
    donors_if: Literal["always", "targeted", "helpful"] = "always"
    """When it is given them: always, only for a chosen class, or wherever they can be fitted to."""
    uses_surrogates: bool = False
    learns: bool = False
    """Whether it reads the dictionary, so that an input must wait for earlier ones."""
    shrinks: bool = False
    """Whether it goes on to smaller examples by itself after a success."""


def attack[Function: Callable[..., Search]](**traits: Any) -> Callable[[Function], Function]:
    """Declare what an attack needs, with any of the fields of `Traits`."""
    declared = Traits(**traits)

    def declare(function: Function) -> Function:
        vars(function)["traits"] = declared
        return function

    return declare
