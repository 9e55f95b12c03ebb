"""Workers as actors on a Ray cluster that the user started. They need no shared disk."""

import contextlib
import logging
import os
import time
from collections.abc import Iterator
from typing import Any

from pinprick.core.errors import IncompleteError, InputError, describe
from pinprick.core.extras import require
from pinprick.engine.events import Job, Progress
from pinprick.engine.workers.pool import SECONDS_TO_CLOSE, RemoteWorkers, Setup, Worker

SECONDS_TO_PLACE = 600
"""Enough for a cloud to start a node."""
SECONDS_IN_SILENCE, SECONDS_BETWEEN_NOTES = 10, 60


class RayWorkers(RemoteWorkers):
    def __init__(self, setup: Setup, size: int, device: str | None, address: str) -> None:
        super().__init__(setup, size)
        # For this address Ray starts a head node, which looks up cloud metadata addresses.
        if (os.environ.get("RAY_ADDRESS") if address == "auto" else address) == "local":
            raise InputError(
                "pinprick joins a Ray cluster but never starts one; for processes on this "
                "machine, give --workers without --ray"
            )
        self.ray = require("ray", "ray")
        self.owns_connection = not self.ray.is_initialized()
        if self.owns_connection:
            self._connect(address)
        self.needs = _needs(setup, device)
        self.actors: dict[int, Any] = {}
        self.steps: dict[Any, int] = {}
        try:
            self.actor_class = self.ray.remote(
                num_cpus=self.needs["CPU"], num_gpus=self.needs["GPU"]
            )(Worker)
            self.shared_connection = self.ray.put(self.pickled_connection)
            for worker in range(size):
                self._spawn(worker)
            self._await_places()
        except BaseException:
            self.stop()
            raise

    def start_step(self, worker: int, jobs: list[Job], erratic: bool) -> None:
        self.steps[self.actors[worker].step.remote(jobs, erratic)] = worker

    def close(self) -> Iterator[Progress]:
        closing = [actor.close.remote() for actor in self.actors.values()]
        last, self.steps = [*self.steps, *closing], {}
        for step in self.ray.wait(last, num_returns=len(last), timeout=SECONDS_TO_CLOSE)[0]:
            with contextlib.suppress(self.ray.exceptions.RayError):
                yield self.ray.get(step)

    def stop(self) -> None:
        for actor in self.actors.values():
            self.ray.kill(actor)
        if self.owns_connection:
            self.ray.shutdown()

    def _spawn(self, worker: int) -> None:
        if worker in self.actors:
            self.ray.kill(self.actors[worker])
        self.actors[worker] = self.actor_class.remote(self.shared_connection)
        self._brief(worker)

    def _brief(self, worker: int) -> None:
        self.actors[worker].begin.remote(self.pickled_setup, self.allowances[worker])

    def _receive(self) -> tuple[int, Progress | str]:
        (step,), _ = self.ray.wait(list(self.steps))
        worker = self.steps.pop(step)
        try:
            return worker, self.ray.get(step)
        except self.ray.exceptions.RayError as error:
            return worker, describe(error)

    def _await_places(self) -> None:
        """A cluster that is busy, or is scaling up, places workers late or never."""
        waiting = [actor.__ray_ready__.remote() for actor in self.actors.values()]
        deadline, patience = time.monotonic() + SECONDS_TO_PLACE, SECONDS_IN_SILENCE
        while waiting := self.ray.wait(waiting, num_returns=len(waiting), timeout=patience)[1]:
            free = self.ray.available_resources()
            needs = " and ".join(f"{n:g} {kind}" for kind, n in self.needs.items() if n)
            has = " and ".join(f"{free.get(k, 0):g} {k}" for k, n in self.needs.items() if n)
            state = (
                f"{len(waiting)} of {self.size} workers have not started; each needs {needs}, "
                f"and the cluster has {has} free"
            )
            if time.monotonic() > deadline:
                raise IncompleteError(f"{state}. Give fewer --workers, or try again later.")
            logging.getLogger("pinprick").warning("Waiting for Ray: %s.", state)
            patience = SECONDS_BETWEEN_NOTES

    def _connect(self, address: str) -> None:
        try:
            self.ray.init(address, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"cannot reach Ray at {address}: {error}") from None


def _needs(setup: Setup, device: str | None) -> dict[str, int]:
    """One core, as Ray then sets one thread; and a GPU only if the model is to run on one."""
    stated = device or setup.connection.model.capabilities.runtime
    return {"CPU": 1, "GPU": int("cuda" in stated.lower())}
