"""Sharing inputs among workers, and passing what comes back to the sink."""

from collections.abc import Callable
from dataclasses import replace

from pinprick.engine.events import Job
from pinprick.engine.queue import InputQueue
from pinprick.engine.workers.pool import WorkerPool


def drive(pool: WorkerPool, queue: InputQueue, capacity: int, watch: Callable[[], None]) -> None:
    """Run every unfinished input, with at most `capacity` alive in each worker."""
    sink = queue.sink
    live: list[dict[int, Job]] = [{} for _ in range(pool.size)]
    orphans: list[list[Job]] = [[] for _ in range(pool.size)]
    busy: set[int] = set()
    try:
        while queue.open:
            for worker in sorted(set(range(pool.size)) - busy, key=lambda w: len(live[w])):
                jobs, orphans[worker] = orphans[worker], []
                room = capacity - len(live[worker])
                available = queue.startable(room * pool.size)
                fair = -(-(sum(map(len, live)) + available) // pool.size) - len(live[worker])
                jobs += queue.take(max(0, min(room, available, fair)))
                live[worker].update((job.position, job) for job in jobs)
                if live[worker]:
                    pool.start_step(worker, jobs, sink.erratic)
                    busy.add(worker)
            if not busy:
                continue
            worker, progress = pool.finish_step()
            busy.remove(worker)
            if progress is None:
                orphans[worker] = [
                    replace(job, journal=sink.journal(p)) for p, job in live[worker].items()
                ]
                continue
            sink.record(progress)
            for outcome in progress.outcomes:
                del live[worker][outcome.position]
                queue.finish(outcome.position)
            if progress.stop:
                raise progress.stop
            watch()
    finally:
        queue.close()
        for last in list(pool.close()):
            sink.record(last)
