"""What passes between the scheduler, the engines and whoever keeps the results."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

import msgspec

from pinprick.attacks.dictionary import Attempt, Dictionary
from pinprick.core.errors import PinprickError
from pinprick.core.labels import Label, Truth
from pinprick.core.scenes import Scene
from pinprick.core.space import Array, Space
from pinprick.data.dataset import Case

type Status = Literal["fooled", "survived", "misclassified", "skipped", "error"]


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
    case: Case
    dictionary: Dictionary
    journal: list[Entry] = field(default_factory=list)


class Finding(msgspec.Struct, omit_defaults=True):
    """The result for one input, as it is stored."""

    status: Status
    queries: int = 0
    spent: dict[str, int] = {}
    truth: Truth | None = None
    """The data's label, in the model's terms."""
    target: Truth | None = None
    label: Label | None = None
    """What the answer should be."""
    answer: Label | None = None
    """What it became."""
    kind: str = "None"
    """What the dictionary files it under."""
    classes: list[tuple[Label, bool]] = []
    """The classes at stake, and whether each failed."""
    scene: Scene | None = None
    distance: float | None = None
    trace: list[tuple[int, float]] = []
    """Each improvement: the query, and the distance or the worst score that it reached."""
    score_clean: float | None = None
    score: float | None = None
    ssim: float | None = None
    gain: float | None = None
    moved: bool = False
    """Some candidate, in the ball or not, showed that the model can give another answer."""
    unconfirmed: bool = False
    """A candidate in the ball failed, but not when it was asked about again."""
    no_signal: bool = False
    """No candidate moved the scores at all."""
    reduced: bool = False
    """It was a 16-bit picture, and the model takes 8."""
    lesson: list[Attempt] = []
    error: str | None = None
    note: str | None = None
    """Why it was skipped, or what cut its attack short after it was fooled."""

    @property
    def attacked(self) -> bool:
        return self.status in ("fooled", "survived")


@dataclass
class Outcome:
    position: int
    finding: Finding
    example: bytes | None = None
    suffix: str = ""
    report_arrays: dict[str, Array] = field(default_factory=dict)
    """The original and its mask, and whatever the goal adds, for the report and for `verify`."""
    probe: tuple[Array, Array] | None = None
    """The last row sent and a sketch of its output, by which a resumed run knows the model."""


@dataclass
class Progress:
    """What an engine has done since it last reported."""

    charged: Counter[str] = field(default_factory=Counter)
    """Rows sent or about to be: they are stored before they go, so a crash cannot hide them."""
    journal: list[Entry] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    erratic: bool = False
    stop: PinprickError | None = None


class Sink(Protocol):
    """Keeps what the engines report, and hands back what a run needs to go on."""

    @property
    def erratic(self) -> bool: ...

    def record(self, progress: Progress) -> None: ...

    def unfinished(self) -> list[int]: ...

    def journal(self, position: int) -> list[Entry]: ...

    def findings(self, start: int, end: int) -> Iterator[Finding]: ...
