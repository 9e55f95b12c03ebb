"""`pinprick.verify`: ask a model again about every saved example."""

import contextlib
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pinprick.api import trust
from pinprick.api.evidence import detector_hints
from pinprick.api.preparation import own_goal
from pinprick.api.results import Run
from pinprick.core import codec
from pinprick.core.boxes import Boxes
from pinprick.core.errors import IncompleteError, InputError, PinprickError, describe
from pinprick.core.labels import Truth, name_of
from pinprick.core.scenes import Scene
from pinprick.core.settings import OBJECT_GOALS, Settings
from pinprick.core.space import Array, Column, Space
from pinprick.data import formats
from pinprick.data.dataset import Case
from pinprick.engine.events import Finding, Query
from pinprick.engine.oracle import Connection, Meter, Oracle
from pinprick.engine.survey import survey
from pinprick.goals import choose_goal
from pinprick.goals.base import Goal, Skip, Wishes
from pinprick.models import is_graph_file, open_model, pipeline
from pinprick.models.base import Model, OwnPreprocessingError
from pinprick.readings.base import Evidence, Prediction, Reading
from pinprick.readings.replies import Selector
from pinprick.readings.unread import Unread
from pinprick.store.database import Database, Stored

SCORE_TOLERANCE = 0.02
"""A score may be this much milder than the stored one, for another batch or another machine."""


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
    left_out: list[str]
    """Inputs that another model has wrong even when clean, so that their examples show nothing."""
    is_own_model: bool

    @property
    def confirmed(self) -> int:
        return sum(check.confirmed for check in self.checks)

    @property
    def all_confirmed(self) -> bool:
        return self.confirmed == len(self.checks) and not self.left_out


def verify(run: Run | str | os.PathLike[str], model: Any = None, **options: Any) -> Verification:
    """Ask the run's own model, or `model`, about each file in `examples/` and its original.

    `options` say how to reach and feed the model, as for `run`; the run's own are the default.
    """
    with Database(run.path if isinstance(run, Run) else Path(run)) as database:
        facts, given = database.facts, {k: v for k, v in options.items() if v is not None}
        if model is None and not facts.reopenable:
            raise InputError(
                f"this run tested the Python object {facts.model}; name it with --model"
            )
        if model is None and not is_graph_file(facts.model):
            trust.require_known(facts.model, "--model")
        # Only what decides results is taken from the folder: never a header, a device or a cluster.
        stored = {k: v for k, v in facts.settings.items() if k in Settings().recorded()}
        goal = given.pop("goal", None) or stored.get("goal")
        if goal and goal not in OBJECT_GOALS and not options.get("goal"):
            trust.require_known(goal, "--goal")
        adapter, settings = _open(facts.model if model is None else model, stored, given)
        with contextlib.closing(adapter):
            return _Verifier(database, adapter, settings, own_goal(goal)).verify()


def _open(model: Any, stored: dict[str, Any], given: dict[str, Any]) -> tuple[Model, Settings]:
    def attempt(inherited: dict[str, Any]) -> tuple[Model, Settings]:
        settings = Settings.of(**inherited | given)
        return open_model(model, settings.model, settings.execution, settings.server), settings

    try:
        return attempt(stored)
    except OwnPreprocessingError:
        return attempt(stored | dict.fromkeys(("mean", "std", "bgr")))


class _Verifier:
    def __init__(self, database: Database, model: Model, settings: Settings, goal: Any) -> None:
        self.database, self.settings, self.own_goal = database, settings, goal
        self.capabilities, self.settled = model.capabilities, database.settled
        # Two Python objects may share a name, so only a file or an address can be the run's own.
        self.own = self.capabilities.reopenable and self.capabilities.name == database.facts.model
        selector = Selector(settings.model.output, database.facts.labelled, bool(goal))
        self.hints = detector_hints(model, settings)
        meter = Meter(settings.execution.max_queries or math.inf)
        # A survivor's worst example has a score to check, but nothing to say of another model.
        saved = ((row, row.finding) for row in database.inputs() if row.example and row.finding)
        self.saved = [(row, f) for row, f in saved if self.own or f.status == "fooled"]
        self.needs = formats.Needs(
            bits=settings.data.bits,
            as_stored=True,
            shows_scans=pipeline.shows_scans(model, settings),
            window=settings.data.window,
        )
        if self.saved:
            model = pipeline.for_inputs(model, next(self._originals()).loaded.space)
        self.oracle = Oracle(Connection(model, selector), meter)

    def verify(self) -> Verification:
        checks = {row.id: self._check(row, finding) for row, finding in self.saved}
        return Verification(
            self.capabilities.name,
            [check for check in checks.values() if check],
            self.oracle.meter.drain().total(),
            [name for name, check in checks.items() if not check],
            self.own,
        )

    def _check(self, row: Stored, finding: Finding) -> Check | None:
        try:
            content = (self.database.folder / str(row.example)).read_bytes()
        except OSError:
            return Check(row.id, False, f"{row.example} is missing; `pinprick report` restores it")
        if content != self.database.example(row.position):
            return Check(row.id, False, f"{row.example} is not the file that was saved")
        try:
            holds = self._holds(row, finding)
        except InputError, IncompleteError:
            raise
        except Exception as error:
            prefix = "" if isinstance(error, PinprickError) else "the model failed: "
            return Check(row.id, False, prefix + describe(error))
        return None if holds is None and not self.own else Check(row.id, bool(holds))

    def _holds(self, row: Stored, finding: Finding) -> bool | None:
        """None if the model does not get the original right."""
        case, example, has_original = self._load(row)
        goal = self._goal
        case = replace(
            case,
            label=self._translated(self._truth(finding)),
            target=self._translated(finding.target),
        )
        expected = goal.expect(case, self._predict(case, case.loaded.row))
        if not has_original:  # The example stood in for it, and should be the one that is wrong.
            return isinstance(expected, Skip)
        if isinstance(expected, Skip):
            return None
        found = goal.assess(expected, self._predict(case, example))
        if self.own and self.settled.worst_case:
            return (found.score or 0) <= (finding.score or 0) + SCORE_TOLERANCE
        return found.failed

    def _predict(self, case: Case, row: Array) -> Prediction:
        (raw,) = self.oracle.ask([Query(row, case.loaded.space, "confirmation")])
        return self._reading(raw, case.loaded.space)

    def _load(self, row: Stored) -> tuple[Case, Array, bool]:
        """The original as a case, the example, and whether the original was stored."""
        loaded = formats.decode(str(row.example), self.database.example(row.position), self.needs)
        arrays = self.database.report_arrays(row.position)
        pair, space = [arrays.get("original", loaded.row), loaded.row], loaded.space
        columns = (Column(name, space.low, space.high) for name in self.database.facts.column_names)
        space = replace(space, columns=tuple(columns))
        if not self.own and space.kind == "image" and space.channel_axis == 2:
            pair = [self.capabilities.framing.apply(values, int(space.high)) for values in pair]
            space = formats.picture_space(pair[0], int(space.high))
        if "mask" in arrays and arrays["mask"].shape != space.extent:
            raise InputError(
                f"{self.capabilities.name} takes inputs of another size than the run's"
            )
        case = Case(row.id, replace(loaded, row=pair[0], space=space), mask=arrays.get("mask"))
        if row.finding and row.finding.scene and self.settings.data.boxes:
            case = replace(case, boxes=self._true_boxes(row.finding.scene, loaded.space, space))
        return case, pair[1], "original" in arrays

    def _true_boxes(self, scene: Scene, stored: Space, framed: Space) -> Boxes:
        boxes = Boxes.from_stored(scene.truth)
        if self.own:
            return boxes
        placement = self.capabilities.framing.placement(stored.extent, framed.extent)
        names = [name_of(label, self.settled.class_names) for label in boxes.labels.tolist()]
        labels = names if self.settled.class_names else boxes.labels
        return Boxes.of(placement.apply(boxes.corners), labels, crowds=boxes.crowds)

    def _truth(self, finding: Finding) -> Truth | None:
        """Without labels, the clean class of the run's own model is the right one."""
        return finding.label if self._goal.measures_accuracy else finding.truth

    def _translated(self, label: Truth | None) -> Truth | None:
        if label is None or self.own:
            return label
        return self._goal.truth(self._renamed(label))

    def _renamed(self, label: Truth) -> Truth:
        """Another model may number the same classes otherwise."""
        if isinstance(label, tuple):
            return tuple(self._renamed(tag) for tag in label)  # type: ignore[misc]
        old, new = self.settled.class_names, self.capabilities.class_names
        renamed = old and new and list(map(list, old)) != list(map(list, new))
        by_name = renamed or self._goal.classes.numbers_are_names
        if old and by_name and isinstance(label, int) and not self._reading.answers_text:
            return old[label][-1]
        return label

    @cached_property
    def _reading(self) -> Reading:
        if self.own_goal:
            return Unread()
        if self.own and self.settled.reading:
            return self.settled.reading
        options = self.settings.goal
        known = Evidence(
            outputs=[],
            space=next(self._originals()).loaded.space,
            task=self.settled.task,  # type: ignore[arg-type]
            threshold=options.threshold,
            class_names=self.capabilities.class_names or self.settled.class_names,
            refusals=tuple(options.abstain),
            detector=self.hints,
        )
        return survey(self.oracle, self._originals(), known)[0]

    @cached_property
    def _goal(self) -> Goal[Any, Any]:
        references = self.database.file("references")
        if references and not self.own and self.database.facts.reopenable:
            raise InputError("the references' embeddings mean nothing to another model")
        wishes = Wishes(
            reading=self._reading,
            options=replace(self.settings.goal, only_class=[])
            if self.own_goal
            else self.settings.goal,
            class_names=self.capabilities.class_names or self.settled.class_names,
            has_targets=any(finding.target is not None for _, finding in self.saved),
            has_masks=next(self._originals()).mask is not None,
            true_classes=set() if self.settings.data.boxes else None,
            skips_background=self.capabilities.skips_background,
            references=codec.unpack(references) if references else None,
        )
        return choose_goal(wishes, self.own_goal)

    def _originals(self) -> Iterator[Case]:
        return (self._load(row)[0] for row, _ in self.saved)
