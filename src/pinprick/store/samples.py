"""The rows of samples.csv."""

import csv
import dataclasses
import io
from dataclasses import dataclass
from typing import Any

from pinprick.core.labels import ClassNames, Label, name_of
from pinprick.engine.events import Status
from pinprick.store.database import Stored

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


@dataclass(frozen=True, slots=True)
class Result:
    id: str
    status: Status
    queries: int
    distance: float | None
    example: str | None
    label: Label | None
    label_name: str | None
    answer: Label | None
    answer_name: str | None
    score_clean: float | None
    score: float | None
    ssim: float | None
    gain: float | None
    rows_sent: int
    error: str | None
    note: str | None
    trace: list[tuple[int, float]]

    def __getitem__(self, column: str) -> Any:
        return getattr(self, column)

    @property
    def attacked(self) -> bool:
        return self.status in ("fooled", "survived")


def results(inputs: list[Stored], names: ClassNames | None) -> list[Result]:
    def named(label: Label | None) -> str | None:
        return None if label is None else name_of(label, names)

    return [
        Result(
            row.id, f.status, f.queries, f.distance, row.example,
            f.label, named(f.label), f.answer, named(f.answer),
            f.score_clean, f.score, f.ssim, f.gain, sum(f.spent.values()), f.error, f.note, f.trace,
        )
        for row in inputs
        if (f := row.finding)
    ]  # fmt: skip


def as_csv(rows: list[Result]) -> str:
    columns = [field.name for field in dataclasses.fields(Result) if field.name != "trace"]
    writer = csv.writer(text := io.StringIO())
    writer.writerow(columns)
    writer.writerows([_as_text(row[column]) for column in columns] for row in rows)
    return text.getvalue()


def _as_text(value: object) -> object:
    """A leading apostrophe stops a spreadsheet from running a cell."""
    risky = isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS)
    return f"'{value}" if risky else value
