"""`pinprick.verify`: ask a model again about every saved example."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from pinprick import trust
from pinprick.data import formats, labels
from pinprick.data.dataset import Sample
from pinprick.engine.oracle import Meter, Oracle
from pinprick.engine.outcome import Query
from pinprick.engine.survey import survey
from pinprick.errors import IncompleteError, InputError, PinprickError, describe
from pinprick.models import is_graph_file, open_model
from pinprick.models.base import Model, OwnPreprocessingError
from pinprick.settings import Settings
from pinprick.space import Array
from pinprick.store.database import Database, Stored
from pinprick.store.run import Run
from pinprick.tasks import TASKS
from pinprick.tasks.base import Task
from pinprick.tasks.classification import Classification

SCORE_TOLERANCE = 0.02


@dataclass(frozen=True)
class Check:
    id: str
    confirmed: bool
    problem: str | None = None
    """Why the model's verdict could not be had."""


@dataclass(frozen=True)
class Verification:
    model: str
    checks: list[Check]
    queries: int

    @property
    def confirmed(self) -> int:
        return sum(check.confirmed for check in self.checks)

    @property
    def all_confirmed(self) -> bool:
        return self.confirmed == len(self.checks)


def verify(run: Run | str | os.PathLike[str], model: Any = None, **options: Any) -> Verification:
    """Ask the run's own model, or `model`, about each file in `examples/`, one at a time.

    `options` say how to reach and feed the model, as for `run`; the run's own are the default.
    """
    with Database(run.path if isinstance(run, Run) else Path(run)) as database:
        facts = database.facts
        if model is None and not facts["reopenable"]:
            raise InputError(
                f"this run tested the Python object {facts['model']}; name it with --model"
            )
        name = facts["model"]
        if model is None and not (is_graph_file(name) or trust.is_known(name)):
            raise InputError(
                f"this run names the model {name}, which you have not run on this machine, or "
                "which has changed since. If you trust it, name it with --model."
            )
        given = {name: value for name, value in options.items() if value is not None}
        recorded = Settings().recorded()
        stored = {k: v for k, v in facts["settings"].items() if k in recorded}
        stored["task"] = facts.get("task")
        adapter, settings = _open(facts["model"] if model is None else model, stored, given)
        with contextlib.closing(adapter):
            adapter.reader.first_will_do = facts["labelled"]
            verifier = _Verifier(database, adapter, settings)
            checks = [verifier.check(row) for row in verifier.saved()]
            return Verification(adapter.name, checks, verifier.oracle.meter.drain().total())


def _open(model: Any, stored: dict[str, Any], given: dict[str, Any]) -> tuple[Model, Settings]:
    settings = Settings.of(**stored | given)
    try:
        return open_model(model, settings), settings
    except OwnPreprocessingError:
        settings = Settings.of(**stored | dict.fromkeys(("mean", "std", "bgr")) | given)
        return open_model(model, settings), settings


class _Verifier:
    def __init__(self, database: Database, model: Model, settings: Settings) -> None:
        self.database, self.model, self.test = database, model, settings.test
        self.oracle = Oracle(model, Meter(settings.execution.max_queries or float("inf")))
        facts = database.facts
        self.own = model.name == facts["model"]
        self.task: Task | None = None
        if self.own and "reading" in facts:
            self.task = msgspec.convert(facts["reading"], TASKS[facts["task"]])

    def saved(self) -> Iterator[Stored]:
        """A survivor's worst example has a score to check, but nothing to say of another model."""
        rows = (row for row in self.database.inputs() if row.example and row.finding)
        return (row for row in rows if self.own or row.finding.status == "fooled")  # type: ignore[union-attr]

    def check(self, row: Stored) -> Check:
        try:
            content = (self.database.folder / str(row.example)).read_bytes()
        except OSError:
            return Check(row.id, False, f"{row.example} is missing; `pinprick report` restores it")
        if content != self.database.example(row.position):
            return Check(row.id, False, f"{row.example} is not the file that was saved")
        try:
            return Check(row.id, self._holds(row, content))
        except (InputError, IncompleteError):
            raise
        except Exception as error:  # The model's own.
            return Check(
                row.id,
                False,
                describe(error)
                if isinstance(error, PinprickError)
                else f"the model failed: {describe(error)}",
            )

    def _holds(self, row: Stored, content: bytes) -> bool:
        assert row.finding and row.example
        needs = replace(self.model.needs, as_stored=True)
        loaded = formats.decode(row.example, content, needs)
        exhibit = self.database.exhibit(row.position) if row.finding.score is not None else {}
        original = loaded.row if not exhibit else exhibit["original"]
        if original.shape != loaded.row.shape:
            raise InputError(f"{self.model.name} takes inputs of another size than the run's")
        sample = Sample(row.id, None, replace(loaded, row=original), exhibit.get("mask"))
        self.task = (
            self.task
            or survey(
                self.oracle, self._samples(needs) if not exhibit else [sample], self.test
            ).task
        )

        def ask(values: Array) -> Array:
            return self.oracle.ask([Query(values, loaded.space, "confirmation")])[0]

        if isinstance(self.task, Classification):
            answer = self.task.label(ask(loaded.row))
            if self.own:
                return answer != row.finding.label
            return not labels.same(self._reference(row.finding.label, self.task), answer)
        verdict = self.task.judge(sample, ask(original))(ask(loaded.row))
        assert verdict.score is not None and row.finding.score is not None
        return verdict.score <= row.finding.score + SCORE_TOLERANCE if self.own else verdict.fooled

    def _samples(self, needs: formats.Needs) -> Iterator[Sample]:
        for row in self.saved():
            yield Sample(
                row.id,
                None,
                formats.decode(str(row.example), self.database.example(row.position), needs),
                None,
            )

    def _reference(self, label: Any, task: Classification) -> labels.Label:
        """The right answer in this model's terms, which may name its classes otherwise."""
        old, new = self.database.facts["class_names"], self.model.class_names
        if isinstance(label, int) and not task.answers_text and (not old or not new or old == new):
            return label
        name = old[label][-1] if old and isinstance(label, int) and not task.answers_text else label
        return labels.resolve([name], new or old, task.count, task.answers_text)[name]
