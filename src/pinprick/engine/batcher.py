"""The engine: it keeps many trials alive, and fills each batch with one query from each."""

import concurrent.futures
import itertools
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import xxhash

from pinprick.core import codec
from pinprick.core.errors import PinprickError, SampleError
from pinprick.engine.events import Entry, Job, Outcome, Progress, Query
from pinprick.engine.examiner import Asking, Steadiness
from pinprick.engine.experiment import Experiment
from pinprick.engine.oracle import Connection, Meter, Oracle
from pinprick.engine.trial import Trial
from pinprick.readings.base import Raw

MOST_JOURNALLED_BYTES = 100_000
"""Inputs with larger answers start again after a crash."""
REUSED_BYTES = 16 * 2**20
"""Once a block this large has been freed, glibc reuses the memory of smaller ones. Until then it
returns each picture's to the system, and fetching it again takes a fifth of an attack's time."""


@dataclass(eq=False)
class _Live:
    position: int
    trial: Asking[Outcome]
    journal: deque[Entry]
    step: int = 0
    query: Query = field(init=False)

    @property
    def row_hash(self) -> str:
        return row_hash(self.query)

    @property
    def form(self) -> tuple[object, ...]:
        """Rows can share a batch if these are equal."""
        row, space = self.query.row, self.query.space
        return row.shape, row.dtype, space.kind, space.unit


Batch = list[_Live]
Procedure = Callable[[Job, Experiment, Steadiness], Asking[Outcome]]
"""What is done with each input."""


def plain_trial(job: Job, experiment: Experiment, steadiness: Steadiness) -> Asking[Outcome]:
    return Trial(job, experiment, steadiness).run()


def row_hash(query: Query) -> str:
    """What the journal knows a row by."""
    return xxhash.xxh3_64_hexdigest(query.row.data)


class Engine:
    def __init__(
        self,
        experiment: Experiment,
        connection: Connection,
        known_good: Query,
        allowance: float,
        procedure: Procedure = plain_trial,
    ) -> None:
        np.empty(REUSED_BYTES, np.uint8)
        self.procedure = procedure
        self.experiment, self.meter, self.steadiness = experiment, Meter(allowance), Steadiness()
        self.oracle, self.slots = Oracle(connection, self.meter, known_good), connection.slots
        # With one call at a time the model stays on the caller's thread, where Ctrl-C reaches it.
        self.threads = concurrent.futures.ThreadPoolExecutor(self.slots) if self.slots > 1 else None
        self.waiting: list[_Live] = []
        self.ready: deque[Batch] = deque()
        self.flying: dict[concurrent.futures.Future[list[Raw | SampleError]], Batch] = {}
        self.progress = Progress()

    def step(self, jobs: list[Job], erratic: bool) -> Progress:
        """Send the batches that the last step charged for, take on `jobs`, and charge for more."""
        self.steadiness.erratic |= erratic
        try:
            self._exchange()
            for job in jobs:
                trial = self.procedure(job, self.experiment, self.steadiness)
                live = _Live(job.position, trial, deque(job.journal))
                self._advance(live, None)  # Sending None starts a generator.
            while self.waiting and len(self.ready) + len(self.flying) < self.slots:
                for batch in self._next_batches():
                    self.meter.charge(self.oracle.cost(_queries(batch)))
                    self.ready.append(batch)
        except PinprickError as error:
            self.progress.stop = error
        return self._report()

    def close(self) -> Progress:
        self.meter.closed = True
        while self.ready:
            self.meter.refund(self.oracle.cost(_queries(self.ready.pop())))
        if self.threads:
            # A local model is handed back only once it is idle; a server may never answer.
            self.threads.shutdown(wait=not self.oracle.capabilities.remote)
        return self._report()

    def _report(self) -> Progress:
        progress, self.progress = self.progress, Progress()
        progress.charged, progress.erratic = self.meter.drain(), self.steadiness.erratic
        return progress

    def _exchange(self) -> None:
        crowded = self.slots > 1 and len(self.ready) + len(self.flying) > 1
        while self.ready:
            batch = self.ready.popleft()
            if self.threads:
                self.flying[self.threads.submit(self.oracle.answer, _queries(batch), crowded)] = (
                    batch
                )
            else:
                self._deliver(batch, self.oracle.answer(_queries(batch), crowded))
        if self.flying:
            done, _ = concurrent.futures.wait(self.flying, return_when="FIRST_COMPLETED")
            for future in done:
                self._deliver(self.flying.pop(future), future.result())

    def _deliver(self, batch: Batch, answers: list[Raw | SampleError]) -> None:
        for live, answer in zip(batch, answers, strict=True):
            if (
                isinstance(answer, SampleError)
                or getattr(answer, "nbytes", 0) > MOST_JOURNALLED_BYTES
            ):
                continue
            if len(packed := codec.pack(answer)) <= MOST_JOURNALLED_BYTES:
                self.progress.journal.append(Entry(live.position, live.step, live.row_hash, packed))
        for live, answer in zip(batch, answers, strict=True):
            self._advance(live, answer)

    def _advance(self, live: _Live, answer: Raw | SampleError) -> None:
        """Run a trial up to the first query that the journal cannot answer."""
        try:
            while True:
                if isinstance(answer, SampleError):
                    live.query = live.trial.throw(answer)
                else:
                    live.query = live.trial.send(answer)
                live.step += 1
                if not live.journal or live.journal[0].row_hash != live.row_hash:
                    break
                answer = codec.unpack(live.journal.popleft().output)
        except StopIteration as finished:
            self.progress.outcomes.append(finished.value)
        else:
            live.journal.clear()
            self.waiting.append(live)

    def _next_batches(self) -> list[Batch]:
        """One batch, or a batch's worth of rows that each go alone, so that they share a step."""
        first = self.waiting[0]
        size = self.oracle.batch_size(first.query.space)
        if chosen := [live for live in self.waiting if live.query.alone]:
            chosen = chosen[: 1 if self.threads or self.oracle.capabilities.fixed_rows else size]
            batches = [[live] for live in chosen]
        else:
            form = first.form
            chosen = list(itertools.islice((w for w in self.waiting if w.form == form), size))
            batches = [chosen]
        taken = set(chosen)
        self.waiting = [live for live in self.waiting if live not in taken]
        return batches


def _queries(batch: Batch) -> list[Query]:
    return [live.query for live in batch]
