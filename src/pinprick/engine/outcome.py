"""What passes between the scheduler, the engines and the store."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from pinprick.attacks.dictionary import Attempt, Dictionary
from pinprick.data.dataset import Sample
from pinprick.data.labels import Label
from pinprick.errors import PinprickError
from pinprick.space import Array, Space

Status: TypeAlias = Literal["fooled", "survived", "misclassified", "error"]


class Query(NamedTuple):
    row: Array
    space: Space
    purpose: str
    alone: bool = False


class Entry(NamedTuple):
    """One line of the journal."""

    position: int
    step: int
    row_hash: str
    output: bytes


@dataclass(frozen=True)
class Job:
    position: int
    sample: Sample
    dictionary: Dictionary
    journal: list[Entry] = field(default_factory=list)


@dataclass
class Finding:
    """The result for one input, as it is stored."""

    status: Status = "survived"
    queries: int = 0
    spent: dict[str, int] = field(default_factory=dict)
    label: Label | None = None
    """What the answer should be."""
    answer: Label | None = None
    """What it became."""
    distance: float | None = None
    trace: list[tuple[int, float]] = field(default_factory=list)
    """Each improvement: the query, and the distance or dense score that it reached."""
    score_clean: float | None = None
    score: float | None = None
    ssim: float | None = None
    gain: float | None = None
    no_signal: bool = False
    """No candidate moved the scores at all."""
    reduced: bool = False
    """It was a 16-bit picture, and the model takes 8."""
    lesson: list[Attempt] = field(default_factory=list)
    error: str | None = None


@dataclass
class Outcome:
    position: int
    finding: Finding
    example: bytes | None = None
    suffix: str = ""
    exhibit: dict[str, Array] = field(default_factory=dict)
    """The original, and for segmentation the maps, for the report and for `verify`."""
    witness: tuple[Array, Array] | None = None
    """The last row sent and its output, by which a resumed run knows the model again."""


@dataclass
class Progress:
    """What an engine has done since it last reported."""

    charged: Counter[str] = field(default_factory=Counter)
    """Rows sent or about to be: they are stored before they go, so a crash cannot hide them."""
    journal: list[Entry] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    erratic: bool = False
    stop: PinprickError | None = None
