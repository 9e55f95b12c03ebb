"""One sitting of a run: from checked settings to a stored result."""

import contextlib
import datetime
import importlib.metadata
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from pinprick.attacks import catalogue
from pinprick.attacks.donors import MOST_DONORS, Donors, donor_of
from pinprick.attacks.surrogates import Surrogates
from pinprick.data import labels
from pinprick.data.dataset import Dataset
from pinprick.engine import survey
from pinprick.engine.intake import LONGEST_LAG, Intake
from pinprick.engine.oracle import Meter, Oracle
from pinprick.engine.outcome import Progress
from pinprick.engine.sanity import ChanceGuard
from pinprick.engine.schedule import drive
from pinprick.engine.sketch import sketch
from pinprick.engine.trial import Plan
from pinprick.engine.workers import start_workers
from pinprick.engine.workers.pool import Setup
from pinprick.errors import InputError, SampleError
from pinprick.models.base import Model
from pinprick.norms import Size
from pinprick.settings import Settings
from pinprick.store import dictionaries, resuming
from pinprick.store.database import Database
from pinprick.store.folder import RunFolder
from pinprick.tasks.classification import Classification
from pinprick.tasks.segmentation import MaskError

Watcher = Callable[[Database], None]


@dataclass(frozen=True)
class Given:
    """What Python callers may pass as objects, where the settings hold only a name."""

    data: Any
    labels: Any = None
    masks: Any = None
    donors: Any = None
    attack: Any = "auto"
    surrogates: tuple[Any, ...] = ()
    classes: Any = None


class Session:
    """Everything that can be refused without a query is refused on construction."""

    def __init__(self, model: Model, given: Given, settings: Settings) -> None:
        self.model, self.settings, self.test = model, settings, settings.test
        test, self.started = settings.test, time.perf_counter()
        self.attack, attack_file = catalogue.choose_attack(given.attack, test)
        whole = Dataset.open(given.data, model.needs, given.labels, given.masks)
        if test.ignore_labels:
            whole = whole.relabelled(lambda _: None)
        self.labels = {item.label for item in whole.items} - {None}
        self.dataset = whole.shuffled(test.seed, test.limit)
        self.first = next(survey.readable(self.dataset))
        self.size = Size.choose(test.norm, test.eps, self.first.loaded.space)
        catalogue.check_space(self.attack, self.first.loaded.space)
        model.reader.first_will_do = bool(self.labels)

        self.class_names = labels.names_from(given.classes) or model.class_names
        stored = dictionaries.read(Path(test.dictionary)) if test.dictionary else None
        self.saved = (
            dictionaries.decode(stored, str(test.dictionary))
            if stored is not None
            else dictionaries.Saved()
        )
        self.pool = whole if given.donors is None else Dataset.open(given.donors, model.needs)
        self.pool = self.pool.shuffled(test.seed, MOST_DONORS)
        self.surrogates = (
            Surrogates(given.surrogates, settings.execution.device, self.first.loaded.space)
            if given.surrogates
            else None
        )
        own_donors = self.attack.uses_donors and (given.donors is not None or test.limit)
        self.fingerprints = {
            "model": model.fingerprint or (model.name if model.reopenable else None),
            "version of pinprick": importlib.metadata.version("pinprick"),
            "attack": attack_file,
            "list of classes": _digest(repr(self.class_names)),
            "dictionary": stored and _digest(stored),
            "pool of donors": _digest("".join(map(self.pool.digest, self.pool.items)))
            if own_donors
            else None,
        }

    def conduct(self, folder: RunFolder, watch: Watcher) -> bool:
        """Test every input that is left, and say whether there were any."""
        resumed = resuming.begin(folder, self.dataset, self._facts())
        try:
            return self._conduct(folder.database, resumed, watch)
        except InputError:
            if not (resumed and folder.database.facts.get("finished")):
                folder.database.note(mistaken=True)
            raise

    def _conduct(self, database: Database, resumed: bool, watch: Watcher) -> bool:
        cap = self.settings.execution.max_queries or math.inf
        meter = Meter(cap - database.spent.total(), lambda rows: database.record(Progress(rows)))
        oracle = Oracle(self.model, meter)
        if resumed:
            self.model.expect_version(database.facts.get("model_version"))
            survey.recognise(oracle, self.dataset, database)
            database.reopen_errors(self.dataset)
            if database.facts.get("finished") and not database.unfinished():
                return False
            database.note(finished=None, mistaken=False)
        found = survey.survey(oracle, survey.readable(self.dataset), self.test)
        plan = self._plan(found, database)
        dataset, pool = self._labelled(found)
        plan.donors = Donors(pool, self.saved.donors) if self.attack.uses_donors else None
        intake = Intake(dataset, database, self.saved.dictionary, self.attack.learns, self.test.lag)
        classes = getattr(plan.task, "count", None) or len(self.labels)
        guard = ChanceGuard(database, classes) if self.labels and not plan.task.dense else None

        def after_step() -> None:
            if guard:
                guard.check(intake.settled)
            watch(database)

        slots = self.settings.execution.concurrency or self.model.concurrency
        # One batch more than can be in flight, so that batches stay full as inputs finish.
        capacity = oracle.batch_size(self.first.loaded.space) * (slots + 1)
        watch(database)
        setup, execution = (
            Setup(plan, self.model, found.canary, meter.allowance),
            self.settings.execution,
        )
        try:
            drive(
                start_workers(setup, execution.workers, execution.device, execution.ray),
                intake,
                capacity,
                after_step,
            )
        finally:
            seconds = database.facts.get("seconds", 0) + time.perf_counter() - self.started
            database.note(seconds=round(seconds, 3))
        self._keep_dictionary(database, intake, plan.donors)
        database.note(finished=_now())
        return True

    def _plan(self, found: survey.Survey, database: Database) -> Plan:
        task, sample = found.task, found.sample
        sees_scores = catalogue.check_task(self.attack, task, self.test)
        with contextlib.suppress(SampleError):
            try:
                task.judge(sample, found.output)
            except MaskError as error:
                raise InputError(str(error)) from None
        plan = Plan(
            self.test,
            task,
            self.attack,
            self.size,
            sees_scores,
            self.model.takes_floats,
            None,
            self.surrogates,
        )
        if "task" not in database.facts:
            position = next(p for p, item in enumerate(self.dataset.items) if item.id == sample.id)
            database.add_witness(position, "setup", found.canary.row, sketch(found.output))
            resolved = {"eps": self.size.text, "sees": "scores" if sees_scores else "labels"}
            database.note(
                task=task.name,
                model_version=self.model.version,
                reading=task,
                measure=task.measure,
                resolved=resolved,
                given=self._given(plan),
            )
        return plan

    def _labelled(self, found: survey.Survey) -> tuple[Dataset, Dataset]:
        """The data and the donors, with their labels in the model's terms."""
        task = found.task
        if not isinstance(task, Classification) or not self.labels:
            return self.dataset.relabelled(lambda _: None), self.pool
        known = labels.resolve(self.labels, self.class_names, task.count, task.answers_text)  # type: ignore[arg-type]
        alike = {labels.plain(label): value for label, value in known.items()}

        def translate(label: labels.Label) -> labels.Label:
            return alike.get(labels.plain(label), label)

        return self.dataset.relabelled(known.__getitem__), self.pool.relabelled(translate)

    def _given(self, plan: Plan) -> dict[str, Any]:
        chosen = catalogue.parameters(self.attack.search)
        learns = (
            self.attack.learns and chosen.get("learn", True) and chosen.get("order") != "random"
        )
        return {
            "sees": "scores" if plan.sees_scores else "labels",
            "shipped_tiles": bool(chosen.get("tiles")) and len(self.first.loaded.space.extent) > 1,
            "surrogates": self.surrogates.names if self.surrogates else [],
            "donors": len(self.pool.items) if self.attack.uses_donors else 0,
            "learned_from_earlier_inputs": learns and len(self.dataset.items) > 1,
            "saved_dictionary": learns and bool(self.test.dictionary),
        }

    def _facts(self) -> dict[str, Any]:
        space, lag = self.first.loaded.space, self.test.lag
        settings = self.settings.recorded() | {"eps": self.size.text}
        return {
            "settings": settings,
            "fingerprints": self.fingerprints,
            "model": self.model.name,
            "reopenable": self.model.reopenable,
            "runtime": self.model.runtime,
            "data": self.dataset.name,
            "kind": space.kind,
            "value_range": np.divide([space.low, space.high], space.unit).tolist(),
            "labelled": bool(self.labels),
            "class_names": self.class_names,
            "lag": f"2 + i/2, at most {LONGEST_LAG}" if lag is None else lag,
            "version": importlib.metadata.version("pinprick"),
            "started": _now(),
        }

    def _keep_dictionary(self, database: Database, intake: Intake, donors: Donors | None) -> None:
        dictionary = intake.learned(len(self.dataset.items))
        if dictionary.overall:
            pool = donors.pool if donors else self.saved.donors
            winners = {
                name: pool[name] for name in map(donor_of, dictionary.winners()) if name in pool
            }
            database.keep_dictionary(
                dictionaries.encode(replace(self.saved, dictionary=dictionary, donors=winners))
            )


def _digest(content: str | bytes) -> str:
    return xxhash.xxh3_64_hexdigest(content.encode() if isinstance(content, str) else content)


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
