"""Turning a batch of data into the tensor that a network takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinprick.core.errors import InputError
from pinprick.core.framing import Framing
from pinprick.core.settings import ModelOptions
from pinprick.core.space import MOST_CHANNELS, Array, Space


@dataclass(frozen=True)
class Scaling:
    """value * gain + offset for each channel, after any reversal of the channels."""

    gain: Array
    offset: Array
    reverse: bool

    @classmethod
    def of(cls, options: ModelOptions, space: Space) -> Scaling:
        gain, offset = 1.0, 0.0
        if space.kind == "image" or (space.kind == "audio" and space.dtype.kind != "f"):
            low, high = options.range or (0, 1)
            gain, offset = ((high - low), low) if space.kind == "image" else (1.0, 0.0)
            gain /= space.unit
        mean, std = np.array(options.mean or [0.0]), np.array(options.std or [1.0])
        if not {len(mean), len(std)} <= {1, space.channels}:
            raise InputError(f"--mean and --std take one value, or {space.channels}: one a channel")
        return cls(gain / std, (offset - mean) / std, options.bgr)

    def along(self, axis: int | None, rank: int, dtype: Any) -> tuple[Array, Array]:
        shape = [-1 if position == axis else 1 for position in range(rank)]
        return self.gain.reshape(shape).astype(dtype), self.offset.reshape(shape).astype(dtype)


@dataclass(frozen=True)
class TensorSpec:
    """An input as a graph or a server declares it. None stands for any size."""

    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None
    """Without the batch axis."""
    channels_last: bool = False
    """The layout of pictures, where the shape does not show it."""
    flat: bool = False
    """The model takes one vector a row; `shape` is what the user says that it unrolls."""

    @classmethod
    def declared(
        cls, dtype: Any, shape: Sequence[Any] | None, options: ModelOptions, last: bool = False
    ) -> TensorSpec:
        flat = shape is not None and len(shape) == 1
        shape = options.input_shape or shape
        sizes = None if shape is None else tuple(map(fixed_size, shape))
        try:
            return cls(np.dtype(options.input_type or dtype), sizes, last, flat)
        except TypeError:
            raise InputError(f"cannot send inputs of type {options.input_type or dtype}") from None

    @property
    def channel_axis(self) -> int | None:
        if self.shape is None or len(self.shape) != 3:
            return None
        for sizes in ((1, 3), range(MOST_CHANNELS + 1)):
            if found := [axis for axis in (0, 2) if self.shape[axis] in sizes]:
                return max(found, key=lambda axis: self.shape[axis] == 3)  # type: ignore[index]
        return None

    @property
    def framing(self) -> Framing:
        eight_bit = self.dtype == np.uint8
        if self.shape is None or not (len(self.shape) == 2 or self.channel_axis is not None):
            return Framing(eight_bit=eight_bit)
        axis = self.channel_axis
        height, width = (n for position, n in enumerate(self.shape) if position != axis)
        size = (height, width) if height and width else None
        return Framing(size, 1 if axis is None else self.shape[axis], eight_bit=eight_bit)

    def prepare(self, batch: Array, space: Space, options: ModelOptions) -> Array:
        axis = None if space.channel_axis is None else space.channel_axis + 1
        if axis is not None:
            batch = np.flip(batch, axis) if options.bgr else batch
            is_picture = space.kind == "image" or space.is_raster
            bands_last = self.shape and self.shape[-1] == space.channels > MOST_CHANNELS
            first = is_picture and self.dtype.kind == "f" and not (self.channels_last or bands_last)
            usual = 0 if first else space.channel_axis
            stated = self.channel_axis if self.shape != space.shape else space.channel_axis
            if batch.ndim == 4 and (wanted := usual if stated is None else stated) is not None:
                batch, axis = np.moveaxis(batch, axis, wanted + 1), wanted + 1
        if self.dtype.kind == "f":
            exact = np.promote_types(self.dtype, np.float32)
            gain, offset = Scaling.of(options, space).along(axis, batch.ndim, exact)
            batch = batch.astype(exact, order="C")
            batch *= gain
            batch += offset
        elif options.mean or options.std or not self._holds(space):
            raise InputError(
                f"the model takes {self.dtype}, which cannot hold normalised or {space.dtype} data"
            )
        row_shape = self.fitted(batch.shape[1:])
        return np.ascontiguousarray(batch, self.dtype).reshape(len(batch), *row_shape)

    def _holds(self, space: Space) -> bool:
        limits = np.iinfo(self.dtype)
        return space.dtype.kind != "f" and limits.min <= space.low and space.high <= limits.max

    def fitted(self, shape: Sequence[int]) -> tuple[int, ...]:
        """One row's shape, with axes of size one added or dropped, as a grey picture may need."""
        if self.shape is None:
            return tuple(shape)
        have = list(shape)
        while len(have) > len(self.shape) and 1 in have:
            have.remove(1)
        for position, size in enumerate(self.shape):
            if len(have) < len(self.shape) and size == 1:
                have.insert(position, 1)
        pairs = zip(self.shape, have, strict=False)
        if len(have) != len(self.shape) or any(want not in (None, n) for want, n in pairs):
            wanted = " x ".join(str(size or "any") for size in self.shape)
            message = f"the model takes inputs of {wanted}, not {tuple(shape)}"
            if len(self.shape) == 1 and len(have) > 1:
                message += "; if it takes them flattened, give their layout with --input-shape"
            raise InputError(message)
        return (-1,) if self.flat else tuple(have)


def fixed_size(size: Any) -> int | None:
    """A declared size, unless it is a name or -1."""
    return int(size) if str(size).isdecimal() and int(size) > 0 else None
