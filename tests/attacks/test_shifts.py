"""Models that go by overall level, colour or slope, which no texture moves."""

import numpy as np
import pytest

import pinprick

PICTURES = np.random.default_rng(0).integers(120, 137, (8, 70, 80, 3), dtype=np.uint8)
CASTS = np.repeat([[20, 0, -20], [-20, 0, 20]], 40, axis=0)
QUARTERED = (PICTURES + CASTS + np.repeat([70, -70], 35)[:, None, None]).astype(np.uint8)
SIGNALS = np.random.default_rng(0).normal(0.5, 0.001, (8, 6000))
MEASURES = {
    "brighter": (PICTURES, "8/255", lambda x: (x.mean((1, 2, 3)) - 128) / 8),
    "bluer": (PICTURES, "8/255", lambda x: (x[..., 2] - x[..., 0]).mean((1, 2)) / 16),
    "darker above": (PICTURES, "8/255", lambda x: (x[:, 35:] - x[:, :35]).mean((1, 2, 3)) / 16),
    "paler": (QUARTERED, "8/255", lambda x: 2.5 - abs(x[..., 0] - x[..., 2]).mean((1, 2)) / 16),
    "rising": (SIGNALS, 0.01, lambda x: (x[:, 3000:] - x[:, :3000]).mean(1) / 0.02),
}


def fails_at(measure, level):
    """The measure is 0 when clean, and 1 at its highest in the ball."""

    def model(batch):
        margin = level - measure(batch.astype(float))
        return np.column_stack([margin, -margin])

    return model


@pytest.mark.parametrize("sees", ["labels", "scores"])
@pytest.mark.parametrize("name", MEASURES)
def test_they_are_not_called_sound(name, sees):
    data, eps, measure = MEASURES[name]
    run = pinprick.run(fails_at(measure, 0.8), data, eps=eps, sees=sees, param={"scout": False})
    assert run.fooling_rate == 1
    assert min(sample.queries for sample in run.samples) == 1  # Later inputs try the winner first.


def test_a_model_that_patterns_fool_is_soon_spared_them():
    def model(batch):
        is_rough = np.abs(np.diff(batch.astype(int), axis=2)).mean((1, 2, 3)) > 0
        is_shifted.extend(np.ptp(batch, axis=(1, 2, 3)) + batch[:, 0, 0, 0] % 50 == 8)
        return is_rough & (batch.mean((1, 2, 3)) > 125)

    levels, is_shifted = np.uint8([150, 150, 50] * 20), []
    pinprick.run(model, np.broadcast_to(levels[:, None, None, None], (60, 9, 9, 3)), budget=40)
    assert 0 < sum(is_shifted) < 15  # Of the 20 dark pictures, which nothing fools.


def test_an_assessment_finds_the_size_at_which_they_fail():
    model = fails_at(MEASURES["brighter"][2], 0.4)
    sizes = ["2/255", "4/255", "8/255", "16/255"]
    found = pinprick.assess(model, PICTURES[:3], eps=sizes, access="labels")
    rates = [cell["fooling_rate"] for cell in found.results if cell["change"] == "linf"]
    assert rates == [0, 1, 1, 1]
