"""The only way to the model: it counts every row, and tells a bad row from a dead model."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pinprick.core.errors import IncompleteError, SampleError, describe
from pinprick.core.space import Space
from pinprick.engine.events import Query
from pinprick.models.base import Model, Request
from pinprick.readings.base import Raw
from pinprick.readings.replies import Selector

USUAL_ENTRIES = 224 * 224 * 3
"""The size of input that an adapter's batch size is meant for."""
MOST_LIVE_ENTRIES = 80_000_000
"""An input takes up to some 45 bytes an entry while it is attacked, so these stay under 4 GB."""


@dataclass(frozen=True)
class Connection:
    """A model, and how it is asked."""

    model: Model
    selector: Selector
    batch_size: int | None = None
    concurrency: int | None = None

    @property
    def slots(self) -> int:
        """How many batches may be in flight at once."""
        return self.concurrency or self.model.capabilities.concurrency


class Meter:
    """Counts rows by purpose, and refuses those beyond an allowance.

    Counts go to the `ledger` at once, or else wait to be drained.
    """

    def __init__(
        self, allowance: float = math.inf, ledger: Callable[[Counter[str]], None] | None = None
    ) -> None:
        self.allowance, self.ledger = allowance, ledger
        self.closed = False
        self._charged: Counter[str] = Counter()
        self._lock = threading.Lock()

    def charge(self, rows: Counter[str]) -> None:
        with self._lock:
            if self.closed or rows.total() > self.allowance:
                raise IncompleteError("stopped at --max-queries; raise it to go on")
            self.allowance -= rows.total()
            (self.ledger or self._charged.update)(rows)

    def refund(self, rows: Counter[str]) -> None:
        with self._lock:
            self._charged.subtract(rows)

    def drain(self) -> Counter[str]:
        with self._lock:
            charged, self._charged = self._charged, Counter()
        return charged


class Oracle:
    def __init__(
        self, connection: Connection, meter: Meter, known_good: Query | None = None
    ) -> None:
        self.connection, self.meter = connection, meter
        self.model, self.capabilities = connection.model, connection.model.capabilities
        self.known_good = known_good
        """A row that the model has answered, to tell whether it is still alive."""
        self.most_rows = self.capabilities.fixed_rows or self.capabilities.most_rows or math.inf

    def batch_size(self, space: Space) -> int:
        """As the user says, or else about as many entries as the adapter's usual batch holds."""
        usual = self.capabilities.batch_size
        entries = min(usual * USUAL_ENTRIES, self.capabilities.most_entries or math.inf)
        fitting = min(4 * usual, max(1, entries // math.prod(space.shape)))
        wanted = self.connection.batch_size or self.capabilities.fixed_rows or fitting
        return int(min(wanted, self.most_rows))

    def capacity(self, space: Space) -> int:
        """How many inputs to keep alive: a batch more than can be in flight, if memory allows."""
        size = self.batch_size(space)
        fitting = max(size, MOST_LIVE_ENTRIES // math.prod(space.shape))
        return min(size * (self.connection.slots + 1), fitting)

    def cost(self, queries: Sequence[Query]) -> Counter[str]:
        rows = Counter(query.purpose for query in queries)
        if padding := self._padding(queries):
            rows["padding"] = padding
        return rows

    def ask(self, queries: Sequence[Query]) -> list[Raw]:
        self.meter.charge(self.cost(queries))
        return self._send(queries)

    def answer(self, queries: Sequence[Query], crowded: bool) -> list[Raw | SampleError]:
        """Send queries that are already charged. A row that the model fails on gets an error."""
        try:
            return self._send(queries, crowded)
        except IncompleteError:
            raise
        except Exception:
            self._check_alive()
        return self._isolate([query._replace(purpose="retries") for query in queries])

    def _isolate(self, queries: Sequence[Query]) -> list[Raw | SampleError]:
        try:
            return self.ask(queries)
        except IncompleteError:
            raise
        except Exception as error:
            if len(queries) == 1:
                self._check_alive()
                return [SampleError(f"the model failed: {describe(error)}")]
        half = (len(queries) + 1) // 2
        answers = self._isolate(queries[:half]) + self._isolate(queries[half:])
        if not any(isinstance(answer, SampleError) for answer in answers):
            self.most_rows = min(self.most_rows, half)  # No row was at fault, so their number was.
        return answers

    def _check_alive(self) -> None:
        assert self.known_good is not None
        try:
            self.ask([self.known_good._replace(purpose="retries")])
        except IncompleteError:
            raise
        except Exception as error:
            raise IncompleteError(f"the model stopped answering: {describe(error)}") from error

    def _padding(self, queries: Sequence[Query]) -> int:
        return max(0, (self.capabilities.fixed_rows or 0) - len(queries))

    def _send(self, queries: Sequence[Query], crowded: bool = False) -> list[Raw]:
        rows = [query.row for query in queries]
        # Stacking copies, so a model that writes to its input spoils nothing of ours.
        batch = np.stack(rows + rows[-1:] * self._padding(queries))

        def on_retry() -> None:
            self.meter.charge(Counter(retries=len(batch)))

        try:
            reply = self.model.predict(Request(batch, queries[0].space, crowded, on_retry))
        except SystemExit as error:  # It must not end the process, with a status that may be 0.
            raise SampleError(f"it called sys.exit({error.code!r})") from error
        return self.connection.selector.rows(reply, len(batch))[: len(rows)]
