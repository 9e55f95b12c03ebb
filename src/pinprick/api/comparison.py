"""`pinprick.compare`: several runs side by side, paired on the inputs that all of them attacked."""

import os

from pinprick.api.results import Run
from pinprick.core.errors import InputError
from pinprick.report.comparison import Comparison, Contender
from pinprick.store.database import Database
from pinprick.store.samples import Result


def compare(*runs: Run | str | os.PathLike[str]) -> Comparison:
    opened = [run if isinstance(run, Run) else Run(run) for run in runs]
    if len(opened) < 2 or len({run.figures.measure for run in opened}) > 1:
        raise InputError("a comparison needs two or more runs of the same task")
    names = [run.path.resolve().name for run in opened]
    names = [
        name if names.count(name) == 1 else f"{name} ({n + 1})" for n, name in enumerate(names)
    ]
    attacked = [_attacked(run) for run in opened]
    if not (shared := sorted(set.intersection(*map(set, attacked)))):
        raise InputError("these runs attacked no input in common (the same id, content and label)")
    return Comparison(
        [
            Contender(name, run.figures, [rows[key] for key in shared])
            for name, run, rows in zip(names, opened, attacked, strict=True)
        ]
    )


def _attacked(run: Run) -> dict[tuple[str, str], Result]:
    with Database(run.path) as database:
        digests = {row.id: row.digest for row in database.inputs()}
    return {(row.id, digests[row.id]): row for row in run.samples if row.attacked}
