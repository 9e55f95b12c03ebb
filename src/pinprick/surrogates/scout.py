"""The scout: a small network that ships with pinprick, so that the default needs no torch.

ONNX Runtime takes no gradients, so the backward pass is written out as a second graph. It is
smoothed in the same ways as a published surrogate's.
"""

import functools
import importlib.resources

import numpy as np

from pinprick.core.labels import ClassNames
from pinprick.core.space import Array, Space
from pinprick.surrogates.graphs import Graph, Runner
from pinprick.surrogates.networks import STEEPNESS, Activations, Depth, Pullback, Size
from pinprick.surrogates.views import View

SMALLEST = 65
"""In a picture with a shorter side than this, it sees too little."""
BLOCKS: dict[Depth, int] = {"middle": 6, "features": 7, "logits": 8}
"""How many residual blocks lead to each. A head on the last block's features carries over worse."""
POOLING = {"kernel_shape": (3, 3), "strides": (2, 2), "pads": (1, 1, 1, 1)}


def suits(space: Space) -> bool:
    return space.is_one_picture and min(space.extent) >= SMALLEST


class Scout:
    """Its logits are for ImageNet's classes."""

    name = "scout"
    fixed_size: Size | None = None
    class_names: ClassNames | None = None

    def look(
        self, picture: Array, view: View, size: Size, depth: Depth = "logits"
    ) -> tuple[Activations, Pullback]:
        forward, backward = _passes(BLOCKS[depth])
        planes = np.broadcast_to(picture.transpose(2, 0, 1), (1, 3, *picture.shape[:2]))
        values = forward(picture=planes - np.float32(0.5), **_warp(view, size))
        middle, last = values["middle"], values["last"]

        def pullback(slopes: Activations) -> Array:
            along_middle, along_last = np.zeros_like(middle), np.zeros_like(last)
            if slopes.middle is not None:
                along_middle += slopes.middle.reshape(middle.shape)
            if depth != "middle" and (along := getattr(slopes, depth)) is not None:
                along = np.vecdot(_head().T, along) if depth == "logits" else along
                along_last += along[:, None, None] / last[0, 0].size
            inverse = _warp(view.inverse(), picture.shape[:2])
            found = backward(**values, **inverse, along_middle=along_middle, along_last=along_last)
            gradient: Array = np.ascontiguousarray(found["gradient"][0].transpose(1, 2, 0))
            return gradient if picture.shape[2] == 3 else gradient.sum(axis=2, keepdims=True)

        features = logits = None
        if depth != "middle":
            features = values["features"][0].mean(axis=(1, 2))
        if depth == "logits":
            logits = np.vecdot(_head(), last[0].mean(axis=(1, 2))) + _weights()["head.bias"]
        return Activations(middle.reshape(middle.shape[1], -1), features, logits), pullback


def _warp(view: View, size: Size) -> dict[str, Array]:
    """For each pixel of the result, where it lies in the source."""
    down, across = (np.linspace(1 / n - 1, 1 - 1 / n, n, dtype=np.float32) for n in size)
    by_column, by_row, shift = np.array(view.matrix, np.float32).T
    grid = np.tile(by_row, size[1]) * down[:, None] + (np.outer(across, by_column) + shift).ravel()
    return {"grid": grid.reshape(1, *size, 2)}


@functools.cache
def _passes(blocks: int) -> tuple[Runner, Runner]:
    return _forward(blocks), _backward(blocks)


def _forward(blocks: int) -> Runner:
    """It keeps what each ReLU is given, under the name of the layer before it."""
    add, kept = Graph(), {}

    def rectified(layer: str, x: str, stride: int, *added: str) -> str:
        x = _convolved(add, layer, x, stride)
        kept[layer] = add("Add", x, *added) if added else x
        return add("Relu", kept[layer])

    x = add("GridSample", "picture", "grid")
    x = add("MaxPool", rectified("stem", x, 2), **POOLING)
    for number in range(blocks):
        first, second, shortcut, stride = _block(number)
        passed = _convolved(add, shortcut, x, stride) if stride > 1 else x
        kept["last"] = x = rectified(second, rectified(first, x, stride), 1, passed)
        kept |= {depth: x for depth, count in BLOCKS.items() if count == number + 1}
    return add.runner(kept)


def _backward(blocks: int) -> Runner:
    add = Graph()

    def unrectified(layer: str, slopes: str) -> str:
        steepness = STEEPNESS / _weights()[f"{layer}.spread"]
        return add("Mul", slopes, add("Sigmoid", add("Mul", layer, steepness)))

    slopes = "along_last"
    for number in reversed(range(blocks)):
        first, second, shortcut, stride = _block(number)
        if number + 1 == BLOCKS["middle"]:
            slopes = add("Add", slopes, "along_middle")
        slopes = unrectified(second, slopes)
        inner = unrectified(first, _unconvolved(add, _filters(second), slopes, 1))
        passed = _unconvolved(add, _filters(shortcut), slopes, stride) if stride > 1 else slopes
        slopes = add("Add", _unconvolved(add, _filters(first), inner, stride), passed)
    slopes = unrectified("stem", _unpooled(add, add("Relu", "stem"), slopes))
    # Undoing the view is nearly the transpose of taking it, and is one operation.
    slopes = add("GridSample", _unconvolved(add, _filters("stem"), slopes, 2), "grid")
    return add.runner({"gradient": slopes})


def _unpooled(add: Graph, x: str, slopes: str) -> str:
    """Each entry of a window takes a share of its slope, by the square of its value."""
    shares, channels = add("Mul", x, x), len(_filters("stem"))
    windows, shape = np.ones((channels, 1, 3, 3), np.float32), POOLING | {"group": channels}
    totals = add("Conv", shares, windows, np.full(channels, 1e-5), **shape)
    each = add("ConvTranspose", add("Div", slopes, totals), windows, output_padding=(1, 1), **shape)
    return add("Mul", shares, each)


def _convolved(add: Graph, layer: str, x: str, stride: int) -> str:
    filters, bias = _filters(layer), _weights()[f"{layer}.bias"]
    return add("Conv", x, filters, bias, strides=(stride, stride), pads=[filters.shape[2] // 2] * 4)


def _unconvolved(add: Graph, filters: Array, slopes: str, stride: int) -> str:
    pads = [filters.shape[2] // 2] * 4
    if stride == 1:  # The same sums as a transposed convolution, and far quicker.
        return add("Conv", slopes, filters.swapaxes(0, 1)[:, :, ::-1, ::-1], pads=pads)
    return add("ConvTranspose", slopes, filters, strides=(2, 2), pads=pads, output_padding=(1, 1))


def _block(number: int) -> tuple[str, str, str, int]:
    """Its layers' names and its stride. Only a block that halves the maps has a shortcut layer."""
    first, second, shortcut = (f"blocks.{number}.{n}" for n in ("first", "second", "shortcut"))
    return first, second, shortcut, 2 if f"{shortcut}.bias" in _weights() else 1


def _filters(layer: str) -> Array:
    return np.asarray(_weights()[f"{layer}.levels"] * _weights()[f"{layer}.unit"], np.float32)


@functools.cache
def _head() -> Array:
    return _filters("head")


@functools.cache
def _weights() -> dict[str, Array]:
    with importlib.resources.files(__package__).joinpath("scout.npz").open("rb") as file:
        return dict(np.load(file, allow_pickle=False))
