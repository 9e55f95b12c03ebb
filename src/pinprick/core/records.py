"""Rows of a table, in which each column has its own bounds, step and size of change."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinprick.core.space import Array, Column, Space

ROUNDING = 1e-9
"""Floating point's error on the way to a point and back, as a share of a step or a size."""


@dataclass(frozen=True, eq=False, kw_only=True)
class RecordSpace(Space):
    """The records that one record may become.

    A point holds only the columns that may change, each counted from its lower bound in its own
    scale, so that one radius serves them all. A change is rounded toward the record, so a point
    inside a ball is still inside it as a row.
    """

    record: Array
    free: Array
    """The indices of the columns that may change."""
    lows: Array
    highs: Array
    steps: Array
    scales: Array

    @classmethod
    def around(cls, record: Array, columns: list[Column], scales: list[float]) -> RecordSpace:
        """A column whose scale is 0 may not change."""
        free = [n for n, column in enumerate(columns) if scales[n] and column.high > column.low]
        lows, highs, steps = (
            np.array([getattr(columns[n], name) for n in free], float)
            for name in ("low", "high", "step")
        )
        own_scales = np.array(scales, float)[free]
        return cls(
            record.shape, record.dtype, 0.0, float(((highs - lows) / own_scales).max(initial=0)),
            record=record, free=np.array(free, int),
            lows=lows, highs=highs, steps=steps, scales=own_scales,
        )  # fmt: skip

    @property
    def extent(self) -> tuple[int, ...]:
        return (len(self.free),)

    @property
    def point_dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float64)

    @property
    def may_round_outward(self) -> bool:
        return False

    def nearest(self, point: Array) -> Array:
        return self.to_point(self.to_row(point))

    def to_point(self, row: Array) -> Array:
        return np.asarray((row[self.free] - self.lows) / self.scales).reshape(1, -1, 1)

    def to_row(self, point: Array, *, rounded: bool = True) -> Array:
        own = self.record[self.free]
        change = np.clip(self.lows + point.ravel() * self.scales, self.lows, self.highs) - own
        stepped = self.steps > 0
        change[np.abs(change) < ROUNDING * self.scales] = 0
        whole_steps = np.floor(np.abs(change[stepped]) / self.steps[stepped] + math.sqrt(ROUNDING))
        change[stepped] = np.sign(change[stepped]) * whole_steps * self.steps[stepped]
        change[~stepped] *= 1 - 4 * ROUNDING
        values = (own + change).astype(self.dtype)
        if self.dtype.kind == "f":
            overshot = ~stepped & (np.abs(values - own.astype(float)) > np.abs(change))
            values[overshot] = np.nextafter(values[overshot], own[overshot])
        row = self.record.copy()
        row[self.free] = values
        return row
