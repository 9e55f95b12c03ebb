"""The MobileNet scout's forward and backward passes as graphs.

ONNX Runtime takes no gradients, so each layer says how slopes pass back through it. They are
smoothed much as a published surrogate's are.
"""

import functools
from collections.abc import Callable

import numpy as np

from pinprick.surrogates.networks import BRANCH_SHARE, Depth
from pinprick.surrogates.scouts.base import Weights
from pinprick.surrogates.scouts.graphs import Graph, Runner

WEIGHTS = Weights("mobilenet.npz")
EARLY_BLOCKS, LATE_BLOCKS = range(12), range(12, 15)
"""The middle features lie between them."""
WITH_RELU = range(6)
"""The other blocks have hard swish."""
HALVING, WIDENING = (1, 3, 6, 12), (10,)
"""The blocks that change the shape of the maps, and so have no shortcut."""
RELU_STEEPNESS = 1.5
"""Of a smoothed ReLU's slope from 0 to 1, for each standard deviation of a layer's values."""
SWISH_STEEPNESS = 1 / 3
"""That of hard swish's own slope, which is here kept from 0 to 1."""

type Backward = Callable[[str], str]
"""It adds the operations that take slopes back through a layer, and returns their result."""


@functools.cache
def forward(depth: Depth) -> Runner:
    """From `picture` to each of the activations up to `depth`."""
    network = _Network((depth,))
    return network.graph.runner(network.activations)


@functools.cache
def backward(along: tuple[Depth, ...]) -> Runner:
    """From `picture`, and the slopes along these activations, to `slopes`.

    It repeats the forward pass, so that `forward` need keep no maps.
    """
    network = _Network(along)
    return network.graph.runner({"slopes": _back_through(network.tape, along[-1])})


class _Network:
    """The layers up to the last of the `wanted` activations, and a tape of their backward steps."""

    def __init__(self, wanted: tuple[Depth, ...]) -> None:
        self.graph = Graph(np.float32)
        self.add = self.graph.add
        self.tape: list[Backward] = []
        self.activations: dict[str, str] = {}
        x = "picture"
        stages = {"middle": self._middle, "features": self._features, "logits": self._logits}
        for name, stage in stages.items():
            x = self.activations[name] = stage(x)
            if name == wanted[-1]:
                break
            if name in wanted:
                self.tape.append(functools.partial(self.add, "Add", name))

    def _middle(self, x: str) -> str:
        return functools.reduce(self._block, EARLY_BLOCKS, self._activated(x, "stem", stride=2))

    def _features(self, x: str) -> str:
        x = self._activated(functools.reduce(self._block, LATE_BLOCKS, x), "last")
        places = self.add("ReduceProd", self.add("Shape", x, start=2))
        self.tape.append(lambda slopes: self.add("Div", slopes, self.add("CastLike", places, x)))
        return self.add("GlobalAveragePool", x)

    def _logits(self, x: str) -> str:
        return self._convolved(self._activated(x, "hidden"), "head")

    def _block(self, given: str, number: int) -> str:
        x, start, block = given, len(self.tape), f"blocks.{number}"
        is_relu = number in WITH_RELU
        if f"{block}.expand" in WEIGHTS:
            x = self._activated(x, f"{block}.expand", is_relu)
        x = self._activated(x, f"{block}.spatial", is_relu, stride=2 if number in HALVING else 1)
        if f"{block}.squeeze" in WEIGHTS:
            x = self._excited(x, block)
        x = self._convolved(x, f"{block}.project")
        if number in HALVING + WIDENING:
            return x
        branch, self.tape = self.tape[start:], self.tape[:start]

        def back(slopes: str) -> str:
            damped = self.add("Mul", slopes, np.float32(BRANCH_SHARE))
            return self.add("Add", _back_through(branch, damped), slopes)

        self.tape.append(back)
        return self.add("Add", x, given)

    def _activated(self, x: str, layer: str, is_relu: bool = False, stride: int = 1) -> str:
        x = self._convolved(x, layer, stride)
        steepness = RELU_STEEPNESS / WEIGHTS.spread(layer) if is_relu else SWISH_STEEPNESS
        self.tape.append(
            lambda slopes: self.add("Mul", slopes, self.add("HardSigmoid", x, alpha=steepness))
        )
        return self.add("Relu" if is_relu else "HardSwish", x)

    def _convolved(self, x: str, layer: str, stride: int = 1) -> str:
        filters = WEIGHTS.filters(layer)
        is_depthwise, strides = filters.shape[1] == 1, (stride, stride)
        layout = {"group": len(filters) if is_depthwise else 1, "pads": [filters.shape[2] // 2] * 4}

        def back(slopes: str) -> str:
            if stride > 1:
                grown = {"strides": strides, "output_padding": (1, 1)}
                return self.add("ConvTranspose", slopes, filters, **grown, **layout)
            # A plain convolution does the same, far sooner.
            swapped = filters if is_depthwise else filters.swapaxes(0, 1)
            return self.add("Conv", slopes, swapped[..., ::-1, ::-1], **layout)

        self.tape.append(back)
        return self.add("Conv", x, filters, WEIGHTS.bias(layer), strides=strides, **layout)

    def _excited(self, x: str, block: str) -> str:
        """Squeeze and excitation. Its gains change little with any pixel, so count as constants."""

        def mixed(means: str, layer: str) -> str:
            return self.add("Conv", means, WEIGHTS.filters(layer), WEIGHTS.bias(layer))

        squeezed = self.add("Relu", mixed(self.add("GlobalAveragePool", x), f"{block}.squeeze"))
        gains = self.add("HardSigmoid", mixed(squeezed, f"{block}.excite"), alpha=1 / 6)
        self.tape.append(lambda slopes: self.add("Mul", slopes, gains))
        return self.add("Mul", x, gains)


def _back_through(tape: list[Backward], slopes: str) -> str:
    for step in reversed(tape):
        slopes = step(slopes)
    return slopes
