"""A gate that stops once its answer is plain."""

from pathlib import Path

import numpy as np
import pytest

import pinprick
from pinprick.api.early import RISK, is_plain
from pinprick.cli import main


def wrong_stops(rate, limit, runs=400, inputs=600):
    """The share of simulated runs that stop on the wrong side of the limit."""
    wrong = 0
    for outcomes in np.random.default_rng(0).random((runs, inputs)) < rate:
        totals = enumerate(np.cumsum(outcomes).tolist(), 1)
        stop = next((fooled / n for n, fooled in totals if is_plain(fooled, 0, n, limit)), None)
        wrong += stop is not None and (stop > limit) != (rate > limit)
    return wrong / runs


@pytest.mark.parametrize("rate", [0.299, 0.301])
def test_it_seldom_stops_on_the_wrong_side_even_at_the_limit(rate):
    assert wrong_stops(rate, 0.3) <= RISK


@pytest.mark.parametrize(("fragile_share", "status", "most"), [(0.9, 1, 30), (0.05, 0, 250)])
def test_a_plain_answer_ends_the_run(fragile_share, status, most):
    Path("m.py").write_text("def model(batch): return (batch[:, 0, 0, 0] != 100).astype(int)")
    data = np.zeros((1000, 2, 2, 1), np.uint8)
    data[np.random.default_rng(0).random(1000) < fragile_share] = 100
    np.save("data.npy", data)
    line = "run m.py:model data.npy --attack noise --budget 1 --batch-size 4 --fail-above 30%"
    assert main([*line.split(), "--stop-early", "--out", "run"]) == status
    run = pinprick.Run("run")
    assert run.summary["complete"]
    assert run.summary["inputs"] == run.summary["settings"]["limit"] <= most
    same = pinprick.run("m.py:model", data, attack="noise", budget=1, limit=len(run.samples))
    assert [(s.id, s.status) for s in same.samples] == [(s.id, s.status) for s in run.samples]


def test_it_needs_a_limit():
    assert main(["run", "m.py:model", "data.npy", "--stop-early"]) == 2
