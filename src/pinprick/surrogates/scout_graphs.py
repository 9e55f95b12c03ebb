"""The scout's weights, and its forward and backward passes as graphs that work in bytes.

ONNX Runtime takes no gradients, so the backward pass is written out. It is smoothed in the
same ways as a published surrogate's.
"""

import functools
import importlib.resources

import numpy as np

from pinprick.core.space import Array
from pinprick.surrogates.graphs import Graph, Maps, Runner
from pinprick.surrogates.networks import BRANCH_SHARE, STEEPNESS

STEPS_A_SPREAD = 12
"""So a byte holds ten standard deviations either way, which few entries exceed."""
LEVEL = 1 / 255
"""The unit of a picture's bytes."""
POOLING = {"kernel_shape": (3, 3), "strides": (2, 2), "pads": (1, 1, 1, 1)}


@functools.cache
def forward(blocks: range) -> Runner:
    """From `maps` to `maps`. It keeps what each ReLU is given, under its layer's name."""
    graph, kept = Graph(), {}

    def convolved(layer: str, x: Maps, unit: float, stride: int) -> Maps:
        return graph.convolved(x, filters(layer), weights()[f"{layer}.bias"], unit, stride)

    if blocks.start:
        x = Maps("maps", unit_of(before(blocks.start)))
    else:
        kept["unpooled"] = convolved("stem", Maps("maps", LEVEL), unit_of("stem"), 2)
        kept["stem"] = graph.pooled(kept["unpooled"], **POOLING)
        x = graph.rectified(kept["stem"])
    for first, second, shortcut, stride in map(_block, blocks):
        unit = unit_of(second)
        kept[first] = convolved(first, x, unit_of(first), stride)
        passed = convolved(shortcut, x, unit, stride) if stride > 1 else x
        added = convolved(second, graph.rectified(kept[first]), unit, 1)
        kept[second] = graph.sum(added, passed, unit)
        x = graph.rectified(kept[second])
    return graph.runner(kept | {"maps": x})


@functools.cache
def backward(blocks: range) -> Runner:
    """From `slopes`, and what `forward` kept, to `slopes`. It stops at the stem's pooling."""
    graph = Graph()

    def unrectified(layer: str, slopes: Maps) -> Maps:
        return graph.gated(slopes, Maps(layer, STEEPNESS / STEPS_A_SPREAD))

    slopes = Maps("slopes", slope_unit_of(before(blocks.stop)))
    for number in reversed(blocks):
        first, second, shortcut, stride = _block(number)
        slopes, unit = unrectified(second, slopes), slope_unit_of(before(number))
        inner = graph.unconvolved(slopes, BRANCH_SHARE * filters(second), slope_unit_of(first), 1)
        inner = graph.unconvolved(unrectified(first, inner), filters(first), unit, stride)
        if stride > 1:
            slopes = graph.unconvolved(slopes, filters(shortcut), unit, stride)
        slopes = graph.sum(inner, slopes, unit)
    return graph.runner({"slopes": slopes if blocks.start else unrectified("stem", slopes)})


@functools.cache
def backward_through_stem() -> Runner:
    graph, slopes = Graph(), Maps("slopes", slope_unit_of("stem"))
    found = graph.unconvolved(slopes, filters("stem"), slope_unit_of("picture"), 2, together=2)
    return graph.runner({"slopes": found})


def before(block: int) -> str:
    """The layer whose maps a block is given."""
    return _block(block - 1)[1] if block else "stem"


def unit_of(layer: str) -> float:
    return float(weights()[f"{layer}.spread"]) / STEPS_A_SPREAD


def slope_unit_of(layer: str) -> float:
    return float(weights()[f"{layer}.slope_spread"]) / STEPS_A_SPREAD


def filters(layer: str) -> Array:
    return np.asarray(weights()[f"{layer}.levels"] * weights()[f"{layer}.unit"], np.float32)


@functools.cache
def weights() -> dict[str, Array]:
    with importlib.resources.files(__package__).joinpath("scout.npz").open("rb") as file:
        return dict(np.load(file, allow_pickle=False))


def _block(number: int) -> tuple[str, str, str, int]:
    """Its layers' names and its stride. Only a block that halves the maps has a shortcut layer."""
    first, second, shortcut = (f"blocks.{number}.{n}" for n in ("first", "second", "shortcut"))
    return first, second, shortcut, 2 if f"{shortcut}.bias" in weights() else 1
