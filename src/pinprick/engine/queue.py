"""Which inputs may start, and what each is allowed to have learned."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from pinprick.attacks.dictionary import Dictionary
from pinprick.core.errors import SampleError
from pinprick.data.dataset import Case, Dataset
from pinprick.engine.events import Finding, Job, Outcome, Progress, Sink

LONGEST_LAG = 1024
"""Enough live inputs to fill the batches of many workers."""
LOADED_AHEAD = 4
"""Files are decoded while the model works."""


def default_lag(position: int) -> int:
    """Small at first, so that short runs learn; then wide enough to fill the hardware."""
    return min(2 + position // 2, LONGEST_LAG)


class InputQueue:
    """Input i sees what the inputs before i - lag taught, whichever of them finished first."""

    def __init__(
        self,
        dataset: Dataset,
        sink: Sink,
        dictionary: Dictionary,
        learns: bool,
        lag: int | None,
    ) -> None:
        self.dataset, self.sink = dataset, sink
        self.dictionary, self.taught = dictionary, 0
        self.learns, self.lag = learns, lag
        self.todo = deque(sink.unfinished())
        self.open = set(self.todo)
        self.settled = min(self.open, default=len(dataset.items))
        """Every input before this one has finished."""
        self._loader = ThreadPoolExecutor(2)
        self._loading: dict[int, Future[Case]] = {}

    def finish(self, position: int) -> None:
        self.open.discard(position)
        while self.settled < len(self.dataset.items) and self.settled not in self.open:
            self.settled += 1

    def cut_short(self) -> None:
        """End the data after the last input that has begun."""
        count = len(self.dataset.items)
        while self.todo and self.todo[-1] == count - 1:
            self.open.remove(count := self.todo.pop())
        self.dataset = self.dataset.first(count)
        self.settled = min(self.settled, count)

    def startable(self, most: int) -> int:
        """How many inputs, up to `most`, need wait for no other."""
        count = 0
        for position in self.todo:
            if count == most or self._horizon(position) > self.settled:
                break
            count += 1
        return count

    def take(self, count: int) -> list[Job]:
        """The next inputs. One that cannot be read is finished here, as an error."""
        for index in range(min(len(self.todo), count + LOADED_AHEAD) if count else 0):
            item = self.dataset.items[position := self.todo[index]]
            # An array is ready sooner than a thread could hand it over.
            if isinstance(item.source, str) and position not in self._loading:
                self._loading[position] = self._loader.submit(self.dataset.load, item)
        jobs = []
        for _ in range(count):
            position = self.todo.popleft()
            try:
                loading = self._loading.pop(position, None)
                case = (
                    loading.result() if loading else self.dataset.load(self.dataset.items[position])
                )
            except SampleError as error:
                label = self.dataset.items[position].label
                label = label if isinstance(label, int | str) else None
                finding = Finding("error", label=label, error=str(error))
                self.sink.record(Progress(outcomes=[Outcome(position, finding)]))
                self.finish(position)
            else:
                dictionary = self.learned(self._horizon(position))
                jobs.append(Job(position, case, dictionary, self.sink.journal(position)))
        return jobs

    def learned(self, horizon: int) -> Dictionary:
        if horizon > self.taught:
            for finding in self.sink.findings(self.taught, horizon):
                self.dictionary = self.dictionary.after(finding.kind, finding.lesson)
            self.taught = horizon
        return self.dictionary

    def close(self) -> None:
        self._loader.shutdown(cancel_futures=True)

    def _horizon(self, position: int) -> int:
        lag = default_lag(position) if self.lag is None else self.lag
        return max(0, position - lag) if self.learns else 0
