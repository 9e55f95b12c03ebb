"""Small models and data whose right answers are known."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image

SHAPE = (12, 16, 3)
EPS = {"linf": "12/255", "l2": "0.7", "l0": "2%"}


def images(count=6, shape=SHAPE, seed=0):
    return np.random.default_rng(seed).integers(40, 216, (count, *shape), dtype=np.uint8)


def linear(batch):
    """Three classes. Whole-number arithmetic, so the answers do not depend on the batch."""
    flat = batch.reshape(len(batch), -1).astype(np.int64) - 128
    weights = np.random.default_rng(1).integers(-9, 10, (flat.shape[1], 3))
    return (flat @ weights) / 1000.0


def linear_labels(batch):
    return linear(batch).argmax(axis=1)


def brightness_map(batch):
    """A segmenter: the logit of "bright" at each pixel."""
    return (batch.astype(np.float32).mean(axis=-1) - 127.9) / 8


def constant(batch):
    return np.tile([1.0, 0.0, 0.0], (len(batch), 1))


class Recorder:
    """Keeps its own count, and a copy of every row that it is sent."""

    def __init__(self, model=linear):
        self.model, self.batches = model, []

    def __call__(self, batch):
        self.batches.append(batch.copy())
        return self.model(batch)

    @property
    def rows(self):
        return [row for batch in self.batches for row in batch]


def distance(norm, example, original):
    change = (example.astype(float) - original).ravel() / 255
    return {
        "linf": np.abs(change).max(),
        "l2": np.linalg.norm(change),
        "l0": np.count_nonzero(change),
    }[norm]


def results(run):
    """All that must repeat from one run to another."""
    return [
        (s.id, s.status, s.queries, s.distance, s.score, s.example and run.example(s).tobytes())
        for s in run.samples
    ]


def write_images(folder, pictures, names=None):
    for number, picture in enumerate(pictures):
        path = Path(folder, names[number] if names else f"{number}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(path, "PNG")
    return Path(folder)


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_onnx(path, shape=("n", 3, 12, 16), dtype=np.float32, seed=1):
    """A linear classifier of three classes, and its weights."""
    from onnx import TensorProto, helper, numpy_helper, save

    weights = np.random.default_rng(seed).normal(size=(int(np.prod(shape[1:])), 3))
    weights = (weights - weights.mean(axis=0)).astype(np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("Cast", ["x"], ["floats"], to=TensorProto.FLOAT),
            helper.make_node("Flatten", ["floats"], ["flat"]),
            helper.make_node("MatMul", ["flat", "weights"], ["scores"]),
        ],
        "linear",
        [
            helper.make_tensor_value_info(
                "x", helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
            )
        ],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [shape[0], 3])],
        [numpy_helper.from_array(weights, "weights")],
    )
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return weights
