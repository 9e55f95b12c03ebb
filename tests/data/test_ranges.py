"""The range of the data, and the size of a change within it, are never guessed in silence."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from helpers import Recorder, images, linear, results

import pinprick


@pytest.mark.parametrize("eps", ["8/255", 8 / 255])
def test_a_share_of_the_range_is_not_taken_for_levels(eps):
    with pytest.raises(pinprick.InputError, match="give --eps 8;"):
        pinprick.run(linear, images().astype(np.float32), eps=eps)


def test_a_guessed_limit_hides_no_failure():
    readings = np.linspace(0.705, 0.995, 20)[:, None].repeat(3, axis=1)
    guessed, stated, bounded = (
        pinprick.run(lambda batch: batch[:, 0] > 1.05, readings, eps=0.2, range=limits)
        for limits in (None, (0, 5), (0, 1))
    )
    assert [run.summary["fooled"] for run in (guessed, stated, bounded)] == [10, 10, 0]
    assert "seem to run from 0 to 1, but may pass that" in guessed.summary["reading"]
    assert "run from 0 to 5" in stated.summary["reading"]


def test_twelve_bits_in_a_sixteen_bit_file_are_asked_about():
    Path("deep").mkdir()
    Path("bytes").mkdir()
    for number, picture in enumerate(images()):
        deep = np.rint(picture * (4095 / 255)).astype(np.uint16)
        Path(f"deep/{number}.png").write_bytes(imagecodecs.png_encode(deep))
        Path(f"bytes/{number}.png").write_bytes(imagecodecs.png_encode(picture))
    with pytest.raises(pinprick.InputError, match="--bits 12"):
        pinprick.run(linear, "deep")
    assert results(pinprick.run(linear, "deep", bits=12)) == results(pinprick.run(linear, "bytes"))
    recorder = Recorder(lambda batch: linear(batch // 16))
    run = pinprick.run(recorder, "deep", bits=12, input_type="uint16")
    assert np.max(recorder.rows) <= 4095
    assert {s.distance for s in run.samples if s.example} == {128 / 4095}


def test_the_default_l2_size_does_not_depend_on_the_seed():
    data = [images(1, (side, side, 3))[0] for side in (16, 32, 64) * 4]
    runs = (pinprick.run(linear, data, norm="l2", budget=0, seed=s, limit=1) for s in range(6))
    assert len({run.summary["eps"] for run in runs}) == 1
