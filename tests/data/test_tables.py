"""Tables of features. Every row that the model is sent is a record that could exist."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import Recorder, results

import pinprick

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "age": RNG.integers(18, 80, 40),
        "income": RNG.uniform(10_000, 90_000, 40).round(2),
        "owner": RNG.random(40) < 0.5,
        "city": (city := np.arange(40) % 2),
        "country": 1 - city,
    }
)
VALUES = FRAME.to_numpy(float)


def approves(batch):
    return batch[:, :3] @ [500, 1, 9000] > 78_000


def test_bare_rows_of_different_scales_keep_to_their_columns():
    recorder = Recorder(lambda batch: batch[:, 1] > 20_400)
    run = pinprick.run(recorder, [[30, 20000, 0], [60, 90000, 1]], eps=500)
    sent = np.array(recorder.rows)
    assert (sent.min(axis=0).tolist(), sent.max(axis=0).tolist()) == (
        [30, 20000, 0],
        [60, 90000, 1],
    )
    assert [s.status for s in run.samples] == ["fooled", "survived"]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("attack", ["auto", "noise", "geoda"])
@pytest.mark.parametrize(("norm", "eps"), [("linf", "10%"), ("l2", "15%"), ("l0", 1)])
def test_bounds_steps_sizes_and_fixed_columns_hold(norm, eps, attack, dtype):
    columns = {"age": {"low": 16, "high": 99, "step": 2, "eps": 5}, "owner": {"eps": 0}}
    recorder, frame = Recorder(approves), FRAME.astype(dtype)
    options = {"attack": attack, "norm": norm, "eps": eps, "budget": 25, "limit": 16}
    run = pinprick.run(recorder, frame, columns=columns, **options)
    sent, values = np.array(recorder.rows), frame.to_numpy()
    assert 16 <= sent[:, 0].min() <= sent[:, 0].max() <= 99
    assert values[:, 1].min() <= sent[:, 1].min() <= sent[:, 1].max() <= values[:, 1].max()
    assert (sent[:, 3] + sent[:, 4] == 1).all()
    changes = np.array([run.example(s) - values[int(s.id)] for s in run.samples if s.example])
    assert set(changes[:, 0]) <= {-4, -2, 0, 2, 4}
    assert not changes[:, 2:].any()
    assert norm == "l0" or np.abs(changes[:, 1]).max() <= float(eps[:-1]) / 100 * np.ptp(
        values[:, 1]
    )
    assert pinprick.verify(run, approves).all_confirmed


def test_every_record_that_can_be_fooled_is():
    low, high = VALUES.min(axis=0), VALUES.max(axis=0)
    reach = np.array([np.floor((high - low)[0] / 20), (high - low)[1] / 20, 0, 0, 0])
    corners = [approves((VALUES + sign * reach).clip(low, high)) for sign in (1, -1)]
    run = pinprick.run(approves, FRAME, budget=14)
    assert [s.status == "fooled" for s in run.samples] == (corners[0] != corners[1]).tolist()
    assert "age by 3 within" in run.summary["reading"]
    assert "keep owner, city, country" in run.summary["reading"]
    assert "<th>income</th>" in run.html


@pytest.mark.parametrize(
    "options",
    [{"index": False}, {}, {"sep": ";", "decimal": ","}, {"sep": "\t", "encoding": "utf-16"}],
)
def test_a_csv_gives_the_data_frames_results(options):
    labelled = FRAME.assign(label=approves(VALUES).astype(int))
    labelled.to_csv("table.csv", **options)
    Path("columns.csv").write_text("Column,Min,Max,Step,eps,Note\nage,,,,9,ok\nincome,0,,100,\n")
    columns = {"age": {"eps": 9}, "income": {"low": 0, "step": 100}}
    run = pinprick.run(approves, "table.csv", columns="columns.csv", budget=8)
    assert results(run) == results(pinprick.run(approves, labelled, columns=columns, budget=8))
    assert run.summary["clean_accuracy"] == 1 > run.fooling_rate > 0


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("a,b\n1,2\n3,\n", None, "line 3: b is ''"),
        ("a,b\n1,red\n3,blue\n", None, "line 2: b is 'red'"),
        ('a,b\n1,"1,234"\n3,"5,678"\n', None, "line 2: b is '1,234'"),
        ("1,2\n3,4\n", None, "needs a heading"),
        ("a,b\n1,2\n3,4\n", {"c": {"eps": 1}}, "names c"),
        ("a,b\n1,2\n3,4\n", {"a": {"high": 2}}, "outside its bounds"),
    ],
)
def test_what_is_unclear_is_named(content, columns, message):
    Path("table.csv").write_text(content)
    with pytest.raises(pinprick.InputError, match=message):
        pinprick.run(approves, "table.csv", columns=columns)
