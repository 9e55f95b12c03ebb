"""The engines that a run's inputs are shared among. The simplest crew is this process."""

from collections.abc import Iterator
from typing import Protocol

from pinprick.engine.batcher import Engine
from pinprick.engine.outcome import Job, Progress


class Crew(Protocol):
    size: int

    def start_step(self, worker: int, jobs: list[Job], erratic: bool) -> None: ...

    def finish_step(self) -> tuple[int, Progress | None]:
        """Wait for any worker. None means that it died, and that another has taken its place."""

    def close(self) -> Iterator[Progress]: ...


class LocalCrew:
    size = 1

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def start_step(self, worker: int, jobs: list[Job], erratic: bool) -> None:
        self.jobs, self.erratic = jobs, erratic

    def finish_step(self) -> tuple[int, Progress | None]:
        return 0, self.engine.step(self.jobs, self.erratic)

    def close(self) -> Iterator[Progress]:
        yield self.engine.close()
