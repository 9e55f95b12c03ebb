"""An attack is a generator: it yields candidates and is sent answers."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

from pinprick.attacks.dictionary import Dictionary
from pinprick.norms import Ball
from pinprick.space import Array, Space
from pinprick.tasks.base import Answer

if TYPE_CHECKING:
    from pinprick.attacks.donors import Donors
    from pinprick.attacks.surrogates import Surrogates


@dataclass(frozen=True, slots=True)
class Candidate:
    """A point with a note for the engine. An attack may also yield a bare point."""

    point: Array
    sources: tuple[str, ...] = ()
    """The dictionary entries that are credited with the answer, the main one first."""
    chance: float = 1.0
    """How likely an average entry was to succeed here."""
    rounded: bool = True
    """False asks for a probe between the grid's levels, where the model takes floats."""


Result = TypeVar("Result")
Steps: TypeAlias = Generator[Array | Candidate, Answer, Result]
Search: TypeAlias = Steps[Any]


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
    takes_floats: bool = False
    minimize: bool = False
    dictionary: Dictionary = field(default_factory=Dictionary)
    donors: "Donors | None" = None
    surrogates: "Surrogates | None" = None
    spent: int = 0
    """Candidates answered so far; the engine keeps it up to date."""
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


@dataclass(frozen=True)
class Attack:
    name: str
    search: Callable[..., Search]
    """Takes a `Target`; its keyword-only parameters are set with --param."""
    about: str = ""
    origin: str = ""
    norms: tuple[str, ...] = ("linf", "l2", "l0")
    tasks: tuple[str, ...] = ("classification",)
    needs_scores: bool = False
    needs_pictures: bool = False
    uses_donors: bool = False
    learns: bool = False
    shrinks: bool = False
    """Whether it goes on to smaller examples by itself after a success."""
