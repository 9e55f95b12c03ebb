"""Which arrays are valid inputs, and the one form in which attacks see them.

Attacks work on *points*: float arrays of height x width x channels, measured in *levels* (0 to 255
for an 8-bit image, the data's own units for a float array). A waveform is one row high; the frames
of a video and the slices of a volume are stacked.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pinprick.core.errors import InputError, SampleError

type Array = NDArray[Any]
type Kind = Literal["image", "audio", "array"]

MOST_CHANNELS = 4
MOST_ENTRIES, MOST_BYTES = 150_000_000, 400 * 2**20
"""Of one input. SQLite holds a gigabyte a row, which an example shares with its original."""
ENTRIES_AT_ONCE = 2**18
"""Few enough to stay in a core's cache, so a large input is converted in one pass over memory."""
USUAL_RANGES = ((0.0, 1.0), (-1.0, 1.0), (0.0, 255.0))
SMALLEST_PICTURE = 8
"""An array of two axes is taken for a grey picture if both are at least this long."""


class Column(NamedTuple):
    """What a column of a table may hold."""

    name: str
    low: float
    high: float
    step: float = 0.0
    """It changes by multiples of this; 0 allows any value."""
    size: float | None = None
    """The most that it may change, if not as --eps says."""


@dataclass(frozen=True)
class Space:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    low: float
    high: float
    unit: float = 1.0
    """Levels in one unit of distance."""
    on_grid: bool = False
    """Whether valid data has whole levels only."""
    channel_axis: int | None = None
    kind: Kind = "array"
    range_is_guessed: bool = False
    """Whether `low` and `high` come from the values alone."""
    columns: tuple[Column, ...] = ()
    """Only for a row of a table."""
    origin: float = 0.0
    """The value of level 0, for a scan whose grid does not pass through zero."""
    is_raster: bool = False
    """A picture in its own units, such as a satellite's, whose bands tensors hold first."""
    rate: int | None = None
    """Samples a second, for a sound that came from a file."""

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def extent(self) -> tuple[int, ...]:
        """The shape without its channels."""
        return tuple(n for axis, n in enumerate(self.shape) if axis != self.channel_axis)

    @property
    def channels(self) -> int:
        return 1 if self.channel_axis is None else self.shape[self.channel_axis]

    @property
    def is_picture(self) -> bool:
        """Whether it has the shape of a picture, a video or a volume, whatever its type."""
        return len(self.shape) > 2 or (len(self.shape) == 2 and min(self.shape) >= SMALLEST_PICTURE)

    @property
    def is_one_picture(self) -> bool:
        """Whether it is a grey or colour picture, as networks made for photographs need."""
        return self.is_picture and len(self.extent) == 2 and self.channels in (1, 3)

    @property
    def is_byte_picture(self) -> bool:
        """Whether it is height x width x channels of bytes, as imaging libraries need."""
        return self.dtype == np.uint8 and len(self.shape) == 3 and self.channel_axis == 2

    @property
    def may_round_outward(self) -> bool:
        """Whether `nearest` can move a point on an Linf ball's edge just outside it."""
        return not self.on_grid

    @property
    def point_dtype(self) -> np.dtype[Any]:
        return np.promote_types(self.dtype, np.float32)

    @property
    def _levels_per_value(self) -> float:
        # Sounds and scans reach the model as floats, though they lie on their file's grid.
        return self.unit if self.dtype.kind == "f" else 1.0

    def nearest_in_place(self, point: Array) -> Array:
        """As `nearest`, but it may overwrite the point, which saves a copy of a large one."""
        if not self.on_grid or point.dtype != self.point_dtype:
            return self.nearest(point)
        return np.rint(point.clip(self.low, self.high, out=point), out=point)

    def nearest(self, point: Array) -> Array:
        """The nearest point that stands for valid data."""
        point = np.clip(point, self.low, self.high)
        if self.on_grid:
            return np.rint(point, out=point).astype(self.point_dtype, copy=False)
        return point.astype(self.dtype, copy=False).astype(self.point_dtype, copy=False)

    def to_point(self, row: Array) -> Array:
        if self.channel_axis not in (None, row.ndim - 1):
            row = np.moveaxis(row, self.channel_axis, -1)
        point = row.astype(self.point_dtype, order="C")
        if self._levels_per_value != 1 or self.origin:
            point -= self.origin
            point *= self._levels_per_value
            if self.on_grid and self.kind == "array":  # A scan's step is not exact in binary.
                np.rint(point, out=point)
        return point.reshape(-1, self.extent[-1], self.channels)

    def to_row(self, point: Array, *, rounded: bool = True) -> Array:
        """The nearest valid input, in the data's own form. Unrounded rows stay floats."""
        entries = point.ravel()
        row = np.empty(entries.size, self.dtype if rounded else self.point_dtype)
        for start in range(0, entries.size, ENTRIES_AT_ONCE):
            levels = entries[start : start + ENTRIES_AT_ONCE].clip(self.low, self.high)
            if rounded and self.on_grid:
                np.rint(levels, out=levels)
            if self._levels_per_value != 1 or self.origin:
                levels /= self._levels_per_value
                levels += self.origin
            row[start : start + ENTRIES_AT_ONCE] = levels
        if self.channel_axis not in (None, len(self.shape) - 1):
            row = np.moveaxis(row.reshape(*self.extent, -1), -1, self.channel_axis)
        return np.ascontiguousarray(row).reshape(self.shape)


def space_of(
    row: Array, kind: Kind | None = None, bounds: tuple[float, float] | None = None
) -> Space:
    """The space of an array. Without `kind`, uint8 is an image and one-axis int16 is audio."""
    if row.dtype.kind not in "uif" or row.ndim == 0 or row.size == 0:
        raise InputError(f"inputs must be arrays of numbers, not {row.dtype} of shape {row.shape}")
    axis = find_channel_axis(row.shape)
    if row.dtype.kind == "f":
        low, high = (float(row.dtype.type(limit)) for limit in bounds or usual_range(row))
        check_range(row, low, high)
        return Space(row.shape, row.dtype, low, high, channel_axis=axis)
    limits = np.iinfo(row.dtype)
    if kind is None and row.dtype == np.uint8:
        kind = "image"
    elif kind is None and row.dtype == np.int16 and row.ndim == 1:
        kind = "audio"
    if kind in ("image", "audio"):
        unit = limits.max if kind == "image" else -limits.min
        return Space(row.shape, row.dtype, limits.min, limits.max, unit, True, axis, kind)
    low, high = bounds or usual_range(row)
    low, high = max(math.ceil(low), limits.min), min(math.floor(high), limits.max)
    check_range(row, low, high)
    return Space(row.shape, row.dtype, low, high, 1.0, True, axis)


def usual_range(values: Array) -> tuple[float, float]:
    """The first customary range that holds float values; failing that, their own extremes."""
    low, high = map(float, extremes(values))
    customary = USUAL_RANGES if values.dtype.kind == "f" else ()
    return next(((a, b) for a, b in customary if a <= low and high <= b), (low, high))


def find_channel_axis(shape: tuple[int, ...]) -> int | None:
    if len(shape) < 3:
        return None
    # Last wins a tie, as in image files. Axis 1 is for video as frames x channels x height x width.
    candidates = [len(shape) - 1, 0, *([1] if len(shape) == 4 else [])]
    for sizes in ((3,), (1,), range(MOST_CHANNELS + 1)):
        for axis in candidates:
            if shape[axis] in sizes and (axis == candidates[0] or shape[-1] not in (1, 3)):
                return axis
    return None


def check_size(shape: tuple[int, ...], entry_bytes: int = 1) -> None:
    if math.prod(shape) > (most := min(MOST_ENTRIES, MOST_BYTES // entry_bytes)):
        raise SampleError(f"shape {shape} is over the limit of {most:,} entries an input")


def check_range(values: Array, low: float, high: float) -> None:
    if (found := extremes(values))[0] < low or found[1] > high:
        raise InputError(
            f"the data runs from {found[0]:g} to {found[1]:g}, outside the range {low:g} to "
            f"{high:g}. If it is already normalised, give its true limits with --range."
        )


def extremes(values: Array) -> tuple[Any, Any]:
    """The least and greatest finite values, in the array's own precision."""
    low, high = values.min(), values.max()
    if np.isfinite(low) and np.isfinite(high):
        return low, high
    finite = np.isfinite(values)
    return values.min(where=finite, initial=np.inf), values.max(where=finite, initial=-np.inf)
