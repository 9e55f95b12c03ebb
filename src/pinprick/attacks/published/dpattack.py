"""DPAttack: start ADBA from a pattern fitted to the picture, and flip whole runs of it."""

import numpy as np
import scipy

from pinprick.attacks.base import Search, Steps, Target, attack
from pinprick.attacks.published.adba import Density, along, flip_blocks
from pinprick.core.space import Array

BLOCK = 8
"""The authors' best size on ResNet-50."""
SEARCH_ROUNDS = 5
"""Enough to tell the two starts apart; the block flips refine the radius."""


@attack(
    about="Flips runs of a pattern fitted to the picture",
    origin="Liu et al. 2026",
    norms=["linf"],
    worst_case=False,
    shrinks=True,
)
def dpattack(target: Target) -> Search:
    starts = [_flat_signs(change(target)) for change in (_spectral_noise, _coloured_blocks)]
    pattern, radius = yield from _better(target, starts)
    cuts = np.concatenate([[0], np.flatnonzero(np.diff(pattern)) + 1, [pattern.size]])
    yield from flip_blocks(target, pattern, radius, cuts, Density(0.01401, 0.0292, 2.372, -0.01585))


def _better(target: Target, patterns: list[Array]) -> Steps[tuple[Array, float]]:
    """Bisect the radius of both at once, dropping one as soon as the other does better."""
    low, high = (0.0 if target.minimize else target.ball.radius / 2), target.space.span
    for _ in range(SEARCH_ROUNDS + target.minimize):
        trial = max(low, high / 64) ** 0.5 * high**0.5
        fooling = []
        for pattern in patterns:
            if (yield along(target, pattern, trial)).fooled:
                fooling.append(pattern)
        low, high = (low, trial) if fooling else (trial, high)
        patterns = fooling or patterns
    return patterns[0], high


def _spectral_noise(target: Target) -> Array:
    """Luminance noise, strongest in the frequencies that vary most between the picture's blocks."""
    spectra = scipy.fft.dctn(
        _blocks(target.x.mean(axis=2, keepdims=True)), axes=(1, 3), norm="ortho"
    )
    spread = np.log1p((spectra * (255 / target.space.span)).var(axis=(0, 2), keepdims=True))
    noise = scipy.fft.idctn(target.noise(*spectra.shape) * spread, axes=(1, 3), norm="ortho")
    return np.broadcast_to(_unblocked(noise, target), target.x.shape)


def _coloured_blocks(target: Target) -> Array:
    """Random colours blended into the Haar low band, with the detail bands removed."""
    blocks = _blocks(target.x)
    means = blocks.mean(axis=(1, 3), keepdims=True)
    colours = target.rng.uniform(target.space.low, target.space.high, means.shape)
    return _unblocked((means + colours) / 2 - blocks, target)


def _blocks(x: Array) -> Array:
    padded = np.pad(x, [(0, -x.shape[0] % BLOCK), (0, -x.shape[1] % BLOCK), (0, 0)], mode="edge")
    return padded.reshape(padded.shape[0] // BLOCK, BLOCK, -1, BLOCK, x.shape[2])


def _unblocked(blocks: Array, target: Target) -> Array:
    height, width, _ = target.x.shape
    return blocks.reshape(len(blocks) * BLOCK, -1, blocks.shape[-1])[:height, :width]


def _flat_signs(change: Array) -> Array:
    return np.where(change.transpose(2, 0, 1).ravel() >= 0, 1, -1).astype(np.int8)
