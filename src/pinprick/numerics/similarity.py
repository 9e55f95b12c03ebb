"""How alike two pictures look."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

WINDOW = 7
MOST_ENTRIES, STRIPS = 8_000_000, 64
"""SSIM takes 15 copies of its input, so a larger one is measured on evenly spaced strips."""


def ssim(first: NDArray[Any], second: NDArray[Any], span: float) -> float | None:
    """The structural similarity of two H x W x C arrays, if they are large enough to have one."""
    from skimage.metrics import structural_similarity

    if min(first.shape[:2]) < WINDOW:
        return None
    strips = [slice(None)]
    if first.size > MOST_ENTRIES:
        height = max(WINDOW, MOST_ENTRIES // (STRIPS * first[0].size))
        tops = np.unique(np.linspace(0, len(first) - height, STRIPS, dtype=int))
        strips = [slice(top, top + height) for top in tops]
    scores = [
        structural_similarity(first[strip], second[strip], data_range=span, channel_axis=2)
        for strip in strips
    ]
    return float(np.mean(scores))
