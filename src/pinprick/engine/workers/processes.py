"""Workers as child processes. They talk through pipes, so no network port is opened."""

import contextlib
import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

import joblib
from joblib.externals.loky.backend.process import LokyProcess

from pinprick.core.errors import describe
from pinprick.engine.events import Job, Progress
from pinprick.engine.workers.pool import SECONDS_TO_CLOSE, RemoteWorkers, Setup, Worker

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class ProcessWorkers(RemoteWorkers):
    def __init__(self, setup: Setup, size: int, device: str | None) -> None:
        super().__init__(setup, size)
        self.gpus = _visible_gpus() if device in (None, "cuda") else []
        self.processes: dict[int, Any] = {}
        self.pipes: dict[int, Connection] = {}
        self.busy: set[int] = set()
        # A large message blocks until it is read, and a worker reads nothing while it starts.
        self.senders = [ThreadPoolExecutor(1) for _ in range(size)]
        for worker in range(size):
            self._spawn(worker)

    def start_step(self, worker: int, jobs: list[Job], erratic: bool) -> None:
        self._send(worker, ("step", jobs, erratic))
        self.busy.add(worker)

    def close(self) -> Iterator[Progress]:
        deadline = time.monotonic() + SECONDS_TO_CLOSE
        for worker in self.pipes:
            self._send(worker, ("close",))
        for worker, pipe in list(self.pipes.items()):
            owed = 1 + (worker in self.busy)
            with contextlib.suppress(EOFError, OSError):
                while owed and pipe.poll(max(0, deadline - time.monotonic())):
                    if isinstance(reply := pipe.recv(), Progress):
                        owed -= 1
                        yield reply
            if owed:  # A late reply would be taken for one to the next experiment.
                self._end(worker)
        self.busy.clear()

    def stop(self) -> None:
        for worker in self.pipes:
            self._send(worker, None)
        for worker, process in list(self.processes.items()):
            process.join(SECONDS_TO_CLOSE)
            self._end(worker)

    def _spawn(self, worker: int) -> None:
        if worker in self.processes:
            self._end(worker)
        threads = max(1, joblib.cpu_count(only_physical_cores=True) // self.size)
        environment = {name: os.environ.get(name, str(threads)) for name in THREAD_LIMITS}
        if self.gpus:
            environment["CUDA_VISIBLE_DEVICES"] = self.gpus[worker % len(self.gpus)]
        self.pipes[worker], theirs = Pipe()
        # Unlike the standard library's, this kind of process does not run the user's script again.
        self.processes[worker] = LokyProcess(target=_serve, args=(theirs,), env=environment)
        with _ignoring_ctrl_c():
            self.processes[worker].start()
        theirs.close()
        self._send(worker, self.pickled_connection)
        self._brief(worker)

    def _brief(self, worker: int) -> None:
        if worker in self.processes:
            self._send(worker, ("begin", self.pickled_setup, self.allowances[worker]))
        else:
            self._spawn(worker)

    def _send(self, worker: int, message: object) -> None:
        """A failure to send is ignored here, and shows as the worker's death when reading."""
        self.senders[worker].submit(self.pipes[worker].send, message)

    def _receive(self) -> tuple[int, Progress | str]:
        ready = wait([self.pipes[worker] for worker in self.busy])
        worker = next(worker for worker in self.busy if self.pipes[worker] in ready)
        self.busy.remove(worker)
        try:
            return worker, self.pipes[worker].recv()
        except EOFError, OSError:
            return worker, "a worker was killed, perhaps for lack of memory"

    def _end(self, worker: int) -> None:
        process = self.processes.pop(worker)
        process.terminate()
        process.join(SECONDS_TO_CLOSE)
        self.senders[worker].submit(self.pipes.pop(worker).close)


@contextlib.contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """A child inherits this, so it prints no traceback if Ctrl-C comes while it is loading."""
    with contextlib.ExitStack() as undo:
        if threading.current_thread() is threading.main_thread() and signal.getsignal(
            signal.SIGINT
        ):
            undo.callback(
                signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN)
            )
        yield


def _serve(pipe: Connection) -> None:
    """A worker's whole life. It ends when it is sent None, or when its parent dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the parent stops it in good order.
    with pipe, contextlib.suppress(EOFError, OSError):
        try:
            worker = Worker(pipe.recv())
            while call := pipe.recv():
                method, *arguments = call
                if progress := getattr(worker, method)(*arguments):
                    pipe.send(progress)
        except Exception as error:
            pipe.send(describe(error))


def _visible_gpus() -> list[str]:
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in chosen.split(",") if gpu]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True, check=False).stdout.split()
    return [gpu for gpu in listed if gpu.startswith("GPU-")]
