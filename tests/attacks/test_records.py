"""`auto` on tables, against models whose failures are known exactly."""

import numpy as np
import pandas as pd
import pytest
from helpers import results

import pinprick

RNG = np.random.default_rng(0)
UNITS = 10.0 ** RNG.integers(-3, 4, 30)
TABLE = pd.DataFrame(RNG.uniform(-1, 1, (300, 30)) * UNITS).add_prefix("c")
WEIGHTS = RNG.choice([-1, 1], 30) / UNITS


def margin(batch):
    return batch @ WEIGHTS


def scores(batch):
    return np.column_stack([-margin(batch), margin(batch)])


def can_be_fooled(run, table):
    """Each column goes 5% of its range toward the boundary, or as far as its bounds allow."""
    rows = table.to_numpy()[[int(sample.id) for sample in run.samples]]
    step = 0.05 * np.ptp(table.to_numpy(), axis=0) * np.sign(WEIGHTS)
    moved = (rows - np.sign(margin(rows))[:, None] * step).clip(table.min(), table.max())
    return np.sum(np.sign(margin(moved)) != np.sign(margin(rows)))


@pytest.mark.parametrize("labelled", [True, False])
def test_the_sketch_finds_most_failures_at_once(labelled):
    data = TABLE.assign(label=(margin(TABLE.to_numpy()) > 0) * 1) if labelled else TABLE
    run = pinprick.run(scores, data, budget=2)
    assert run.summary["fooled"] > 0.9 * can_be_fooled(run, TABLE)
    assert pinprick.run(scores, data, attack="noise", budget=2).summary["fooled"] < 50
    assert "donor" not in run.summary["queries_by_purpose"]


@pytest.mark.parametrize(("sees", "share"), [("labels", 0.7), ("scores", 0.9)])
def test_the_slope_is_learned_where_no_sketch_can_be_fitted(sees, share):
    one_class = TABLE[margin(TABLE.to_numpy()) > 0].reset_index(drop=True)
    run = pinprick.run(scores, one_class, sees=sees, limit=60)
    assert run.summary["fooled"] > share * can_be_fooled(run, one_class)


@pytest.mark.parametrize("sees", ["labels", "scores"])
def test_a_failure_inside_the_ball_is_not_stepped_over(sees):
    def model(batch):
        in_band = (np.abs(batch[:, 0] % 10 - 5) < 4) * 1.0
        return np.column_stack([1 - in_band, in_band])

    table = pd.DataFrame({"a": np.arange(0, 101, 10), "b": np.arange(11) / 7})
    assert pinprick.run(model, table, eps="10%", sees=sees, budget=500).fooling_rate == 1


def test_a_row_with_a_missing_value_spoils_no_other():
    table = TABLE.copy()
    table.iloc[0, 0] = np.nan
    run = pinprick.run(lambda batch: scores(np.nan_to_num(batch)), table, budget=2)
    assert run.summary["errors"] <= 1
    assert run.summary["fooled"] > 0.9 * can_be_fooled(run, TABLE)


def test_results_are_the_same_at_any_batch_size_and_on_workers():
    def model(batch):  # Workers could not import a function of this module's.
        return np.vecdot(batch, WEIGHTS) > 0

    options = {"limit": 20, "budget": 30}
    alone = pinprick.run(model, TABLE, batch_size=1, **options)
    assert results(pinprick.run(model, TABLE, workers=2, **options)) == results(alone)
