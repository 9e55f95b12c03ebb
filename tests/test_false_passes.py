"""A test that could not have found a failure is inconclusive, and a sound model still passes."""

import json
import shlex
from pathlib import Path

import nibabel
import numpy as np
import pytest
from helpers import images, linear_labels, write_onnx
from onnx import helper, load, numpy_helper, save

import pinprick
from pinprick.cli import main

MODELS = """
import sys
import numpy as np
from helpers import constant, linear
rng = np.random.default_rng(0)
def bright(batch): return np.eye(2)[(batch.mean(axis=(1, 2, 3)) > 128).astype(int)]
def always(batch): return np.tile([0.9, 0.1], (len(batch), 1))
def random(batch): return rng.integers(2, size=len(batch))
def no_third(batch): return np.pad(bright(batch), [(0, 0), (0, 1)])
def nothing(batch): return np.zeros(batch.shape[:3], bool)
def above(batch): return batch > 0
def exits(batch): sys.exit()
def never(clean, new): return False
"""
DARK, BRIGHT = images(30) // 3, images(30, seed=1) // 3 + 170


@pytest.fixture(autouse=True)
def files():
    Path("m.py").write_text(MODELS)
    np.save("dark.npy", DARK)
    np.savez("one-class.npz", x=DARK, y=[0] * 30)
    np.savez("balanced.npz", x=[*DARK, *BRIGHT] * 3, y=([0] * 30 + [1] * 30) * 3)
    np.savez("skewed.npz", x=[*DARK[:27], *BRIGHT[:3]], y=[0] * 27 + [1] * 3)
    np.savez("three.npz", x=[*DARK, *BRIGHT], y=[0] * 30 + [1] * 25 + [2] * 5)
    np.savez("mostly-wrong.npz", x=DARK[:19], y=[0] + [1] * 18)
    np.save("masks.npy", np.ones((30, 12, 16), np.uint8))


def gate(line, limit="30%"):
    return main([*shlex.split(f"run {line} --budget 20 --out run"), "--fail-above", limit])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("m.py:always dark.npy", "the model is constant"),
        ("m.py:always one-class.npz", "the model is constant"),
        ("m.py:always balanced.npz", "near chance"),
        ("m.py:always skewed.npz", "never answers 1"),
        ("m.py:no_third three.npz", "never answers 2"),
        ("m.py:random dark.npy", "at random"),
        ("m.py:bright mostly-wrong.npz", "near chance"),
        ("m.py:bright one-class.npz --limit 3", "too few inputs"),
        ("m.py:bright dark.npy --goal m.py:never", "never one that counts as failure"),
        ("m.py:nothing dark.npy", "the model is constant"),
        ("m.py:nothing dark.npy --masks masks.npy", "clean Dice is 0"),
        ("m.py:exits dark.npy", "sys.exit"),
    ],
)
def test_a_broken_model_does_not_pass(line, cause, capsys):
    assert gate(line) == 3
    assert cause in " ".join("".join(capsys.readouterr()).split())


@pytest.mark.parametrize("data", ["dark.npy", "one-class.npz", "balanced.npz", "skewed.npz"])
@pytest.mark.parametrize("attack", ["auto", "noise"])
def test_a_sound_model_passes_even_on_one_class(data, attack):
    assert gate(f"m.py:bright {data} --attack {attack}") == 0


@pytest.mark.parametrize(("limit", "status"), [("0", 0), ("3%", 0), ("1%", 3)])
def test_a_stricter_gate_needs_more_inputs(limit, status):
    assert gate("m.py:bright balanced.npz", limit) == status


def test_a_graph_without_its_range_is_inconclusive_and_the_corrected_command_runs(capsys):
    write_onnx("model.onnx")
    model = load("model.onnx")  # Its bias suits inputs of 0 to 255.
    model.graph.node[2].output[0] = "product"
    model.graph.node.append(helper.make_node("Add", ["product", "bias"], ["scores"]))
    model.graph.initializer.append(numpy_helper.from_array(np.float32([900, 0, 0]), "bias"))
    save(model, "model.onnx")
    np.save("x.npy", images(30))
    assert gate("model.onnx x.npy") == 3
    assert "--range" in capsys.readouterr().out
    assert gate("model.onnx x.npy --range 0 255 --eps 40/255") == 1


def test_an_input_that_cannot_be_attacked_is_in_no_denominator():
    Path("scans").mkdir()
    volumes = [np.zeros((6, 7, 8)), np.random.default_rng(0).normal(0, 20, (6, 7, 8))]
    for number, volume in enumerate(volumes):
        nibabel.save(nibabel.Nifti1Image(volume.astype(np.int16), np.eye(4)), f"scans/{number}.nii")
    run = pinprick.run(lambda batch: batch > 0, "scans", eps=40, budget=20)
    assert ([s.status for s in run.samples], run.fooling_rate) == (["skipped", "fooled"], 1)
    assert gate("m.py:above scans/0.nii --eps 40") == 3


def test_the_reading_is_printed_before_the_attack_and_repeated(capsys):
    np.savez("x.npz", x=images(), y=linear_labels(images()))
    assert main(["run", "m.py:linear", "x.npz", "--out", "run"]) == 0
    reading = json.loads(Path("run/summary.json").read_text())["reading"]
    assert reading == (
        "The output is read as scores for 3 classes; inputs are pictures from 0 to 255, with sizes "
        "on a scale of 0 to 1; and failure is any other class."
    )
    assert capsys.readouterr().err.startswith(reading)
    assert reading in Path("run/report.html").read_text()
