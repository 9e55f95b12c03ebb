"""Where the engines run: in this process, in child processes, or on a Ray cluster."""

from pinprick.engine.workers.pool import InProcess, Setup, WorkerPool


def start_workers(setup: Setup, count: int, device: str | None, ray: str | None) -> WorkerPool:
    if ray:
        from pinprick.engine.workers.cluster import RayWorkers

        return RayWorkers(setup, count, device, ray)
    if count > 1:
        from pinprick.engine.workers.processes import ProcessWorkers

        return ProcessWorkers(setup, count, device)
    return InProcess(setup)
