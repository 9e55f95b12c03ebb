"""A whole run's time against the bare model's, for small and large inputs and both interfaces.

uv run --extra torch python benchmarks/sizes.py [small many medium large audio]
"""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import skimage.data
import soundfile
import timm
import torch
from PIL import Image
from shared import chosen, heading, row, seconds
from torch import nn

import pinprick


def segmenter():
    encoder = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0, global_pool="")
    return nn.Sequential(encoder, nn.Conv2d(512, 8, 1))


def listener():
    layers = [(nn.Conv1d(1 if n == 0 else 128, 128, 8, 4), nn.ReLU()) for n in range(4)]
    return nn.Sequential(*(layer for pair in layers for layer in pair))


def classifier():
    return timm.create_model("resnet18.a1_in1k", pretrained=True)


CASES = {
    "small": (classifier, (3, 32, 32), 10, {"eps": "1/255", "budget": 100}),
    "many": (classifier, (3, 32, 32), 10_000, {"eps": "1/255", "budget": 3}),
    "medium": (classifier, (3, 224, 224), 10, {"eps": "1/255", "budget": 100}),
    "large": (segmenter, (3, 1024, 2048), 2, {"task": "segmentation", "budget": 10}),
    "audio": (listener, (1, 960_000), 2, {"task": "signal", "eps": 0.002, "budget": 20}),
}


def write_inputs(folder, shape, count):
    rng, photograph = np.random.default_rng(0), Image.fromarray(skimage.data.astronaut())
    folder.mkdir()
    for number in range(count):
        if len(shape) == 2:
            soundfile.write(folder / f"{number}.wav", rng.normal(0, 0.1, shape[1]), 16_000)
        else:
            left, top = rng.integers(256, size=2).tolist()
            crop = photograph.resize(shape[:0:-1], box=(left, top, left + 256, top + 256))
            crop.save(folder / f"{number}.jpg", quality=95)


def bare_cost(path, shape):
    """Seconds a row, at the best batch size."""
    session = onnxruntime.InferenceSession(path)
    sizes = (1, 8, 32) if np.prod(shape) < 1e6 / 2 else (1,)
    batches = [np.ones((size, *shape), np.float32) for size in sizes]
    return min(seconds(session.run, None, {"x": x}) / len(x) for x in batches * 3)


def command(*words):
    line = [sys.executable, "-m", "pinprick", *map(str, words)]
    return seconds(subprocess.run, line, check=True, capture_output=True)


def time_case(folder, build, shape, count, options):
    torch.manual_seed(0)
    model, data = folder / "model.onnx", folder / "data"
    names = {"input_names": ["x"], "dynamic_axes": {"x": {0: "n"}}}
    torch.onnx.export(build().eval(), (torch.ones(1, *shape),), model, dynamo=False, **names)
    write_inputs(data, shape, count)
    in_python = seconds(pinprick.run, model, data, out=folder / "a", **options)
    flags = (f"--{name}={value}" for name, value in options.items())
    in_shell = command("run", model, data, "--out", folder / "b", *flags)
    queries = pinprick.Run(folder / "a").queries
    bare = queries * bare_cost(model, shape)
    ratios = (f"{spent / bare:.2f}" for spent in (in_python, in_shell))
    later = (f"{command(name, folder / 'b'):.1f}" for name in ("verify", "report"))
    row(" x ".join(map(str, shape[1:])), count, queries, f"{bare:.1f}", *ratios, *later)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    heading("Size", "Inputs", "Queries", "Bare, s", "Python", "Command", "verify, s", "report, s")
    for case in chosen(CASES, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as scratch:
            time_case(Path(scratch), *CASES[case])
