"""Stages between the example and the model."""

import io

import numpy as np
import pytest
from helpers import Recorder, images, linear, write_images, write_onnx
from PIL import Image

import pinprick


def after_jpeg(picture):
    Image.fromarray(picture).save(buffer := io.BytesIO(), "JPEG", quality=60)
    return np.asarray(Image.open(buffer))


def test_the_example_is_in_the_ball_and_fools_the_model_after_the_stages():
    data, recorder = images(), Recorder()
    run = pinprick.run(recorder, data, through="jpeg:60", eps="30/255")
    sent = {row.tobytes() for row in recorder.rows}
    assert run.fooling_rate == 1
    for sample in run.samples:
        pair = np.stack([run.example(sample), data[int(sample.id)]])
        assert np.ptp(pair.astype(int), axis=0).max() == 30
        assert after_jpeg(pair[0]).tobytes() in sent
        assert len(set(linear(np.stack(list(map(after_jpeg, pair)))).argmax(axis=1))) == 2
    assert pinprick.verify(run, linear).all_confirmed


def test_the_ball_is_around_the_picture_at_its_own_size():
    write_onnx("model.onnx")
    folder = write_images("large", images(shape=(48, 64, 3)))
    run = pinprick.run("model.onnx", folder, through=["resize:24", "blur:0.5"], eps="20/255")
    assert {run.example(s).shape for s in run.samples if s.example} == {(48, 64, 3)}
    assert pinprick.verify(run).all_confirmed


@pytest.mark.parametrize("stage", ["jpeg", "jpeg:0", "jpeg:7.5", "median:4", "sharpen:2"])
def test_a_stage_that_cannot_be_read_is_refused(stage):
    with pytest.raises(pinprick.InputError, match="--through"):
        pinprick.run(linear, images(), through=stage)


def test_stages_need_pictures():
    with pytest.raises(pinprick.InputError, match="needs pictures"):
        pinprick.run(linear, images() / 255, through="blur:1", eps=0.1)
