"""What the scheduler needs of a pool of workers, and what all pools outside this process share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import cloudpickle

from pinprick.core.errors import IncompleteError, InputError, describe
from pinprick.engine.batcher import Engine
from pinprick.engine.events import Job, Progress, Query
from pinprick.engine.experiment import Experiment
from pinprick.engine.oracle import Connection

DEATHS_A_WORKER = 3
"""More than this points to the model, not to bad luck."""
SECONDS_TO_CLOSE = 10


@dataclass(frozen=True)
class Setup:
    """All that a worker needs to build its engine."""

    experiment: Experiment
    connection: Connection
    known_good: Query
    allowance: float
    """How many more rows may be sent."""

    def engine(self) -> Engine:
        return Engine(self.experiment, self.connection, self.known_good, self.allowance)


class WorkerPool(Protocol):
    size: int

    def start_step(self, worker: int, jobs: list[Job], erratic: bool) -> None: ...

    def finish_step(self) -> tuple[int, Progress | None]:
        """Wait for any worker. None means that it died, and that another has taken its place."""

    def close(self) -> Iterator[Progress]:
        """Stop the workers, and yield what they had not yet reported."""


class InProcess:
    size = 1

    def __init__(self, setup: Setup) -> None:
        self.engine = setup.engine()

    def start_step(self, worker: int, jobs: list[Job], erratic: bool) -> None:
        self.jobs, self.erratic = jobs, erratic

    def finish_step(self) -> tuple[int, Progress | None]:
        return 0, self.engine.step(self.jobs, self.erratic)

    def close(self) -> Iterator[Progress]:
        yield self.engine.close()


class Worker:
    """An engine in another process, on this machine or on a cluster."""

    def __init__(self, pickled_setup: bytes, allowance: float) -> None:
        setup: Setup = cloudpickle.loads(pickled_setup)
        self.engine = replace(setup, allowance=allowance).engine()

    def step(self, jobs: list[Job], erratic: bool) -> Progress:
        return self.engine.step(jobs, erratic)

    def close(self) -> Progress:
        return self.engine.close()


class RemoteWorkers(ABC):
    """Shares the allowance of rows among workers, and replaces any that die."""

    def __init__(self, setup: Setup, size: int) -> None:
        try:
            self.pickled_setup: bytes = cloudpickle.dumps(setup)
        except Exception as error:  # Any object may refuse, in its own way.
            raise InputError(
                "the model cannot be sent to workers; name it as file.py:function "
                f"({describe(error)})"
            ) from None
        self.size, self.deaths = size, 0
        self.allowances = [setup.allowance / size] * size

    @abstractmethod
    def _spawn(self, worker: int) -> None:
        """Start a worker, in place of any that had this number."""

    @abstractmethod
    def _receive(self) -> tuple[int, Progress | str]:
        """Wait for any worker's progress, or for the cause of its death."""

    def finish_step(self) -> tuple[int, Progress | None]:
        worker, reply = self._receive()
        if isinstance(reply, Progress):
            self.allowances[worker] -= reply.charged.total()
            return worker, reply
        self.deaths += 1
        if self.deaths > DEATHS_A_WORKER * self.size:
            raise IncompleteError(f"workers keep failing: {reply}")
        self._spawn(worker)
        return worker, None
