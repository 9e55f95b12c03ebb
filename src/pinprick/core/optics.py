"""What lies between a picture and a detector, which its boxes must be taken back through."""

import functools
from dataclasses import dataclass, field

import numpy as np

from pinprick.core.boxes import Placement, clipped
from pinprick.core.framing import Framing
from pinprick.core.settings import BoxFormat
from pinprick.core.space import Array
from pinprick.core.stages import Stage, pass_through

LARGEST_SHARE = 2.0
"""If no number is larger than this, boxes are in shares of the picture and not in pixels."""


@dataclass(frozen=True)
class Optics:
    framing: Framing = field(default_factory=Framing)
    """The model's own."""
    through: tuple[str, ...] = ()

    def canvas(self, extent: tuple[int, ...]) -> tuple[int, ...]:
        """The height and width that the model sees, for a picture of this extent."""
        return self.framing.size or _passed(extent, self.through)

    def in_picture(self, corners: Array, extent: tuple[int, ...], are_shares: bool) -> Array:
        """Corners as the model gave them, in the pixels of the picture that is attacked."""
        canvas, passed = self.canvas(extent), _passed(extent, self.through)
        corners = corners * (canvas[::-1] * 2) if are_shares else corners
        if canvas != extent or passed != extent:
            resizing = Placement(np.divide(passed, extent)[::-1], np.zeros(2))
            corners = resizing.undo(self.framing.placement(passed, canvas).undo(corners))
        return clipped(corners, extent)


@dataclass(frozen=True)
class DetectorHints:
    """What is known of a detector's output before any is seen."""

    box_format: BoxFormat | None = None
    is_ultralytics: bool = False
    rotated: bool = False
    optics: Optics = field(default_factory=Optics)


def are_shares(numbers: Array) -> bool:
    return bool(np.abs(numbers).max(initial=0) <= LARGEST_SHARE)


@functools.lru_cache(256)
def _passed(extent: tuple[int, ...], through: tuple[str, ...]) -> tuple[int, ...]:
    if not through:
        return extent
    blank = np.zeros((*extent, 1), np.uint8)
    return pass_through(blank, [Stage.parse(text) for text in through]).pixels.shape[:2]
