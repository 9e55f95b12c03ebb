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

    def begin(self, setup: Setup) -> None:
        """Turn the same workers, with the model that they have loaded, to another experiment."""

    def start_step(self, worker: int, jobs: list[Job], erratic: bool) -> None: ...

    def finish_step(self) -> tuple[int, Progress | None]:
        """Wait for any worker. None means that it died, and that another has taken its place."""

    def close(self) -> Iterator[Progress]:
        """End the experiment, and yield what the workers had not yet reported."""

    def stop(self) -> None:
        """End the workers themselves."""


class InProcess:
    size = 1

    def __init__(self, setup: Setup) -> None:
        self.begin(setup)

    def begin(self, setup: Setup) -> None:
        self.engine = setup.engine()

    def start_step(self, worker: int, jobs: list[Job], erratic: bool) -> None:
        self.jobs, self.erratic = jobs, erratic

    def finish_step(self) -> tuple[int, Progress | None]:
        return 0, self.engine.step(self.jobs, self.erratic)

    def close(self) -> Iterator[Progress]:
        yield self.engine.close()

    def stop(self) -> None:
        pass


class Worker:
    """An engine in another process, on this machine or on a cluster."""

    def __init__(self, pickled_connection: bytes) -> None:
        self.connection: Connection = cloudpickle.loads(pickled_connection)

    def begin(self, pickled_setup: bytes, allowance: float) -> None:
        """The engine is built by the first step, whose reply can tell of a failure to do so."""
        self.pickled_setup, self.allowance = pickled_setup, allowance
        self.engine: Engine | None = None

    def step(self, jobs: list[Job], erratic: bool) -> Progress:
        if not self.engine:
            setup: Setup = cloudpickle.loads(self.pickled_setup)
            setup = replace(setup, connection=self.connection, allowance=self.allowance)
            self.engine = setup.engine()
        return self.engine.step(jobs, erratic)

    def close(self) -> Progress:
        return self.engine.close() if self.engine else Progress()


class RemoteWorkers(ABC):
    """Shares the allowance of rows among workers, and replaces any that die."""

    def __init__(self, setup: Setup, size: int) -> None:
        self.size, self.deaths = size, 0
        self.pickled_connection = _pickled(setup.connection)
        self._share(setup)

    def begin(self, setup: Setup) -> None:
        self._share(setup)
        for worker in range(self.size):
            self._brief(worker)

    def _share(self, setup: Setup) -> None:
        self.pickled_setup = _pickled(replace(setup, connection=None))  # type: ignore[arg-type]
        self.allowances = [setup.allowance / self.size] * self.size

    @abstractmethod
    def _spawn(self, worker: int) -> None:
        """Start a worker and brief it, in place of any that had this number."""

    @abstractmethod
    def _brief(self, worker: int) -> None:
        """Send a worker the setup, and its allowance."""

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


def _pickled(part: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(part))
    except Exception as error:  # Any object may refuse, in its own way.
        raise InputError(
            f"the model cannot be sent to workers; name it as file.py:function ({describe(error)})"
        ) from None
