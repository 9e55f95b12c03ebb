"""The only way to the model: it counts every row, and tells a bad row from a dead model."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from pinprick.engine.outcome import Query
from pinprick.errors import IncompleteError, SampleError, describe
from pinprick.models.base import Model
from pinprick.space import Array, Space

USUAL_ENTRIES = 224 * 224 * 3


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
    def __init__(self, model: Model, meter: Meter, canary: Query | None = None) -> None:
        self.model, self.meter = model, meter
        self.canary = canary
        """A row that the model is known to answer."""
        self.most_rows = model.fixed_rows or model.most_rows or math.inf
        model.on_retry = lambda rows: meter.charge(Counter(retries=rows))

    def batch_size(self, space: Space) -> int:
        """As the user says, or else about as many entries as the adapter's usual batch holds."""
        usual = self.model.batch_size
        fitting = min(4 * usual, max(1, usual * USUAL_ENTRIES // math.prod(space.shape)))
        return int(
            min(self.model.execution.batch_size or self.model.fixed_rows or fitting, self.most_rows)
        )

    def cost(self, queries: Sequence[Query]) -> Counter[str]:
        rows = Counter(query.purpose for query in queries)
        if padding := self._padding(queries):
            rows["padding"] = padding
        return rows

    def ask(self, queries: Sequence[Query]) -> list[Array]:
        self.meter.charge(self.cost(queries))
        return self._send(queries)

    def answer(self, queries: Sequence[Query]) -> list[Array | SampleError]:
        """Send queries that are already charged. A row that the model fails on gets an error."""
        try:
            return [*self._send(queries)]
        except IncompleteError:
            raise
        except Exception:
            self._check_alive()
        return self._isolate([query._replace(purpose="retries") for query in queries])

    def _isolate(self, queries: Sequence[Query]) -> list[Array | SampleError]:
        try:
            return [*self.ask(queries)]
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
        assert self.canary is not None
        try:
            self.ask([self.canary._replace(purpose="retries")])
        except IncompleteError:
            raise
        except Exception as error:
            raise IncompleteError(f"the model stopped answering: {describe(error)}") from error

    def _padding(self, queries: Sequence[Query]) -> int:
        return max(0, (self.model.fixed_rows or 0) - len(queries))

    def _send(self, queries: Sequence[Query]) -> list[Array]:
        rows = [query.row for query in queries]
        # Stacking copies, so a model that writes to its input spoils nothing of ours.
        batch = np.stack(rows + rows[-1:] * self._padding(queries))
        return self.model.ask(batch, queries[0].space)[: len(rows)]
