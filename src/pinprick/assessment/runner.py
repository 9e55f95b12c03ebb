"""Running steps: each in its own folder, all within one cap on queries."""

import contextlib
import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from pinprick.api.plan import Plan
from pinprick.api.preparation import now
from pinprick.api.session import Session
from pinprick.assessment import defences
from pinprick.assessment.ladder import Ladder
from pinprick.assessment.leads import LedQueue
from pinprick.assessment.levels import Level
from pinprick.assessment.notes import CLEAN
from pinprick.assessment.procedures import Attack
from pinprick.assessment.steps import Step
from pinprick.attacks.dictionary import Dictionary
from pinprick.core.sizes import Size
from pinprick.data.dataset import Case
from pinprick.engine.batcher import Procedure
from pinprick.engine.experiment import Experiment
from pinprick.engine.queue import InputQueue
from pinprick.store.database import Database
from pinprick.store.folder import RunFolder


class Runner(contextlib.ExitStack):
    def __init__(self, session: Session, ladder: Ladder) -> None:
        super().__init__()
        self.session, self.ladder = session, ladder
        self.callback(session.stop_workers)
        self.watch: Callable[[], None] = lambda: None
        """Called after every batch."""
        self.worked = False
        """Whether any input was left to test."""
        self.steps: list[Step] = []
        self.databases: dict[str, Database] = {}
        self.parent = session.database.folder.parent
        for stored in sorted(self.parent.glob("*/run.db")):
            if stored.parent != session.database.folder:
                self._open(stored.parent)
        self._count_spent()

    def start(self, plan: Plan, answered: Case) -> None:
        """`answered` is an input that the model is known to answer."""
        self.plan, self.answered = plan, answered
        self.first = Step(self.session.database, range(len(plan.data.items)))

    @property
    def spent(self) -> dict[str, Counter[str]]:
        """Rows by step and purpose."""
        databases = {CLEAN: self.session.database} | self.databases
        return {name: database.spent for name, database in databases.items()}

    def look(self, procedure: Procedure) -> None:
        self._drive(self.first, self.plan.experiment, procedure, "everyday changes")

    def handle(self, name: str, level: Level, holders: Mapping[int, Step], work: Procedure) -> Step:
        """Work on stored examples. `holders` has, by position, the step that holds each."""
        step = self._step(name, level, self.ladder.reference, holders, None)
        queue = LedQueue(self.plan.data, step, Dictionary(), False, holders)
        self._drive(step, level.experiment, work, name, queue)
        return step

    def attack(
        self,
        name: str,
        level: Level,
        size: Size,
        positions: Collection[int],
        dictionary: Dictionary | None = None,
        defence: defences.Filter | defences.Check | None = None,
        leads: Mapping[int, Step] | None = None,
    ) -> tuple[Step, Dictionary]:
        """Attack the inputs at these positions. Also returns what the attack has learned."""
        step = self._step(name, level, size, positions, defence)
        experiment, prepared = level.experiment, level.plan.prepared
        if isinstance(defence, defences.Filter) and step.unfinished():
            experiment = level.knowing(defence.stage)
        # The verdict and the defences rest on the reference size, so it gets the whole budget.
        gives_up = level.may_give_up and size != self.ladder.reference
        procedure = Attack(self.ladder, prepared.settings.data.bits, gives_up, defence)
        learns = prepared.attack.traits.learns
        queue = LedQueue(self.plan.data, step, dictionary or Dictionary(), learns, leads or {})
        self._drive(step, replace(experiment, size=size), procedure, name, queue)
        return step, queue.learned(len(self.plan.data.items))

    def _step(
        self,
        name: str,
        level: Level,
        size: Size,
        positions: Collection[int],
        defence: defences.Filter | defences.Check | None,
    ) -> Step:
        if not positions:
            return Step(self.first.database, ())  # It needs no folder.
        name = re.sub(r"[^\w.]+", "-", name.replace("%", " percent"))
        database = self.databases.get(name) or self._open(self.parent / name)
        stage = [str(defence.stage)] if isinstance(defence, defences.Filter) else []
        if database.is_new:
            facts, settings = self.session.database.facts, level.plan.prepared.settings
            own = {"norm": size.norm, "eps": size.text, "budget": level.budget, "seed": level.seed}
            own["through"] = settings.model.through + stage
            database.create(
                structs.replace(
                    facts,
                    settings=facts.settings | vars(settings.attack) | own,
                    settled=structs.replace(level.plan.settled(), worst_case=False),
                    started=now(),
                    seconds=0.0,
                )
            )
        items, digests = self.plan.data.items, self.plan.digests
        database.enlist((p, items[p].number, items[p].id, digests[items[p].id]) for p in positions)
        database.reopen(list(digests.values()))
        return Step(database, positions, self.first, stage[0] if stage else CLEAN)

    def _drive(
        self,
        step: Step,
        experiment: Experiment,
        procedure: Procedure,
        title: str,
        queue: InputQueue | None = None,
    ) -> None:
        database, started = step.database, time.perf_counter()

        def watch() -> None:
            self.session.display.show(database.statuses.total(), len(step.positions), title)
            self.watch()

        self.steps.append(step)
        try:
            if step.unfinished():
                self.worked = True
                self.session.database.note(finished=None)
                queue = queue or InputQueue(self.plan.data, step, Dictionary(), False, None)
                self.session.work_through(queue, experiment, self.answered, watch, procedure)
                if step is not self.first:
                    seconds = database.facts.seconds + time.perf_counter() - started
                    database.note(finished=now(), seconds=round(seconds, 3))
        finally:
            step.read()
            self._count_spent()

    def _open(self, path: Path) -> Database:
        path.mkdir(exist_ok=True)
        folder = self.enter_context(contextlib.closing(RunFolder(path)))
        self.databases[path.name] = folder.database
        return folder.database

    def _count_spent(self) -> None:
        self.session.spent_elsewhere = sum(d.spent.total() for d in self.databases.values())
