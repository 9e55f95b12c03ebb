"""8-bit layers for a graph."""

import math
from typing import Any, NamedTuple

import numpy as np

from pinprick.core.balls import length
from pinprick.core.space import Array
from pinprick.surrogates.scouts.graphs import Graph

ZERO = np.uint8(128)
"""The byte that stands for zero."""
STEPS_A_SPREAD = 12
"""So a byte holds ten standard deviations either way, which few entries exceed."""
LARGEST_WEIGHT = 63
"""Without VNNI, a processor's sums of larger products could overflow, and so give other results."""


class Maps(NamedTuple):
    """Bytes of shape 1 x H x W x C in a graph."""

    name: str
    unit: float
    """What a step of one byte stands for."""

    @property
    def operands(self) -> tuple[Any, ...]:
        return self.name, *_coding(self.unit)


def to_bytes(values: Array, unit: float) -> Array:
    return np.asarray((values / np.float32(unit) + (int(ZERO) + 0.5)).clip(0, 255).astype(np.uint8))


def from_bytes(levels: Array, unit: float) -> Array:
    return np.asarray(np.subtract(levels, ZERO, dtype=np.float32) * np.float32(unit))


def unit_for(values: Array) -> float:
    return length(values) / math.sqrt(values.size) / STEPS_A_SPREAD or 1


class ByteGraph(Graph):
    def __init__(self) -> None:
        super().__init__(np.uint8)

    def convolved(self, x: Maps, filters: Array, bias: Array, unit: float, stride: int) -> Maps:
        return self._convolved(x, filters, bias, unit, stride, [filters.shape[2] // 2] * 4)

    def unconvolved(
        self, slopes: Maps, filters: Array, unit: float, stride: int, together: int = 1
    ) -> Maps:
        """The transposed convolution, as a plain one that makes a square of entries at each place.

        Each square stands for `together` places each way, which fills more channels at once.
        """
        width, side = filters.shape[2], stride * together
        before, after = width // 2 // stride, math.ceil(width // 2 / stride)
        taps = width // 2 + np.arange(side)[:, None] - stride * np.arange(-before, together + after)
        taps[(taps < 0) | (taps >= width)] = width  # There the padded filters are zero.
        padded = np.pad(filters.swapaxes(0, 1), [(0, 0), (0, 0), (0, 1), (0, 1)])
        squares = np.concatenate(
            [padded[:, :, down][..., across] for down in taps for across in taps]
        )
        folded = self._convolved(slopes, squares, 0, unit, together, [before] * 2 + [after] * 2)
        return self._unfolded(folded, side) if side > 1 else folded

    def sum(self, first: Maps, second: Maps, unit: float) -> Maps:
        operands = *first.operands, *second.operands, *_coding(unit)
        return Maps(self._add_own("QLinearAdd", *operands), unit)

    def gated(self, x: Maps, gate: Maps) -> Maps:
        """`x` times the sigmoid of `gate`."""
        share = np.float32(1 / 255), np.uint8(0)
        opening = self._add_own("QLinearSigmoid", *gate.operands, *share)
        product = self._add_own("QLinearMul", *x.operands, opening, *share, *_coding(x.unit))
        return x._replace(name=product)

    def rectified(self, x: Maps) -> Maps:
        return x._replace(name=self.add("Clip", x.name, ZERO))

    def pooled(self, x: Maps, **layout: Any) -> Maps:
        return x._replace(name=self._add_own("NhwcMaxPool", x.name, **layout))

    def _convolved(
        self, x: Maps, filters: Array, bias: Array | int, unit: float, stride: int, pads: list[int]
    ) -> Maps:
        peaks = np.abs(filters).max(axis=(1, 2, 3))
        steps = np.maximum(peaks, peaks.max() / 1000) / LARGEST_WEIGHT  # A filter may be all zero.
        weights = np.rint(filters / steps[:, None, None, None]).astype(np.int8)
        offsets = np.rint(bias / (steps * x.unit)).astype(np.int32)
        operands = *x.operands, weights, steps, np.int8(0), *_coding(unit), offsets
        layout = {"strides": (stride, stride), "pads": pads, "channels_last": 1}
        return Maps(self._add_own("QLinearConv", *operands, **layout), unit)

    def _unfolded(self, x: Maps, side: int) -> Maps:
        """The channels at each place become a square of places."""
        squares = self.add("Reshape", x.name, np.int64([0, 0, 0, side, -1]))
        rows = self.add("Transpose", squares, perm=(0, 1, 3, 2, 4))
        grown = self.add("Mul", self.add("Shape", x.name), np.int64([1, side, side, 1]))
        shape = self.add("Div", grown, np.int64([1, 1, 1, side**2]))
        return x._replace(name=self.add("Reshape", rows, shape))

    def _add_own(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.add(operator, *inputs, domain="com.microsoft", **attributes)


def _coding(unit: float) -> tuple[Any, ...]:
    return np.float32(unit), ZERO
