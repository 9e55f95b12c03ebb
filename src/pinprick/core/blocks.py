"""Searching a large picture at a lower resolution, by changing whole blocks of pixels alike.

The attack sees a small picture, and its change is enlarged and added to the original in bytes. So
no array of floats is ever as large as the picture, and the ball is still around the original.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from pinprick.core.balls import Ball, L2Ball, LinfBall
from pinprick.core.settings import Norm
from pinprick.core.sizes import Size
from pinprick.core.space import Array, Space

WHITE = 255
MOST_PIXELS_SEARCHED, USUAL_SIDE = 4_000_000, 512
"""A model that takes a larger picture than this shrinks it, and seldom to more than this side."""
BLOCKS_A_PIXEL = 2
"""Along each side of a pixel that the model sees. With one, attacks seem to be weaker."""


def reduced(row: Array, width: int) -> Array:
    """The mean of each block of pixels."""
    planes = (Image.fromarray(plane).reduce(width) for plane in np.moveaxis(row, 2, 0))
    return np.dstack(list(map(np.asarray, planes)))


@dataclass(frozen=True)
class BlockSize(Size):
    """The same size, with balls in which a picture is searched nearer to the model's resolution."""

    side_seen: int | None = None
    """The shorter side of a picture as the model sees it, if that is known."""

    def width(self, space: Space) -> int:
        """Of a block, in pixels."""
        is_small = math.prod(space.extent) <= MOST_PIXELS_SEARCHED
        if is_small or self.norm == "l0" or not space.is_byte_picture:
            return 1
        side = max(USUAL_SIDE, BLOCKS_A_PIXEL * (self.side_seen or 0))
        return max(1, min(space.extent) // side)

    def around(self, row: Array, space: Space) -> Ball:
        if (width := self.width(space)) == 1:
            return super().around(row, space)
        centre = reduced(row, width).astype(np.float32)
        centre.flags.writeable = False
        fields: dict[str, Any] = vars(space) | {"shape": centre.shape}
        blocks = BlockSpace(**fields, original=row, centre=centre, width=width, norm=self.norm)
        if self.norm == "linf":
            return LinfBall(centre, blocks, self.radius(space))
        return BlockL2Ball(centre, blocks, self.radius(space) / width)


@dataclass(frozen=True, kw_only=True)
class BlockSpace(Space):
    """Its points are small pictures, and its rows are the original with their change."""

    original: Array = field(compare=False)
    centre: Array = field(compare=False)
    width: int
    norm: Norm

    def to_row(self, point: Array, *, rounded: bool = True) -> Array:
        change = (self.nearest(point) - self.centre).astype(np.int16)
        # Holding each pixel within these limits first lets bytes be added without overflow.
        least, most, added = (
            np.repeat(values.astype(np.uint8), self.width, axis=1)[:, : self.original.shape[1]]
            for values in (-change.clip(max=0), WHITE - change.clip(min=0), change)
        )
        row = np.empty_like(self.original)
        for offset in range(self.width):
            lines = row[offset :: self.width]
            np.maximum(self.original[offset :: self.width], least[: len(lines)], out=lines)
            np.minimum(lines, most[: len(lines)], out=lines)
            lines += added[: len(lines)]
        return row

    def to_point(self, row: Array) -> Array:
        """A point that is exactly as far from the centre, in the norm, as the row is."""
        combine = np.maximum if self.norm == "linf" else np.add
        sizes, sums = np.zeros((2, len(self.centre), *row.shape[1:]), np.int32)
        for offset in range(self.width):
            lines = slice(offset, None, self.width)
            change = np.subtract(row[lines], self.original[lines], dtype=np.int32)
            sums[: len(change)] += change
            combine(sizes[: len(change)], np.square(change, out=change), out=sizes[: len(change)])
        starts = np.arange(0, row.shape[1], self.width)
        squares = combine.reduceat(sizes, starts, axis=1, dtype=np.float64)
        size = np.sqrt(squares) / (1 if self.norm == "linf" else self.width)
        signed = np.copysign(size, np.add.reduceat(sums, starts, axis=1))
        return np.asarray(self.centre + signed, np.float32)


class BlockL2Ball(L2Ball):
    def reported(self, distance: float) -> float:
        assert isinstance(self.space, BlockSpace)
        return super().reported(distance) * self.space.width
