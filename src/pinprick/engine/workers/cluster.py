"""Workers as actors on a Ray cluster that the user started. They need no shared disk."""

import contextlib
import logging
import math
import os
from collections.abc import Iterator
from typing import Any

from pinprick.core.errors import InputError, describe
from pinprick.core.extras import require
from pinprick.engine.events import Job, Progress
from pinprick.engine.workers.pool import SECONDS_TO_CLOSE, RemoteWorkers, Setup, Worker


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
        self.actors: dict[int, Any] = {}
        self.steps: dict[Any, int] = {}
        try:
            self.actor_class = self.ray.remote(**self._resources(device))(Worker)
            self.shared_setup = self.ray.put(self.pickled_setup)
            for worker in range(size):
                self._spawn(worker)
        except BaseException:
            self._disconnect()
            raise

    def start_step(self, worker: int, jobs: list[Job], erratic: bool) -> None:
        self.steps[self.actors[worker].step.remote(jobs, erratic)] = worker

    def close(self) -> Iterator[Progress]:
        try:
            last = [*self.steps, *(actor.close.remote() for actor in self.actors.values())]
            for step in self.ray.wait(last, num_returns=len(last), timeout=SECONDS_TO_CLOSE)[0]:
                with contextlib.suppress(self.ray.exceptions.RayError):
                    yield self.ray.get(step)
        finally:
            for actor in self.actors.values():
                self.ray.kill(actor)
            self._disconnect()

    def _spawn(self, worker: int) -> None:
        if worker in self.actors:
            self.ray.kill(self.actors[worker])
        self.actors[worker] = self.actor_class.remote(self.shared_setup, self.allowances[worker])

    def _receive(self) -> tuple[int, Progress | str]:
        (step,), _ = self.ray.wait(list(self.steps))
        worker = self.steps.pop(step)
        try:
            return worker, self.ray.get(step)
        except self.ray.exceptions.RayError as error:
            return worker, describe(error)

    def _resources(self, device: str | None) -> dict[str, Any]:
        """Each worker's part of the cluster. Ray sets the number of threads to match."""
        nodes = [node["Resources"].get("CPU", 0) for node in self.ray.nodes() if node["Alive"]]
        fitting = [
            cpus
            for cpus in range(1, int(max(nodes)) + 1)
            if sum(node // cpus for node in nodes) >= self.size
        ]
        if not fitting:
            raise InputError(f"--workers {self.size} is more than Ray's {sum(nodes):g} CPUs")
        gpus = 0 if device == "cpu" else self.ray.cluster_resources().get("GPU", 0)
        return {
            "num_cpus": max(fitting),
            "num_gpus": 1 / math.ceil(self.size / gpus) if gpus else 0,
            "scheduling_strategy": "SPREAD",
        }

    def _connect(self, address: str) -> None:
        try:
            self.ray.init(address, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"cannot reach Ray at {address}: {error}") from None

    def _disconnect(self) -> None:
        if self.owns_connection:
            self.ray.shutdown()
