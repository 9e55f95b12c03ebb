"""What `auto` does with a segmenter's maps."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import Recorder, constant

import pinprick
from pinprick.attacks import patterns
from pinprick.attacks.auto.gauge import MapGauge
from pinprick.attacks.auto.tiles import tiles

GREY = np.full((1, 64, 64, 3), 128, np.uint8)
SPECKLED = (GREY + np.random.default_rng(0).integers(-3, 4, GREY.shape)).astype(np.uint8)
SQUARE = np.pad(np.ones((12, 12), bool), 26)


def sees_a_square(batch):
    return np.broadcast_to(SQUARE, batch.shape[:3])


def tries(model, data, **options):
    """The changes that a run made to its one input."""
    recorder = Recorder(model)
    control = (
        pinprick.run(recorder, data, **options).summary["queries_by_purpose"].get("control", 0)
    )
    changes = [row.astype(float) - data[0] for row in recorder.rows[: len(recorder.rows) - control]]
    return [change for change in changes if change.any()]


def likeness_to_a_car(change):
    """The best cosine between a corner of `change` and any car tile, at any offset."""
    corner = patterns.normalised(change[:32, :32])
    cars = [tile for name, tile in tiles().items() if "-car-" in name]
    spectra = np.fft.rfftn([corner, *cars, *(car[:, ::-1] for car in cars)], axes=(1, 2))
    products = np.fft.irfftn(spectra[0] * spectra[1:].conj(), axes=(1, 2)).sum(axis=3)
    return products.max() / corner.size


def gauge_of(labels):
    return MapGauge(SimpleNamespace(x=labels[..., None], clean=SimpleNamespace(labels=labels)))


def test_the_patchwork_beats_any_single_pattern():
    def segmenter(batch):
        """The left half minds vertical stripes, and the right half horizontal ones."""
        grey = batch.mean(axis=3)
        across, down = (np.abs(np.gradient(grey, axis=axis)) for axis in (2, 1))
        lead = np.where(np.arange(96) < 48, across - down, down - across)
        return (
            torch.nn.functional.avg_pool2d(torch.tensor(lead)[:, None], 7, 1, 3)[:, 0].numpy() < 3.5
        )

    data = np.full((8, 96, 96, 3), 128, np.uint8)
    whole, patchwork = (
        pinprick.run(segmenter, data, budget=150, param={"refine": refine})
        for refine in (False, True)
    )
    assert patchwork.summary["mean_score"] < 0.4 < 0.6 < whole.summary["mean_score"]


def test_the_best_layout_is_tried_again_a_few_pixels_along():
    data = GREY[:, :40, :40]  # Its map never changes, so the first try stays the best.
    first, *later = tries(lambda batch: batch[..., 0] > 0, data, task="segmentation", budget=60)
    moved = {np.roll(first, (i - 8, j - 8), (0, 1)).tobytes() for i, j in np.ndindex(17, 17)}
    slides = [row.tobytes() in moved for row in later]
    assert not any(slides[:5])
    assert 10 < sum(slides) < 30


def test_only_segmenters_are_shown_the_street_tiles():
    def cars(model, **options):
        return sum(likeness_to_a_car(c) > 0.8 for c in tries(model, GREY, budget=12, **options))

    assert cars(sees_a_square) >= 2
    assert cars(sees_a_square, param={"tiles": False}) == 0
    assert cars(constant) == 0
    assert cars(lambda batch: batch / 255, task="signal") == 0


def test_a_picture_cancels_the_detail_beneath_it_and_a_texture_fills_the_ball():
    detail = patterns.normalised(patterns.high_pass(SPECKLED[0].astype(np.float32)))
    changes = tries(sees_a_square, SPECKLED, budget=40, eps="4/255")[:6]
    pictures = [change for change in changes if likeness_to_a_car(change) > 0.8]
    textures = [change for change in changes if (np.abs(change) == 4).all()]
    assert pictures
    assert textures
    assert all(np.mean(change * detail) < -0.2 for change in pictures)
    assert all(abs(np.mean(change * detail)) < 0.15 for change in textures)


def test_new_patterns_are_laid_over_one_class_of_the_best_layout():
    first, *later = tries(sees_a_square, GREY, budget=60)
    reach = np.pad(np.ones((22, 22), bool), 21)
    changed = [(change != first).any(axis=2) for change in later]
    assert sum(where[SQUARE].any() and not where[~reach].any() for where in changed) > 10


def test_false_pixels_count_for_less_as_the_overlap_falls():
    gauge, grown, shrunk = gauge_of(SQUARE), SQUARE.copy(), SQUARE.copy()
    grown[26:38, 22:26], shrunk[26:38, 26] = True, False
    gain, loss = (gauge.damage(SimpleNamespace(labels=labels)) for labels in (grown, shrunk))
    assert gauge.leads(gain, loss, loss=1.0)[32, 26]
    assert gauge.leads(loss, gain, loss=0.1)[32, 26]


@pytest.mark.parametrize("labels", [SQUARE, np.zeros_like(SQUARE), 7 * SQUARE.astype(np.int32)])
def test_the_cells_around_a_class_hold_all_of_it(labels):
    rng = np.random.default_rng(0)
    drawn = [gauge_of(labels).some_class(rng) for _ in range(40)]
    assert {label for label, _ in drawn} == set(np.unique(labels).tolist())
    assert all(cells[labels == label].all() for label, cells in drawn)


def test_stripes_that_a_stride_of_two_turns_into_a_flat_colour_are_found():
    def strided(batch):
        rows = batch.mean(axis=(2, 3))
        shift = np.abs(rows[:, ::2].mean(axis=1) - rows[:, 1::2].mean(axis=1))
        return np.broadcast_to(shift[:, None, None] < 15, batch.shape[:3]).astype(int)

    grey = np.full((12, 64, 64, 3), 128, np.uint8)
    assert pinprick.run(strided, grey, task="segmentation", budget=100).fooling_rate > 0.5
