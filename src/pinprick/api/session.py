"""One sitting of a run: it begins or resumes, tests every input that is left, and concludes."""

import contextlib
import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pinprick.api.chance import ChanceGuard
from pinprick.api.early import EarlyStop
from pinprick.api.evidence import known_evidence
from pinprick.api.labelling import Labeller
from pinprick.api.plan import Plan
from pinprick.api.preparation import Preparation, now
from pinprick.api.progress import Display
from pinprick.attacks.sources import Borrowed
from pinprick.core import codec
from pinprick.core.errors import IncompleteError, InputError, SampleError, describe
from pinprick.core.space import Array
from pinprick.data.dataset import Case
from pinprick.engine import control
from pinprick.engine.batcher import Engine, Procedure, plain_trial
from pinprick.engine.events import Finding, Progress, Query
from pinprick.engine.experiment import Experiment
from pinprick.engine.oracle import Connection, Meter, Oracle
from pinprick.engine.queue import InputQueue
from pinprick.engine.schedule import drive
from pinprick.engine.survey import clean_query, survey
from pinprick.engine.workers import start_workers
from pinprick.engine.workers.pool import Setup, WorkerPool
from pinprick.goals.maps import MaskError
from pinprick.readings import AnyReading
from pinprick.readings.base import Raw
from pinprick.readings.likeness import alike
from pinprick.readings.replies import Selector
from pinprick.readings.unread import Unread
from pinprick.store import dictionaries, resuming
from pinprick.store.facts import Facts
from pinprick.store.folder import RunFolder
from pinprick.store.soundness import why_inconclusive


@dataclass(frozen=True)
class _Setup(Setup):
    procedure: Procedure

    def engine(self) -> Engine:
        return Engine(
            self.experiment, self.connection, self.known_good, self.allowance, self.procedure
        )


class Session:
    def __init__(
        self, prepared: Preparation, folder: RunFolder, display: Display, facts: Facts
    ) -> None:
        """Take the folder for this run, or refuse it if it holds another. No query is sent."""
        self.prepared, self.display, self.started = prepared, display, prepared.started
        self.stop_early_at: float | None = None
        """A gate's limit: the run ends once its rate is plainly above or below this."""
        self.spent_elsewhere = 0
        """Rows that count toward --max-queries, but that another folder stores."""
        self.workers: WorkerPool | None = None
        self.plan = self._resume_or_begin(folder, facts)
        self.database, execution = folder.database, prepared.settings.execution
        selector = Selector(
            prepared.settings.model.output, bool(prepared.data.labels), bool(prepared.own_goal)
        )
        self.connection = Connection(
            prepared.model, selector, execution.batch_size, execution.concurrency
        )

    def conduct(self) -> bool:
        """Test every input that is left, and say whether there was anything to do."""
        database, was_finished = self.database, self.database.facts.finished
        try:
            if self.plan:
                self.recognise_model(self.plan)
                database.reopen(list(self.plan.digests.values()))
                if was_finished and not database.unfinished():
                    return False
            database.note(finished=None, mistaken=False)
            self._test()
        except InputError:
            if not database.facts.finished:
                database.note(mistaken=True)
            raise
        return True

    def _resume_or_begin(self, folder: RunFolder, facts: Facts) -> Plan | None:
        """The plan of the stored run, if this one goes on from where that had settled."""
        plan, database = None, folder.database
        if not database.is_new:
            difference, settled = (
                next(resuming.differences(database.facts, facts), None),
                database.facts.settled,
            )
            if not difference and settled and settled.reading:
                references = database.file("references")
                plan = Plan(
                    self.prepared, settled.reading, codec.unpack(references) if references else None
                )
                difference = next(resuming.data_differences(database, plan.digests), None)
            if not difference:
                return plan
            if settled and not database.facts.mistaken:
                raise InputError(
                    f"{folder.path} holds a different run: {difference}. Give another --out."
                )
            self.display.say(f"The earlier attempt is kept in {folder.set_aside()}.")
        folder.database.create(facts)
        return None

    def oracle(self) -> Oracle:
        """For this process's own queries, each of which is stored before it is sent."""
        cap = self.prepared.settings.execution.max_queries or math.inf
        left = cap - self.database.spent.total() - self.spent_elsewhere
        meter = Meter(left, lambda rows: self.database.record(Progress(rows)))
        return Oracle(self.connection, meter)

    def _test(self) -> None:
        database = self.database
        plan, answered = self.survey()
        self.display.begin(database.settled.statement, len(plan.data.items))
        try:
            queue = self._attack(plan, answered)
            if (tested := len(queue.dataset.items)) < len(plan.data.items):
                self.display.say(f"Stopped early: {tested:,} inputs make the gate's answer plain.")
                database.keep_first(tested)
                plan.data = queue.dataset
            self._keep_dictionary(plan, queue)
            self._conclude(plan)
        finally:
            self.stop_workers()
            seconds = database.facts.seconds + time.perf_counter() - self.started
            database.note(seconds=round(seconds, 3))

    def survey(self) -> tuple[Plan, Case]:
        """The plan, and an input that the model is known to answer."""
        prepared, oracle = self.prepared, self.oracle()
        data, known = prepared.data, known_evidence(prepared)
        given = self.plan.reading if self.plan else Unread() if prepared.own_goal else None
        reading: AnyReading
        reading, case, raw = survey(oracle, data.readable(), known, given)  # type: ignore[assignment]
        if self.plan:
            self._check_version()
            return self.plan, case
        references = self._references(oracle, reading)
        plan = Plan(prepared, reading, references)
        if case.mask is not None:
            _check_mask(plan, case, raw)
        if references is not None:
            self.database.keep_file("references", codec.pack(references))
        inputs = ((item.number, item.id, plan.digests[item.id]) for item in plan.data.items)
        self.database.settle(plan.settled(), inputs)
        return plan, case

    def _references(self, oracle: Oracle, reading: AnyReading) -> Array | None:
        if (references := self.prepared.references) is None:
            return None
        outputs = []
        for item in references.items:
            try:
                loaded = references.load(item).loaded
                (raw,) = oracle.ask([Query(loaded.row, loaded.space, "reference")])
                outputs.append(reading(raw, loaded.space).values)
            except IncompleteError:
                raise
            except Exception as error:
                raise InputError(f"the reference {item.id} failed: {describe(error)}") from error
        return np.stack(outputs)

    def _attack(self, plan: Plan, answered: Case) -> InputQueue:
        prepared, database = self.prepared, self.database
        settled = database.settled
        learns, lag = prepared.attack.traits.learns, prepared.settings.attack.lag
        queue = InputQueue(plan.data, database, prepared.saved.dictionary, learns, lag)
        guard = ChanceGuard(database, settled.class_count or len(prepared.data.labels))

        limit = self.stop_early_at
        early = None if limit is None else EarlyStop(database, limit)

        def after_step() -> None:
            if early and queue.todo and early.is_due(queue.settled):
                queue.cut_short()
            if settled.has_accuracy:
                guard.check(queue.settled)
            self.display.update(database)

        self.display.update(database)
        self.work_through(queue, self.experiment(plan, answered), answered, after_step)
        return queue

    def experiment(self, plan: Plan, answered: Case) -> Experiment:
        """The plan's, once the model has given a class to each donor that needs one."""
        oracle = self.oracle()
        oracle.known_good = clean_query(answered)
        return plan.given_classes(Labeller(oracle, plan.reading, self.database))

    def work_through(
        self,
        queue: InputQueue,
        experiment: Experiment,
        answered: Case,
        watch: Callable[[], None],
        procedure: Procedure = plain_trial,
    ) -> None:
        """Have the workers finish every input in the queue. They stay until `stop_workers`."""
        oracle, execution = self.oracle(), self.prepared.settings.execution
        setup = _Setup(
            experiment, self.connection, clean_query(answered), oracle.meter.allowance, procedure
        )
        capacity = oracle.capacity(self.prepared.space)
        if self.workers:
            self.workers.begin(setup)
        else:
            self.workers = start_workers(setup, execution.workers, execution.device, execution.ray)
        drive(self.workers, queue, capacity, watch)

    def stop_workers(self) -> None:
        if self.workers:
            self.workers.stop()
        self.workers = None

    def _conclude(self, plan: Plan) -> None:
        database = self.database
        findings = list(database.findings(0, len(plan.data.items)))
        self.check_control(plan, findings)
        inconclusive = why_inconclusive(database.facts, database.settled, findings)
        database.note(finished=now(), mistaken=bool(inconclusive))

    def check_control(self, plan: Plan, findings: list[Finding]) -> None:
        """Store whether the model can give another answer, asking it only if nothing showed so."""
        attacked = [
            item
            for item, f in zip(plan.data.items, findings, strict=True)
            if f.attacked and f.queries
        ]
        moved: bool | None = any(finding.moved for finding in findings) or None
        if attacked and not moved:
            cases = replace(plan.data, items=attacked).readable()
            moved = control.finds_another_answer(
                self.oracle(), plan.experiment, cases, self._varied_inputs()
            )
        self.database.note(gave_another_answer=moved)

    def _varied_inputs(self) -> list[Case]:
        """Inputs of as many classes as there are, including those that this run leaves out."""
        data = self.prepared.data
        firsts = {item.label: item for item in reversed(data.items)}.values()
        items = {item.id: item for item in (*firsts, *data.items[: control.OTHER_INPUTS])}
        varied = replace(data, items=list(items.values()))
        return list(itertools.islice(varied.readable(), control.OTHER_INPUTS))

    def recognise_model(self, plan: Plan) -> None:
        """Refuse a model that no longer gives the stored answers."""
        database, oracle, changed = self.database, self.oracle(), []
        for position, row, output in database.probe_rows():
            item = plan.data.items[position]
            try:
                space = plan.data.load(item).loaded.space
                (raw,) = oracle.ask([Query(row, space, "resume")])
            except Exception as error:
                raise IncompleteError(
                    f"cannot ask the model about stored rows: {describe(error)}"
                ) from error
            same = False
            with contextlib.suppress(SampleError, InputError):
                same = alike(output, plan.reading(raw, space).values)
            changed.append(None if same else item.id)
        self._check_version()
        # An erratic model differs from itself, so only a complete change tells.
        if changed and (all(changed) if database.erratic else any(changed)):
            raise InputError(
                f"the model has changed since this run began: it now answers differently for "
                f"{next(filter(None, changed))}. Give another --out."
            )

    def _check_version(self) -> None:
        """A server may state its version only in its answers."""
        then, current = self.database.settled.model_version, self.prepared.model.version
        if then and current and then != current:
            raise InputError(
                f"the model changed from version {then} to {current}. Give another --out."
            )

    def _keep_dictionary(self, plan: Plan, queue: InputQueue) -> None:
        dictionary, donors = queue.learned(len(plan.data.items)), plan.experiment.access.donors
        if not dictionary.overall:
            return
        names = [source.donor for source in dictionary.winners() if isinstance(source, Borrowed)]
        pool = donors.pool if donors and names else self.prepared.saved.donors
        winners = {name: pool[name] for name in names if name in pool}
        self.database.keep_file(
            "dictionary", dictionaries.encode(dictionaries.Saved(dictionary, winners))
        )


def _check_mask(plan: Plan, case: Case, raw: Raw) -> None:
    """If the very first mask does not fit the model, the rest will not either."""
    try:
        plan.goal.expect(case, plan.reading(raw, case.loaded.space))
    except MaskError as error:
        raise InputError(str(error)) from None
    except SampleError:
        return
