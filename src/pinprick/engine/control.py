"""The positive control: could this test have found a failure at all?

A model that answers alike whatever it is sent survives every attack, and is not sound for that.
"""

import contextlib
import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from pinprick.attacks import patterns
from pinprick.core.errors import IncompleteError
from pinprick.core.sizes import Size
from pinprick.core.space import Array, Space
from pinprick.data.dataset import Case
from pinprick.engine.events import Query
from pinprick.engine.experiment import Experiment
from pinprick.engine.oracle import Oracle
from pinprick.goals.base import Skip
from pinprick.readings.base import Prediction

BASES, OTHER_INPUTS, FAR_INPUTS = 3, 12, 24
"""At most about a hundred rows in all, which is one more input's budget."""
SMOOTHNESS = (0.01, 0.05, 0.2, 1.0)
"""The shares of the frequencies that random patterns keep, from broad patches to noise."""


def finds_another_answer(
    oracle: Oracle, experiment: Experiment, attacked: Iterable[Case], others: list[Case]
) -> bool:
    """Whether any other input, however far from an attacked one, gets another answer than it."""

    reading, goal = experiment.reading, experiment.goal

    def predict(row: Array, space: Space) -> Prediction:
        return reading(oracle.ask([Query(row, space, "control")])[0], space)

    for case in itertools.islice(attacked, BASES):
        row, space, expected = case.loaded.row, case.loaded.space, None
        with ignoring_refusals():
            expected = goal.expect(case, predict(row, space))
        if expected is None or isinstance(expected, Skip):
            continue
        near = [o.loaded.row for o in others if o.id != case.id and o.loaded.row.shape == row.shape]
        others = []  # Once is enough: if they differ from one input, they differ from another.
        far = far_rows(row, experiment.size.around(row, space).space)
        for probe in itertools.chain(near, itertools.islice(far, FAR_INPUTS)):
            with ignoring_refusals():
                assessment = goal.assess(expected, predict(probe, space))
                if assessment.moved or assessment.failed:
                    return True
    return False


@contextlib.contextmanager
def ignoring_refusals() -> Iterator[None]:
    """A model may well fail on an input that is far from its data, and that shows nothing."""
    try:
        yield
    except IncompleteError:
        raise
    except Exception:
        return


def far_rows(row: Array, space: Space) -> Iterator[Array]:
    """Valid inputs with nothing of `row` in them: the ends of the range, then patterns of those."""
    if space.columns:
        space = Size("l0", "1").around(row, space).space
    point, rng = space.to_point(row), np.random.default_rng(0)
    yield space.to_row(np.full_like(point, space.high))
    yield space.to_row(np.full_like(point, space.low))
    yield space.to_row(space.low + space.high - point)
    yield space.to_row(np.full_like(point, (space.low + space.high) / 2))
    for share in itertools.cycle(SMOOTHNESS) if point.size else ():
        field = patterns.low_frequencies(point.shape, share, rng)
        yield space.to_row(np.where(field > 0, space.high, space.low).astype(point.dtype))
