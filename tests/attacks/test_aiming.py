"""Pushing toward a class without torch: the sketch, the learned slope, and donors."""

import numpy as np
import pytest
from helpers import Recorder, results
from scipy import ndimage

import pinprick
from pinprick.attacks.auto import slope

RNG = np.random.default_rng(0)


def shapes(width):
    """Four smooth patterns, each at right angles to the others."""
    blurred = ndimage.gaussian_filter(RNG.normal(size=(4, 32, 32, 3)), (0, width, width, 0))
    axes = np.linalg.qr(blurred.reshape(4, -1).T)[0].T.reshape(blurred.shape)
    return axes * np.sqrt(axes[0].size)


SHAPES, FINE = shapes(6), shapes(1.5)
LABELS = np.arange(80) % 4
DATA = np.rint(128 + 6 * SHAPES[LABELS] + RNG.normal(0, 12, (80, 32, 32, 3))).astype(np.uint8)


def matches(batch):
    """How much of each class's own shape a picture holds."""
    return np.rint(np.einsum("nijk,cijk->nc", batch - 128.0, SHAPES))


@pytest.mark.parametrize("labels", [LABELS, None])
def test_the_sketch_finds_a_way_that_no_pattern_does(labels):
    recorder = Recorder(matches)
    fitted = pinprick.run(recorder, DATA, labels, budget=5)
    too_few = pinprick.run(matches, DATA[:12], LABELS[:12], budget=5)
    assert fitted.fooling_rate > 0.8
    assert too_few.fooling_rate < 0.2
    assert fitted.summary["queries_by_purpose"]["clean"] == len(DATA)
    assert fitted.queries == len(recorder.rows)


def test_a_short_signal_is_sketched_too():
    shapes = np.random.default_rng(1).choice([-1, 1], (4, 200))
    signals = 0.5 + 0.01 * shapes[LABELS] + np.random.default_rng(2).normal(0, 0.02, (80, 200))
    run = pinprick.run(lambda batch: (batch - 0.5) @ shapes.T, signals, eps=0.02, budget=5)
    assert run.fooling_rate > 0.8
    assert run.summary["best_entries"][0]["source"].startswith("sketch")


def test_signals_of_different_lengths_do_not_spoil_the_sketch():
    signals = [np.full(100 + number // 12, 0.49 + 0.02 * (number % 2)) for number in range(16)]
    run = pinprick.run(lambda batch: batch.mean(axis=1) > 0.5, signals, eps=0.05)
    assert (run.summary["errors"], run.fooling_rate) == (0, 1)


def test_the_default_pays_for_no_donor_that_is_not_tested():
    run = pinprick.run(matches, DATA, limit=3, budget=2)
    assert "donor" not in run.summary["queries_by_purpose"]


def test_donors_keep_their_classes_across_an_interruption():
    recorder, options = Recorder(matches), {"budget": 5, "out": "run"}
    with pytest.raises(pinprick.IncompleteError):
        pinprick.run(recorder, DATA, max_queries=50, **options)
    resumed = pinprick.run(recorder, DATA, **options)
    assert results(resumed) == results(pinprick.run(matches, DATA, budget=5))
    assert resumed.summary["queries_by_purpose"]["clean"] == len(DATA)


@pytest.mark.parametrize("sees", ["labels", "scores"])
def test_the_slope_is_learned_from_a_poor_start(sees):
    """Each input needs half as much again as the first direction gives."""
    truth = FINE[0] + 1.5 * FINE[1] + FINE[2] * np.sign(FINE[3])
    given = (8 * np.sign(FINE[0]) * truth).sum()

    def model(batch):
        progress = np.einsum("nijk,ijk->n", batch - 128.0, truth) / (1.5 * given)
        return 10 * np.stack([np.ones(len(batch)), progress], axis=1)

    def search(target):
        start, known = FINE[0].astype(np.float32), list(FINE[[0, 3]].astype(np.float32))
        if sees == "labels":
            yield from slope.follow_labels(target, start, 1.5, known)
        else:
            loss = (yield target.ball.fill(start)).loss
            yield from slope.follow_scores(target, start, loss, known)

    grey = np.full((3, 32, 32, 3), 128, np.uint8)
    run = pinprick.run(model, grey, attack=search, sees=sees, budget=400, task="classification")
    assert run.fooling_rate == 1
    assert min(sample.queries for sample in run.samples) > 5


@pytest.mark.parametrize(
    ("attack", "norm", "eps"),
    [("cgba", "l2", 2.2), ("surfree", "l2", 2.6), ("sparse-evo", "l0", "99%")],
)
def test_a_chosen_class_is_reached_from_its_donors(attack, norm, eps):
    def only_near_its_shape(batch):
        """Noise never gives class 3, so an attack can find it only from a donor."""
        scores = matches(batch)
        scores[:, 3] -= 1e9 * (np.abs(batch - 128.0).mean(axis=(1, 2, 3)) > 25)
        return scores

    options = {"attack": attack, "norm": norm, "eps": eps, "budget": 300}
    run = pinprick.run(
        only_near_its_shape, DATA, LABELS, target=3, only_class=0, limit=3, **options
    )
    assert [(s.status, s.answer) for s in run.samples] == [("fooled", 3)] * 3


def test_lsdat_borrows_from_the_chosen_class():
    def changed_is_three(batch):
        return [
            next((c for c, x in zip(LABELS, DATA, strict=True) if (x == row).all()), 3)
            for row in batch
        ]

    run = pinprick.run(changed_is_three, DATA, LABELS, attack="lsdat", target=3, limit=12)
    donors = {int(entry["source"].split()[0]) for entry in run.summary["best_entries"]}
    assert set(LABELS[list(donors)]) == {3}


def test_donors_that_could_not_be_used_are_refused():
    with pytest.raises(pinprick.InputError, match="--donors has no effect"):
        pinprick.run(matches, DATA, attack="cgba", norm="l2", donors=DATA)
