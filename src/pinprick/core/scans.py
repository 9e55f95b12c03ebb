"""A grey scan that is attacked in its own units, and that the model sees as a viewer shows it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pinprick.core.space import Array, Space


@dataclass(frozen=True, kw_only=True)
class ShownScan(Space):
    black: float
    white: float
    """The values at the two ends of the window. Black is the greater in a MONOCHROME1 scan."""

    def show(self, values: Any) -> Any:
        """An array or a tensor of scans, as grey levels from 0 to 255 with a last axis of one."""
        levels = (values - self.black) * (255 / (self.white - self.black))
        return levels.clip(0, 255)[..., None]

    def picture(self, channels: int = 1) -> Space:
        return Space((*self.shape, channels), np.dtype(np.uint8), 0, 255, 255, True, 2, "image")


def as_picture(values: Array, space: Space) -> Array:
    """One input or a batch, as the bytes that a model sees if it is of scans; else unchanged."""
    return np.rint(space.show(values)).astype(np.uint8) if isinstance(space, ShownScan) else values
