"""An assessment's folder, and keeping the files in it up to date while the work goes on."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import structs

from pinprick.assessment import ci, examples, page, record, verdict
from pinprick.assessment.advice import advise
from pinprick.assessment.assessor import Assessor
from pinprick.assessment.gate import Requirements
from pinprick.assessment.notes import CLEAN
from pinprick.assessment.tally import tally
from pinprick.core.errors import InputError
from pinprick.store import files
from pinprick.store.folder import RunFolder, claim

STEPS = "steps"
DERIVED = (record.FILE, "report.html", "junit.xml", "summary.md", examples.LISTING)
REFRESH_SHARE = 0.02
"""The share of the time that may go into refreshing the page."""


@contextlib.contextmanager
def claim_assessment(path: Path) -> Iterator[RunFolder]:
    """The first step's folder, whose lock stands for the whole assessment."""
    if path.is_dir() and not has_begun(path):
        for found in path.iterdir():
            emptied = found.name == STEPS and {f.name for f in found.glob("*")} <= {CLEAN}
            if found.name != ".DS_Store" and not (emptied and found.is_dir()):
                raise InputError(
                    f"{path} holds other files, such as {found.name}; give another --out"
                )
    for name in DERIVED:
        files.check_replaceable(path / name)
    with claim(path / STEPS / CLEAN) as first:
        yield first


def has_begun(path: Path) -> bool:
    return (path / STEPS / CLEAN / "run.db").is_file()


class Publisher:
    def __init__(self, path: Path, assessor: Assessor, requirements: Requirements) -> None:
        self.path, self.assessor, self.requirements = path, assessor, requirements
        self.next_refresh, self.shown_steps = 0.0, 0

    def refresh(self) -> None:
        """Show the steps that have finished since the last time, unless that was too recent."""
        started, steps = time.monotonic(), len(self.assessor.runner.steps)
        if self.assessor.has_looked and steps > self.shown_steps and started > self.next_refresh:
            self.publish()
            self.shown_steps = steps
            self.next_refresh = started + (time.monotonic() - started) / REFRESH_SHARE

    def publish(self) -> None:
        assessor, found = self.assessor, tally(self.assessor)
        found = structs.replace(
            found,
            verdict=verdict.in_one_sentence(found),
            advice=advise(found),
            gate=self.requirements.judge(found, is_stored=not assessor.runner.worked),
        )
        if assessor.has_ended and assessor.grid.examples:
            examples.export(assessor, self.path)
        contents = {
            "report.html": page.render(found, assessor).encode(),
            "junit.xml": ci.junit(found),
            "summary.md": ci.markdown(found).encode(),
            record.FILE: msgspec.json.format(msgspec.json.encode(found)),
        }
        for name, content in contents.items():
            files.overwrite_own(self.path / name, content)
