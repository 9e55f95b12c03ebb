"""Large pictures, searched in blocks."""

import numpy as np
import pytest
from helpers import Recorder, distance, images, linear

import pinprick
from pinprick.core.blocks import BlockSize
from pinprick.core.space import space_of

# Its sides are no multiples of a block's, and it reaches black and white, so changes are clipped.
PICTURE = np.random.default_rng(0).integers(0, 256, (50, 67, 3), dtype=np.uint8)


@pytest.fixture(autouse=True)
def small_pictures_count_as_large(monkeypatch):
    monkeypatch.setattr("pinprick.core.blocks.MOST_PIXELS_SEARCHED", 1000)
    monkeypatch.setattr("pinprick.core.blocks.USUAL_SIDE", 4)


@pytest.mark.parametrize(("norm", "eps"), [("linf", 30 / 255), ("l2", 4.0)])
def test_the_distance_in_blocks_is_the_pictures_own(norm, eps):
    ball = BlockSize(norm, str(eps), side_seen=6).around(PICTURE, space_of(PICTURE))
    assert ball.centre.shape == (13, 17, 3)
    assert np.array_equal(ball.space.to_row(ball.centre), PICTURE)
    direction = np.random.default_rng(1).standard_normal(ball.centre.shape, np.float32)
    for scale in (0.3, 1, 5):
        point = ball.fill(direction, scale)
        row, change = ball.space.to_row(point), point - ball.centre
        enlarged = change.repeat(4, axis=0).repeat(4, axis=1)[:50, :67]
        assert np.array_equal(row, (PICTURE + enlarged).clip(0, 255))
        measured = ball.reported(ball.distance(ball.space.to_point(row)))
        assert measured == pytest.approx(distance(norm, row, PICTURE), rel=1e-5)
        assert (measured <= eps + 1e-9) == (scale <= 1)


@pytest.mark.parametrize(("norm", "eps"), [("linf", 20 / 255), ("l2", 6.0)])
def test_a_picture_that_is_shrunk_is_changed_in_blocks(norm, eps):
    data, options = images(3, (48, 64, 3)), {"through": "resize:12", "norm": norm, "eps": eps}
    run = pinprick.run(Recorder(), data, **options)
    assert run.fooling_rate == 1
    for sample in run.samples:
        example, original = run.example(sample), data[int(sample.id)]
        assert sample.distance == pytest.approx(distance(norm, example, original), rel=1e-5)
        assert sample.distance <= eps + 1e-9
        signs = np.sign(example.astype(int) - original).reshape(24, 2, 32, 2, 3)
        assert not np.ptp(signs, axis=(1, 3)).any()
    assert pinprick.verify(run, linear).all_confirmed
