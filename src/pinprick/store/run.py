"""A stored run, and the files that derive from it."""

import csv
import dataclasses
import html
import io
import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from pinprick.data import formats
from pinprick.data.formats import Needs
from pinprick.errors import InputError
from pinprick.report import page, words
from pinprick.space import Array
from pinprick.store.database import Database
from pinprick.store.files import overwrite_own, write_new
from pinprick.store.summary import Result, results, summarise

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


class Run:
    """The results in a run folder. `pandas.DataFrame(run.samples)` makes a table of them."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.already_finished = False
        """Whether the call that returned this found nothing left to do."""
        with Database(self.path) as database:
            if "task" not in database.facts:
                raise InputError(f"{path} holds a run that stopped before its first result")
            self.samples: list[Result] = results(database)
            self.summary: dict[str, Any] = summarise(database, self.samples)

    @property
    def fooling_rate(self) -> float | None:
        """Fooled inputs as a share of those attacked; None if there were none."""
        rate: float | None = self.summary["fooling_rate"]
        return rate

    @property
    def queries(self) -> int:
        return int(self.summary["queries"])

    def example(self, sample: Result) -> Array:
        """A saved example, as the model was sent it."""
        if sample.example is None:
            raise InputError(f"{sample.id} has no example")
        return formats.decode(
            sample.example, (self.path / sample.example).read_bytes(), Needs(as_stored=True)
        ).row

    @cached_property
    def html(self) -> str:
        with Database(self.path) as database:
            return page.single(database, self.summary, self.samples)

    def export(self) -> Path:
        """Write every derived file, restore any missing example, and return the report's path."""
        overwrite_own(self.path / "summary.json", json.dumps(self.summary, indent=2).encode())
        overwrite_own(self.path / "samples.csv", _table(self.samples).encode())
        with Database(self.path) as database:
            (self.path / "examples").mkdir(exist_ok=True)
            for row in database.inputs():
                if row.example and not (self.path / row.example).exists():
                    write_new(self.path / row.example, database.example(row.position))
            if content := database.dictionary():
                overwrite_own(self.path / "dictionary.npz", content)
        overwrite_own(self.path / "report.html", self.html.encode())
        return self.path / "report.html"

    def __repr__(self) -> str:
        return f"<Run: {words.verdict(self.summary)}>"

    def _repr_html_(self) -> str:
        style = "width:100%;height:720px;border:0"
        return f'<iframe sandbox srcdoc="{html.escape(self.html)}" style="{style}"></iframe>'


def _table(rows: list[Result]) -> str:
    columns = [field.name for field in dataclasses.fields(Result) if field.name != "trace"]
    writer = csv.writer(text := io.StringIO())
    writer.writerow(columns)
    writer.writerows([_as_text(row[column]) for column in columns] for row in rows)
    return text.getvalue()


def _as_text(value: object) -> object:
    """A leading apostrophe stops a spreadsheet from running a cell."""
    risky = isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS)
    return f"'{value}" if risky else value
