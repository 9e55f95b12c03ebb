"""What a worker does with one input in each kind of step."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pinprick.assessment import changes, defences
from pinprick.assessment.ladder import Ladder
from pinprick.assessment.leads import LedJob, led_by
from pinprick.assessment.notes import CLEAN, Noted, Notes, relayed
from pinprick.assessment.rationing import Rationed
from pinprick.core import codec
from pinprick.core.errors import SampleError
from pinprick.core.space import Array
from pinprick.data import formats
from pinprick.engine.batcher import MOST_JOURNALLED_BYTES, plain_trial, row_hash
from pinprick.engine.events import Entry, Finding, Job, Outcome, Query
from pinprick.engine.examiner import Asking, Steadiness
from pinprick.engine.experiment import Experiment
from pinprick.goals.base import Skip
from pinprick.readings.base import Prediction, Raw

RESIZED = "resized"
RESIZED_TO = 75
"""Percent of each side."""


@dataclass(frozen=True)
class FirstLook:
    """The clean answer, the everyday changes, and the filters' effect on a clean input."""

    everyday: list[changes.Change]
    filters: bool

    def __call__(self, job: Job, experiment: Experiment, steady: Steadiness) -> Asking[Outcome]:
        asker, notes = _Asker(job, experiment), Notes()
        trial = plain_trial(job, replace(experiment, budget=0), steady)
        outcome = yield from relayed(trial, asker.ask)
        finding = outcome.finding
        if finding.status == "error":
            return outcome
        try:
            clean = yield from asker.expect()
            for change in self.everyday if finding.attacked else ():
                for amount in change.amounts:  # A stronger one is asked about only if this held.
                    seen = yield from asker.predict(change.applied(job.case, amount), "everyday")
                    finding.queries += 1
                    notes.failed[change.key(amount)] = asker.fails(seen)
                    if notes.failed[change.key(amount)]:
                        break
            if self.filters:
                yield from asker.filter(job.case.loaded.row, clean, notes)
        except SampleError as error:
            return Outcome(job.position, Finding("error", label=finding.label, error=str(error)))
        finding.moved |= asker.moved
        return Noted(job.position, finding, probe=outcome.probe, notes=notes, answers=asker.kept)


@dataclass(frozen=True)
class Attack:
    """A plain trial, perhaps of a defended model, and the sizes that its example fits."""

    ladder: Ladder
    bits: int | None
    gives_up: bool
    defence: defences.Filter | defences.Check | None = None

    def __call__(self, job: Job, experiment: Experiment, steady: Steadiness) -> Asking[Outcome]:
        loaded, notes = job.case.loaded, Notes()
        if isinstance(job, LedJob):
            search = partial(led_by, saved_row(*job.example, self.bits), experiment.search)
            experiment = replace(experiment, search=search)
        rationed = Rationed(experiment, job.case)
        if self.gives_up:
            trial = plain_trial(job, replace(experiment, search=rationed), steady)
            trial = relayed(trial, rationed.ask)
        else:
            trial = plain_trial(job, experiment, steady)
        if self.defence:
            trial = relayed(trial, self.defence.guarding(job.case, experiment))
        outcome = yield from trial
        notes.out_of_reach = rationed.is_out_of_reach
        if outcome.example and not self.defence:
            example = saved_row(outcome.suffix, outcome.example, self.bits)
            sizes = self.ladder.holding(example, experiment.size, loaded.row, loaded.space)
            notes.fits = [(size.norm, size.text) for size in sizes]
        outcome.probe = None  # The model is recognised by the first step's rows.
        return Noted(**vars(outcome), notes=notes)


@dataclass(frozen=True)
class Handling:
    """Whether a stored example still works after filters or resizing, and looks suspicious."""

    bits: int | None

    def __call__(self, job: Job, experiment: Experiment, _: Steadiness) -> Asking[Outcome]:
        assert isinstance(job, LedJob)
        asker, notes = _Asker(job, experiment), Notes()
        example = saved_row(*job.example, self.bits)
        try:
            yield from asker.expect()
            yield from asker.filter(example, (yield from asker.predict(example, "filter")), notes)
            resized = changes.resized_and_back(example, job.case.loaded.space, RESIZED_TO)
            notes.failed[RESIZED] = asker.fails((yield from asker.predict(resized, "filter")))
        except SampleError as error:
            return Outcome(job.position, Finding("error", error=str(error)))
        return Noted(job.position, Finding("skipped", note="it was not attacked here"), notes=notes)


def saved_row(name: str, content: bytes, bits: int | None) -> Array:
    return formats.decode(name, content, formats.Needs(bits=bits, as_stored=True)).row


class _Asker:
    """Asks about versions of one input, and about none of them twice."""

    def __init__(self, job: Job, experiment: Experiment) -> None:
        self.job, self.experiment, self.space = job, experiment, job.case.loaded.space
        self.answers: dict[str, Raw] = {}
        self.kept: dict[str, Entry] = {}
        self.expected: Any = None
        self.moved = False

    def ask(self, query: Query) -> Asking[Raw]:
        if (key := row_hash(query)) in self.answers:
            return self.answers[key]
        raw = yield query
        # Maps are large, and only the clean one is sure to be wanted again.
        if not self.answers or getattr(raw, "nbytes", 0) <= MOST_JOURNALLED_BYTES:
            self.answers[key] = raw
        return raw

    def predict(self, row: Array, purpose: str, keep_as: str = "") -> Asking[Prediction]:
        raw = yield from self.ask(query := Query(row, self.space, purpose))
        if keep_as and len(packed := codec.pack(raw)) <= MOST_JOURNALLED_BYTES:
            self.kept[keep_as] = Entry(self.job.position, 1, row_hash(query), packed)
        return self.experiment.reading(raw, self.space)

    def expect(self) -> Asking[Prediction]:
        clean = yield from self.predict(self.job.case.loaded.row, "clean", keep_as=CLEAN)
        self.expected = self.experiment.goal.expect(self.job.case, clean)
        return clean

    def fails(self, prediction: Prediction) -> bool:
        if isinstance(self.expected, Skip):
            return False
        assessment = self.experiment.goal.assess(self.expected, prediction)
        self.moved |= assessment.moved or assessment.failed
        return assessment.failed

    def filter(self, row: Array, unfiltered: Prediction, notes: Notes) -> Asking[None]:
        seen = []
        for stage in defences.FILTERS:
            passed = changes.through(row, self.space, stage)
            seen.append((yield from self.predict(passed, "filter", keep_as=str(stage))))
            notes.failed[str(stage)] = self.fails(seen[-1])
            skipped = isinstance(self.experiment.goal.expect(self.job.case, seen[-1]), Skip)
            notes.right_through += [str(stage)] * (not skipped and not notes.failed[str(stage)])
        notes.suspicion = defences.suspicion(self.experiment, self.job.case, unfiltered, seen)
