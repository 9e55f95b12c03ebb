"""A stored run, and the files that derive from it."""

import html
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from pinprick.core.errors import InputError
from pinprick.core.scans import as_picture
from pinprick.core.space import Array
from pinprick.core.stages import Stage, pass_through
from pinprick.data import formats
from pinprick.report import page, words
from pinprick.store import samples
from pinprick.store.database import Database
from pinprick.store.files import overwrite_own, write_new
from pinprick.store.samples import Result
from pinprick.store.summary import summarise

SENT = "sent"


class Run:
    """The results in a run folder. `pandas.DataFrame(run.samples)` makes a table of them."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.already_finished = False
        """Whether the call that returned this found nothing left to do."""
        with Database(self.path) as database:
            inputs = list(database.inputs())
            self.figures = summarise(database, inputs)
            """The summary, as typed fields."""
            self.samples: list[Result] = samples.results(inputs, database.settled.class_names)
        self.summary: dict[str, Any] = msgspec.to_builtins(self.figures)
        """What summary.json holds."""

    @property
    def fooling_rate(self) -> float | None:
        """Fooled inputs as a share of those attacked; None if there were none."""
        return self.figures.fooling_rate

    @property
    def queries(self) -> int:
        return self.figures.queries

    def example(self, sample: Result) -> Array:
        """A saved example, as the model, or the first stage of `through`, was sent it."""
        if sample.example is None:
            raise InputError(f"{sample.id} has no example")
        return formats.read_example(sample.example, (self.path / sample.example).read_bytes())

    @cached_property
    def html(self) -> str:
        with Database(self.path) as database:
            return page.single(database, self.figures, self.samples)

    def export(self) -> Path:
        """Write every derived file, restore any missing example, and return the report's path."""
        overwrite_own(
            self.path / "summary.json", msgspec.json.format(msgspec.json.encode(self.figures))
        )
        overwrite_own(self.path / "samples.csv", samples.as_csv(self.samples).encode())
        with Database(self.path) as database:
            (self.path / "examples").mkdir(exist_ok=True)
            for row in database.inputs():
                if row.example and not (self.path / row.example).exists():
                    write_new(self.path / row.example, database.example(row.position))
            self._export_jpegs(database)
            if content := database.file("dictionary"):
                overwrite_own(self.path / "dictionary.npz", content)
        overwrite_own(self.path / "report.html", self.html.encode())
        return self.path / "report.html"

    def _export_jpegs(self, database: Database) -> None:
        """If --through ends in JPEG, write each example as the file that this makes of it."""
        stages = [Stage.parse(text) for text in database.facts.settings.get("through") or ()]
        if not stages or stages[-1].name != "jpeg" or (self.path / SENT).is_symlink():
            return
        needs = formats.Needs(as_stored=True, shows_scans=True)
        for row in database.inputs():
            path = self.path / SENT / f"{Path(row.example or '').stem}.jpg"
            if row.example and not path.exists():
                loaded = formats.decode(row.example, database.example(row.position), needs)
                pixels = as_picture(loaded.row, loaded.space)
                write_new(path, pass_through(pixels, stages).jpeg or b"")

    def __repr__(self) -> str:
        return f"<Run: {words.verdict(self.figures)}>"

    def _repr_html_(self) -> str:
        style = "width:100%;height:720px;border:0"
        return f'<iframe sandbox srcdoc="{html.escape(self.html)}" style="{style}"></iframe>'
