"""A crew of Ray actors, on this machine or on a cluster. They need no shared disk."""

import contextlib
import logging
import os
from collections.abc import Iterator
from typing import Any
from unittest import mock

import joblib

from pinprick.engine.batcher import Engine
from pinprick.engine.outcome import Job, Progress, Query
from pinprick.engine.trial import Plan
from pinprick.errors import IncompleteError, InputError, describe
from pinprick.extras import require
from pinprick.models.base import Model

DEATHS_A_WORKER = 3
SECONDS_TO_CLOSE = 10


class RayCrew:
    def __init__(self, plan: Plan, model: Model, canary: Query, allowance: float) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        # Otherwise, under `uv run`, Ray uploads the working directory and installs it anew.
        os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
        self.ray = require("ray", "ray")
        self.size = model.execution.workers
        self.owns_ray = not self.ray.is_initialized()
        if self.owns_ray:
            self._connect(model.execution.ray)
        try:
            self.actor = self.ray.remote(**self._share(model))(Engine)
            self.arguments = [self.ray.put(part) for part in (plan, model, canary)]
        except BaseException as error:
            self._disconnect()
            if isinstance(error, TypeError):
                raise InputError(
                    f"the model cannot be sent to workers; name it as file.py:function ({error})"
                ) from None
            raise
        self.allowances = [allowance / self.size] * self.size
        self.workers = [self._spawn(worker) for worker in range(self.size)]
        self.steps: dict[Any, int] = {}
        self.deaths = 0

    def _connect(self, address: str | None) -> None:
        if address is None:
            cpus = max(self.size, joblib.cpu_count())
            with _on_loopback(self.ray):
                self.ray.init(
                    "local", num_cpus=cpus, include_dashboard=False, logging_level=logging.ERROR
                )
            return
        try:
            self.ray.init(address, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"cannot reach Ray at {address}: {error}") from None

    def _share(self, model: Model) -> dict[str, Any]:
        """Each worker's part of the cluster. Ray sets the number of threads to match."""
        total = self.ray.cluster_resources()
        nodes = [node["Resources"].get("CPU", 0) for node in self.ray.nodes() if node["Alive"]]
        fitting = [
            n
            for n in range(1, int(max(nodes)) + 1)
            if sum(cpus // n for cpus in nodes) >= self.size
        ]
        if not fitting:
            raise InputError(f"--workers {self.size} is more than Ray's {sum(nodes):g} CPUs")
        each = (
            -(-self.size // int(total["GPU"]))
            if total.get("GPU") and model.execution.device != "cpu"
            else 0
        )
        return {
            "num_cpus": max(fitting),
            "num_gpus": each and 1 / each,
            "scheduling_strategy": "SPREAD",
        }

    def _spawn(self, worker: int) -> Any:
        return self.actor.remote(*self.arguments, self.allowances[worker])

    def start_step(self, worker: int, jobs: list[Job], erratic: bool) -> None:
        self.steps[self.workers[worker].step.remote(jobs, erratic)] = worker

    def finish_step(self) -> tuple[int, Progress | None]:
        (step,), _ = self.ray.wait(list(self.steps))
        worker = self.steps.pop(step)
        try:
            progress: Progress = self.ray.get(step)
        except self.ray.exceptions.RayError as error:
            self.deaths += 1
            if self.deaths > DEATHS_A_WORKER * self.size:
                raise IncompleteError(f"workers keep failing: {describe(error)}") from None
            self.ray.kill(self.workers[worker])
            self.workers[worker] = self._spawn(worker)
            return worker, None
        self.allowances[worker] -= progress.charged.total()
        return worker, progress

    def close(self) -> Iterator[Progress]:
        try:
            last = [*self.steps, *(worker.close.remote() for worker in self.workers)]
            for step in self.ray.wait(last, num_returns=len(last), timeout=SECONDS_TO_CLOSE)[0]:
                with contextlib.suppress(self.ray.exceptions.RayError):
                    yield self.ray.get(step)
        finally:
            for worker in self.workers:
                self.ray.kill(worker)
            self._disconnect()

    def _disconnect(self) -> None:
        if self.owns_ray:
            self.ray.shutdown()


@contextlib.contextmanager
def _on_loopback(ray: Any) -> Iterator[None]:
    """Ray runs whatever is sent to its ports, and on Linux opens them to the network by default.

    It ignores a loopback address that it is given, so use its switch for a single machine.
    """
    constants = ray._private.ray_constants
    with (
        mock.patch.dict(os.environ, {constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}),
        mock.patch.object(constants, "ENABLE_RAY_CLUSTER", False),
    ):
        yield
