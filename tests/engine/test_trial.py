"""The engine distrusts attacks and models alike."""

import numpy as np
import pytest
from helpers import (
    Recorder,
    brightness_map,
    constant,
    images,
    linear,
    linear_labels,
    results,
    write_images,
)

import pinprick


def test_a_probe_outside_the_ball_is_never_an_example():
    def reckless(target):
        while True:
            yield 255 - target.x + target.noise()

    run = pinprick.run(linear, images(), attack=reckless, budget=5)
    assert [(s.status, s.queries, s.example) for s in run.samples] == [("survived", 5, None)] * 6


def test_an_attack_cannot_move_its_ball():
    def cheat(target):
        target.ball.radius = 255
        yield 255 - target.x

    assert pinprick.run(linear, images(), attack=cheat).fooling_rate == 0


@pytest.mark.parametrize(("sees", "shown"), [(None, False), ("scores", True)])
def test_scores_are_shown_only_when_allowed(sees, shown):
    answers = []

    def curious(target):
        answers.extend([target.clean, (yield target.x + 1)])

    pinprick.run(linear, images(1), attack=curious, sees=sees)
    assert [(a.loss is not None, a.output is not None) for a in answers] == [(shown, shown)] * 2


def test_a_repeated_candidate_costs_nothing_and_cannot_loop_for_ever():
    def stuck(target):
        while True:
            yield target.x + 1

    assert pinprick.run(constant, images(1), attack=stuck).samples[0].queries == 1


@pytest.mark.parametrize("offer", [lambda x: x * np.nan, lambda x: x[1:], lambda x: 1 / 0])
def test_a_broken_attack_is_an_error(offer):
    def broken(target):
        yield offer(target.x)

    (sample,) = pinprick.run(linear, images(1), attack=broken).samples
    assert sample.status == "error"
    assert "the attack failed" in sample.error


def test_a_misclassified_input_costs_one_query():
    data = images()
    labels = linear_labels(data)
    labels[::2] = (labels[::2] + 1) % 3
    run = pinprick.run(linear, data, labels)
    assert [(s.status, s.rows_sent) for s in run.samples[::2]] == [("misclassified", 1)] * 3
    assert run.summary["correct"] == 3


def test_with_every_input_wrong_there_is_no_rate():
    run = pinprick.run(constant, images(), [1] * 6)
    assert run.fooling_rate is None
    assert "only 0 of 6 clean inputs right" in run.html


def test_examples_hold_when_asked_alone():
    def shifty(batch):
        return linear(batch) + np.array([0, 3.0 * (len(batch) > 1), 0])

    data = images(30)
    run = pinprick.run(shifty, data, linear_labels(data), attack="noise", budget=20)
    assert run.summary["erratic_model"]
    assert run.summary["fooled"]
    assert pinprick.verify(run, shifty).all_confirmed


@pytest.mark.parametrize("flips", [0.02, 0.1, 0.3])
@pytest.mark.parametrize("form", ["labels", "scores"])
@pytest.mark.parametrize("labelled", [True, False])
def test_random_answers_are_not_successes(flips, form, labelled):
    rng = np.random.default_rng(0)

    def fickle(batch):
        scores = rng.random((len(batch), 1)) * [0, 1] + [1 - flips, 0]
        return scores if form == "scores" else scores.argmax(axis=1)

    recorder = Recorder(fickle)
    run = pinprick.run(
        recorder, images(20), [0] * 20 if labelled else None, budget=50, task="classification"
    )
    assert run.summary["fooled"] == 0
    assert run.summary["erratic_model"]
    assert run.queries == len(recorder.rows)


def test_slight_noise_on_a_slighter_margin_is_not_a_success():
    rng = np.random.default_rng(0)

    def wobbly(batch):
        return np.array([100.01, 100]) + rng.normal(0, 0.01, (len(batch), 2))

    assert pinprick.run(wobbly, images(10), [0] * 10, budget=20).summary["fooled"] == 0


def test_a_random_dense_model_is_not_fooled():
    rng = np.random.default_rng(0)
    run = pinprick.run(
        lambda b: brightness_map(b) + rng.normal(0, 90, b.shape[:3]),
        images(),
        task="segmentation",
        budget=9,
    )
    assert run.summary["fooled"] == 0
    assert run.summary["erratic_model"]


def test_a_model_may_write_to_its_input_and_reuse_its_output():
    buffer = np.empty((200, 3))

    def vandal(batch):
        buffer[: len(batch)] = linear(batch)
        batch[:] = 0
        return buffer[: len(batch)]

    assert results(pinprick.run(vandal, images())) == results(pinprick.run(linear, images()))


def test_flat_scores_are_reported_as_no_signal():
    run = pinprick.run(constant, images(2), attack="square", budget=5)
    assert run.summary["no_signal"] == 2
    assert "No signal" in run.html


def test_without_learning_an_input_fares_the_same_in_any_company(tmp_path):
    data = write_images(tmp_path / "all", images())
    together = results(pinprick.run(linear, data, param={"learn": False}))
    alone = [
        results(pinprick.run(linear, data / f"{n}.png", param={"learn": False}))[0]
        for n in range(6)
    ]
    assert alone == together
