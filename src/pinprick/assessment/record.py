"""assessment.json, from which the page, the terminal's summary and the gate's files derive."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import msgspec

from pinprick.core.errors import InputError
from pinprick.numerics.rates import wilson
from pinprick.store.summary import ClassResult

FORMAT_VERSION = 1
FILE = "assessment.json"
FAILED, HELD, UNTESTED = "x", ".", "-"


class Rate(msgspec.Struct, frozen=True):
    count: int
    n: int
    rate: float | None
    interval: tuple[float, float]

    @classmethod
    def of(cls, outcomes: Iterable[bool]) -> Rate:
        listed = list(outcomes)
        count, n = sum(listed), len(listed)
        return cls(count, n, count / n if n else None, wilson(count, n))


class Cell(msgspec.Struct, frozen=True, kw_only=True):
    change: str
    size: str
    access: str
    n: int
    fooled: int
    fooling_rate: float | None
    fooling_rate_interval: tuple[float, float]
    unconfirmed: int = 0
    budget: int | None = None
    queries: int | None = None
    """What this cell's own step sent. Everyday changes share one step."""
    title: str
    amount: str
    """The change and its size, as the page words them."""
    outcomes: str
    """One character for each of `inputs`: x failed, . held, - not tested."""

    @classmethod
    def of(cls, inputs: int, tested: set[int], failed: Collection[int], **fields: Any) -> Cell:
        outcomes = "".join(
            FAILED if p in failed else HELD if p in tested else UNTESTED for p in range(inputs)
        )
        rate = Rate.of(outcome == FAILED for outcome in outcomes if outcome != UNTESTED)
        return cls(
            n=rate.n,
            fooled=rate.count,
            fooling_rate=rate.rate,
            fooling_rate_interval=rate.interval,
            outcomes=outcomes,
            **fields,
        )

    @property
    def key(self) -> tuple[str, str, str]:
        return self.change, self.size, self.access

    @property
    def name(self) -> str:
        return f"{self.change} {self.size}" + f" with {self.access}" * (self.access != "none")


class Input(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    digest: str
    status: str
    """`right` if it could be attacked; or else `misclassified`, `skipped` or `error`."""
    score: float | None = None
    """The clean answer's, in `measure`."""
    answer: int | str | None = None
    """A classifier's clean answer, if the data has no label to hold it against."""


class Effect(msgspec.Struct, frozen=True, kw_only=True):
    """The share of inputs that are right, and hold under attack at the reference size."""

    access: str
    before: float
    after: float
    n: int
    gain_interval: tuple[float, float]
    beyond_chance: bool


class Mitigation(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    title: str
    clean_before: float
    clean_after: float
    stored_examples_stopped: Rate
    """Flattering, because those examples were made without it."""
    attacked_afresh: list[Effect]


class Detector(msgspec.Struct, frozen=True, kw_only=True):
    threshold: float
    false_alarms: Rate
    flagged: dict[str, Rate]
    """By the attack that made the examples."""


class Difference(msgspec.Struct, frozen=True, kw_only=True):
    """This model's share of wrong answers less the baseline's, on the inputs that both judged."""

    name: str
    n: int
    worse: int
    better: int
    difference: float
    interval: tuple[float, float]
    p_value: float
    """The interval and this allow for the number of comparisons."""
    worse_beyond_chance: bool


class Gate(msgspec.Struct, frozen=True, kw_only=True):
    passed: bool
    failures: dict[str, str]
    """Why each cell that fails does so, by its name."""
    doubt: str | None
    """Why it cannot pass even though no cell fails."""
    fail_above: float | None
    baseline: str | None
    differences: list[Difference]
    not_compared: list[str]
    limits: list[str] = []
    """What a pass does not cover."""


class Advice(msgspec.Struct, frozen=True):
    action: str
    evidence: str
    gain: float | None = None
    """The measured rise in the share of inputs that hold, if it was measured."""


class Record(msgspec.Struct, frozen=True, kw_only=True):
    pinprick_assessment: int = FORMAT_VERSION
    verdict: str = ""
    advice: list[Advice] = []
    complete: bool
    inconclusive: str | None
    gate: Gate | None = None
    clean_accuracy: float | None
    reference_size: str
    results: list[Cell]
    by_class: dict[str, ClassResult]
    """At the reference size, with the weakest access."""
    still_work: dict[str, Rate]
    mitigations: list[Mitigation]
    detector: Detector | None
    sizes: dict[str, list[str]]
    budgets: dict[str, int]
    """For each level of access that is tried."""
    not_tested: dict[str, str]
    errors: dict[str, str]
    erratic_model: bool
    queries: int
    queries_by_step: dict[str, int]
    reading: str
    task: str
    measure: str
    kind: str
    """`picture`, `sound`, `record` or `input`."""
    model: str
    model_fingerprint: str | None
    runtime: str
    data: str
    data_fingerprint: str
    labelled: bool
    version: str
    started: str
    finished: str | None
    seconds: float
    settings: dict[str, Any]
    inputs: list[Input]

    @classmethod
    def read(cls, folder: Path) -> Record:
        path = folder / FILE
        try:
            stored = msgspec.json.decode(path.read_bytes())
            if stored["pinprick_assessment"] <= FORMAT_VERSION:
                return msgspec.convert(stored, cls)
        except FileNotFoundError:
            raise InputError(f"{folder} is not an assessment: it has no {FILE}") from None
        except (msgspec.DecodeError, KeyError, TypeError, OSError) as error:
            raise InputError(f"cannot read {path} as an assessment: {error}") from None
        raise InputError(f"{path} is in a newer format than this pinprick reads; upgrade it")

    def cell(self, change: str, size: str, access: str) -> Cell | None:
        return next((cell for cell in self.results if cell.key == (change, size, access)), None)

    @property
    def everyday(self) -> dict[str, list[Cell]]:
        """By title, mildest first."""
        rows: dict[str, list[Cell]] = {}
        for cell in self.results:
            if cell.access == "none":
                rows.setdefault(cell.title, []).append(cell)
        return rows

    @property
    def at_reference(self) -> list[Cell]:
        """Weakest access first."""
        cells = (self.cell("linf", self.reference_size, access) for access in self.budgets)
        return [cell for cell in cells if cell and cell.n]
