"""The ResNet scout's forward and backward passes as graphs that work in bytes.

ONNX Runtime takes no gradients, so the backward pass is written out. It is smoothed in the
same ways as a published surrogate's.
"""

import functools

from pinprick.surrogates.networks import BRANCH_SHARE, STEEPNESS
from pinprick.surrogates.scouts.base import Weights
from pinprick.surrogates.scouts.byte_graphs import STEPS_A_SPREAD, ByteGraph, Maps
from pinprick.surrogates.scouts.graphs import Runner

WEIGHTS = Weights("resnet.npz")
LEVEL = 1 / 255
"""The unit of a picture's bytes."""
POOLING = {"kernel_shape": (3, 3), "strides": (2, 2), "pads": (1, 1, 1, 1)}


@functools.cache
def forward(blocks: range) -> Runner:
    """From `maps` to `maps`. It keeps what each ReLU is given, under its layer's name."""
    graph, kept = ByteGraph(), {}

    def convolved(layer: str, x: Maps, unit: float, stride: int) -> Maps:
        return graph.convolved(x, WEIGHTS.filters(layer), WEIGHTS.bias(layer), unit, stride)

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
    return graph.runner({name: maps.name for name, maps in (kept | {"maps": x}).items()})


@functools.cache
def backward(blocks: range) -> Runner:
    """From `slopes`, and what `forward` kept, to `slopes`. It stops at the stem's pooling."""
    graph = ByteGraph()

    def unrectified(layer: str, slopes: Maps) -> Maps:
        return graph.gated(slopes, Maps(layer, STEEPNESS / STEPS_A_SPREAD))

    slopes = Maps("slopes", slope_unit_of(before(blocks.stop)))
    for number in reversed(blocks):
        first, second, shortcut, stride = _block(number)
        slopes, unit = unrectified(second, slopes), slope_unit_of(before(number))
        inner = graph.unconvolved(
            slopes, BRANCH_SHARE * WEIGHTS.filters(second), slope_unit_of(first), 1
        )
        inner = graph.unconvolved(unrectified(first, inner), WEIGHTS.filters(first), unit, stride)
        if stride > 1:
            slopes = graph.unconvolved(slopes, WEIGHTS.filters(shortcut), unit, stride)
        slopes = graph.sum(inner, slopes, unit)
    found = slopes if blocks.start else unrectified("stem", slopes)
    return graph.runner({"slopes": found.name})


@functools.cache
def backward_through_stem() -> Runner:
    graph, slopes = ByteGraph(), Maps("slopes", slope_unit_of("stem"))
    found = graph.unconvolved(
        slopes, WEIGHTS.filters("stem"), slope_unit_of("picture"), 2, together=2
    )
    return graph.runner({"slopes": found.name})


def before(block: int) -> str:
    """The layer whose maps a block is given."""
    return _block(block - 1)[1] if block else "stem"


def unit_of(layer: str) -> float:
    return WEIGHTS.spread(layer) / STEPS_A_SPREAD


def slope_unit_of(layer: str) -> float:
    return float(WEIGHTS.arrays[f"{layer}.slope_spread"]) / STEPS_A_SPREAD


def _block(number: int) -> tuple[str, str, str, int]:
    """Its layers' names and its stride. Only a block that halves the maps has a shortcut layer."""
    first, second, shortcut = (f"blocks.{number}.{n}" for n in ("first", "second", "shortcut"))
    return first, second, shortcut, 2 if shortcut in WEIGHTS else 1
