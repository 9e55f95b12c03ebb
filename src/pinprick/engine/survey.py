"""The few queries before a run: what the model does, and whether it is the one that was stored."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from pinprick.data.dataset import Dataset, Sample
from pinprick.engine.oracle import Oracle
from pinprick.engine.outcome import Query
from pinprick.engine.sketch import alike
from pinprick.errors import IncompleteError, InputError, SampleError, describe
from pinprick.settings import Test
from pinprick.space import Array
from pinprick.store.database import Database
from pinprick.tasks import choose_task, leaves_doubt
from pinprick.tasks.base import Task

MOST_PROBES, MOST_FAILURES = 6, 4


@dataclass(frozen=True)
class Survey:
    task: Task
    sample: Sample
    output: Array

    @property
    def canary(self) -> Query:
        return _clean(self.sample)


def readable(dataset: Dataset) -> Iterator[Sample]:
    failure, found = None, False
    for item in dataset.items:
        try:
            sample = dataset.load(item)
        except SampleError as error:
            failure = failure or f"{item.id} {error}"
        else:
            found = True
            yield sample
    if not found:
        raise InputError(f"no input can be used: {failure}")


def survey(oracle: Oracle, samples: Iterable[Sample], test: Test) -> Survey:
    answered: list[tuple[Sample, Array]] = []
    failures: list[Exception] = []
    for sample in itertools.islice(samples, MOST_PROBES):
        try:
            (output,) = oracle.ask([_clean(sample)])
        except IncompleteError:
            raise
        except Exception as error:
            failures.append(error)
            if len(failures) == MOST_FAILURES:
                break
        else:
            answered.append((sample, output))
            if not (leaves_doubt(output) or _has_nan(output)):
                break
    if not answered:
        if isinstance(failures[0], InputError):
            raise failures[0]
        raise IncompleteError(f"the model failed: {describe(failures[0])}") from failures[0]
    answered = [pair for pair in answered if not _has_nan(pair[1])] or answered
    sample, first = answered[0]
    outputs = [output for _, output in answered if output.shape == first.shape]
    task = choose_task(outputs, sample.loaded.space, test, sample.mask is not None)
    return Survey(task, sample, first)


def recognise(oracle: Oracle, dataset: Dataset, database: Database) -> None:
    """Refuse a model that no longer gives the stored answers."""
    changed = []
    for position, row, output in database.witnesses():
        item = dataset.items[position]
        try:
            (answer,) = oracle.ask([Query(row, dataset.load(item).loaded.space, "resume")])
        except Exception as error:
            raise IncompleteError(
                f"cannot ask the model about stored rows: {describe(error)}"
            ) from error
        changed.append(None if alike(output, answer) else item.id)
    # An erratic model differs from itself, so only a complete change tells.
    if changed and (all(changed) if database.erratic else any(changed)):
        raise InputError(
            f"the model has changed since this run began: it now answers differently for "
            f"{next(filter(None, changed))}. Give another --out."
        )


def _clean(sample: Sample) -> Query:
    return Query(sample.loaded.row, sample.loaded.space, "setup")


def _has_nan(output: Array) -> bool:
    return output.dtype.kind == "f" and bool(np.isnan(output).any())
