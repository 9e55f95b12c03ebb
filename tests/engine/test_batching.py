import numpy as np
import pytest
from helpers import Recorder, constant, images, linear, linear_labels, results

import pinprick
from pinprick.engine.queue import default_lag


def test_batches_are_full_while_enough_inputs_are_alive():
    recorder = Recorder(constant)
    run = pinprick.run(recorder, images(128), attack="noise", budget=5, batch_size=64)
    assert [len(batch) for batch in recorder.batches] == [1] + [64] * 12 + [1] * run.summary[
        "queries_by_purpose"
    ]["control"]


def test_a_model_that_takes_one_row_works():
    def fussy(batch):
        (row,) = batch
        return linear(row[None])

    recorder = Recorder(fussy)
    run = pinprick.run(recorder, images(), attack="noise")
    assert results(run) == results(pinprick.run(linear, images(), attack="noise"))
    assert run.queries == len(recorder.rows)
    assert run.summary["queries_by_purpose"]["retries"] < 30


@pytest.mark.parametrize(
    "fault", [lambda scores: 1 / 0, lambda scores: scores[:-1]], ids=["raises", "short"]
)
def test_one_bad_row_is_one_error(fault):
    data = images()
    data[3] = 0

    def model(batch):
        return fault(linear(batch)) if (batch.mean(axis=(1, 2, 3)) < 20).any() else linear(batch)

    recorder = Recorder(model)
    run = pinprick.run(recorder, data)
    assert [s.status == "error" for s in run.samples] == [n == 3 for n in range(6)]
    assert (run.summary["errors"], run.summary["correct"], run.summary["complete"]) == (1, 5, False)
    assert run.queries == len(recorder.rows)


@pytest.mark.parametrize("cap", [1, 7, 50])
def test_max_queries_is_a_hard_cap_and_the_run_resumes(cap):
    recorder = Recorder()
    with pytest.raises(pinprick.IncompleteError, match="--max-queries"):
        pinprick.run(recorder, images(), out="run", max_queries=cap, eps="2/255")
    assert pinprick.Run("run").queries == len(recorder.rows) <= cap
    assert results(pinprick.run(recorder, images(), out="run", eps="2/255")) == results(
        pinprick.run(linear, images(), eps="2/255")
    )


@pytest.mark.parametrize("lag", [0, 3, None])
def test_an_input_sees_exactly_what_those_before_its_lag_taught(lag):
    seen = []

    def teacher(target):
        seen.append(len(target.dictionary.overall))
        for step in range(int(target.id) % 5 + 1):  # So that inputs finish out of order.
            yield pinprick.Candidate(target.x + step + 1, (target.id,))

    pinprick.run(constant, images(30), attack=teacher, lag=lag, batch_size=4)
    assert sorted(seen) == [max(0, i - (default_lag(i) if lag is None else lag)) for i in range(30)]


def test_accuracy_near_chance_stops_the_run_early(tmp_path):
    data, recorder = images(500), Recorder()
    labels = np.random.default_rng(0).integers(3, size=500)
    with pytest.raises(
        pinprick.InputError, match=r"near chance.*normalisation.*channel order.*off by one"
    ):
        pinprick.run(recorder, data, labels, budget=1, out="run")
    assert len(recorder.rows) < 700
    assert pinprick.Run("run").queries == len(recorder.rows)
    assert (
        pinprick.run(linear, data[:50], labels[:50], budget=1, ignore_labels=True).summary[
            "correct"
        ]
        == 50
    )


def test_one_hard_class_at_the_top_of_the_data_does_not_stop_it():
    data = images(120)
    labels = linear_labels(data)
    labels[:30] = (labels[:30] + 1) % 3
    assert pinprick.run(linear, data, labels, budget=1).summary["clean_accuracy"] == 0.75
