from pathlib import Path

import nibabel
import numpy as np
import pytest
import soundfile
from helpers import Recorder, images, linear, linear_labels, results

import pinprick


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung").resolve(),)


def test_every_form_of_a_batch_gives_the_same_results():
    x = images()
    y = linear_labels(x)
    np.save("x.npy", np.asfortranarray(x))
    np.savez_compressed("xy.npz", x=x, y=np.eye(3)[y])
    expected = results(pinprick.run(linear, x, y))
    for data, labels in [
        ("x.npy", y),
        ("xy.npz", None),
        (list(x), y.tolist()),
        (x, y[:, None] * 1.0),
    ]:
        assert results(pinprick.run(linear, data, labels)) == expected


def test_nothing_is_ever_unpickled(tmp_path):
    trap = np.array([Trap()], object)
    (tmp_path / "rows").mkdir()
    for name in ("x.npy", "rows/0.npy"):
        np.save(name, trap)
    np.savez("x.npz", x=images(1), y=trap)
    np.savez("dictionary.npz", version=trap)
    for options in [
        {"data": "x.npy"},
        {"data": "x.npz"},
        {"data": "rows"},
        {"data": images(), "dictionary": "dictionary.npz"},
    ]:
        with pytest.raises(pinprick.InputError, match=r"pickled|not a dictionary"):
            pinprick.run(linear, **options)
    assert not Path("sprung").exists()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (images() / 255, {}, "need --eps"),
        (images() / 50 - 2.1, {"eps": 0.1, "range": (0, 1)}, "outside the range 0 to 1"),
        (images()[:0], {}, "no inputs"),
        (images(), {"labels": [1, 2]}, "6 inputs, but"),
        (np.zeros(5), {}, "one input a row"),
        ("missing", {}, "no such file"),
    ],
)
def test_bad_data_is_refused_before_any_query(data, options, message):
    recorder = Recorder()
    with pytest.raises(pinprick.InputError, match=message):
        pinprick.run(recorder, data, **options)
    assert not recorder.rows


def test_equivalent_scales_give_matching_results():
    found = []
    for low, high in [(0, 1), (0, 255), (-1, 1)]:
        span = high - low
        run = pinprick.run(
            lambda batch, low=low, span=span: linear(np.rint((batch - low) / span * 255)),
            images(10) / 255 * span + low, attack="noise", eps=span * 5 / 255, range=(low, high),
        )  # fmt: skip
        found.append([(s.status, s.queries) for s in run.samples])
    assert found[0] == found[1] == found[2]
    assert {status for status, _ in found[0]} == {"fooled", "survived"}


def test_floats_in_a_customary_range_stay_in_it():
    recorder = Recorder(lambda batch: linear(batch * 255))
    pinprick.run(recorder, images() / 215, eps=0.3, attack="noise")
    assert (np.min(recorder.rows), np.max(recorder.rows)) == (0, 1)


@pytest.mark.parametrize(
    ("name", "subtype"),
    [("a.wav", "PCM_16"), ("a.wav", "PCM_U8"), ("a.flac", "PCM_24"), ("a.wav", "FLOAT")],
)
@pytest.mark.parametrize("shape", [(400,), (400, 2)])
def test_audio_is_saved_as_it_was_sent(name, subtype, shape):
    soundfile.write(name, np.random.default_rng(0).uniform(-1, 1, shape), 8000, subtype)
    recorder = Recorder(lambda batch: batch[:, ::2] * 2)
    run = pinprick.run(recorder, name, task="signal", eps=0.02, budget=5)
    example, rate = soundfile.read(run.path / run.samples[0].example, dtype="float32")
    assert rate == 8000
    assert np.array_equal(recorder.rows[0], soundfile.read(name, dtype="float32")[0])
    assert any(np.array_equal(row, example) for row in recorder.rows)
    assert 0.015 < np.abs(example - recorder.rows[0]).max() <= 0.02
    assert "data:image" in run.html


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_volumes_keep_their_units_and_their_place(dtype, tmp_path):
    volume = np.random.default_rng(0).uniform(-1000, 1000, (10, 12, 8)).astype(dtype)
    affine = np.diag([0.5, 0.5, 3, 1])
    for folder, values in [("scans", volume), ("masks", (volume > 0).astype(np.uint8))]:
        (tmp_path / folder).mkdir()
        nibabel.save(nibabel.Nifti1Image(values, affine), f"{folder}/a.nii.gz")
    recorder = Recorder(lambda batch: batch / 100)
    run = pinprick.run(recorder, "scans", masks="masks", eps=50, budget=10)
    example = nibabel.load(run.path / run.samples[0].example)
    assert run.samples[0].score < run.samples[0].score_clean == 1
    assert np.array_equal(example.affine, affine)
    assert any(np.array_equal(row, example.dataobj) for row in recorder.rows)
    assert example.get_data_dtype() == dtype
    assert run.samples[0].distance == pytest.approx(50)
    assert pinprick.verify(run, recorder).all_confirmed
    assert "Dice" in run.html
