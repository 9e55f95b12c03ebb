"""A stored assessment."""

import html
import os
from pathlib import Path
from typing import Any

import msgspec

from pinprick.assessment.record import Record


class Assessment:
    """What an assessment's folder holds. `pandas.DataFrame(it.results)` makes a table."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.figures = Record.read(self.path)
        """assessment.json, as typed fields."""
        self.summary: dict[str, Any] = msgspec.to_builtins(self.figures)
        """What assessment.json holds."""
        self.verdict, self.queries = self.figures.verdict, self.figures.queries
        self.results: list[dict[str, Any]] = self.summary["results"]
        self.passed = self.figures.gate.passed if self.figures.gate else None
        """None if there was no gate."""
        self.already_finished = False
        """Whether the call that returned this found nothing left to do."""

    def __repr__(self) -> str:
        return f"<Assessment: {self.verdict}>"

    def _repr_html_(self) -> str:
        page = (self.path / "report.html").read_text(encoding="utf-8")
        style = "width:100%;height:720px;border:0"
        return f'<iframe sandbox srcdoc="{html.escape(page)}" style="{style}"></iframe>'
