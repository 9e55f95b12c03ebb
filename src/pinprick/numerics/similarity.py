"""How alike two pictures look."""

from typing import Any

from numpy.typing import NDArray

WINDOW = 7


def ssim(first: NDArray[Any], second: NDArray[Any], span: float) -> float | None:
    """The structural similarity of two H x W x C arrays, if they are large enough to have one."""
    from skimage.metrics import structural_similarity

    if min(first.shape[:2]) < WINDOW:
        return None
    return float(structural_similarity(first, second, data_range=span, channel_axis=2))
