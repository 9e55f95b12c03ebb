"""Sharing inputs among a crew, and storing what comes back. This is the run's only writer."""

from collections.abc import Callable
from dataclasses import replace

from pinprick.engine.intake import Intake
from pinprick.engine.outcome import Job
from pinprick.engine.workers.pool import WorkerPool


def drive(crew: WorkerPool, intake: Intake, capacity: int, watch: Callable[[], None]) -> None:
    """Run every unfinished input, with at most `capacity` alive in each worker."""
    database = intake.database
    live: list[dict[int, Job]] = [{} for _ in range(crew.size)]
    orphans: list[list[Job]] = [[] for _ in range(crew.size)]
    busy: set[int] = set()
    try:
        while intake.open:
            for worker in sorted(set(range(crew.size)) - busy, key=lambda w: len(live[w])):
                jobs, orphans[worker] = orphans[worker], []
                room = capacity - len(live[worker])
                available = intake.startable(room * crew.size)
                fair = -(-(sum(map(len, live)) + available) // crew.size) - len(live[worker])
                jobs += intake.take(max(0, min(room, available, fair)))
                live[worker].update((job.position, job) for job in jobs)
                if live[worker]:
                    crew.start_step(worker, jobs, database.erratic)
                    busy.add(worker)
            if not busy:
                continue
            worker, progress = crew.finish_step()
            busy.remove(worker)
            if progress is None:
                orphans[worker] = [
                    replace(job, journal=database.journal(p)) for p, job in live[worker].items()
                ]
                continue
            database.record(progress)
            for outcome in progress.outcomes:
                del live[worker][outcome.position]
                intake.finish(outcome.position)
            if progress.stop:
                raise progress.stop
            watch()
    finally:
        intake.close()
        for last in list(crew.close()):
            database.record(last)
