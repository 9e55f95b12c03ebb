"""Robust PCA: a matrix as the sum of a low-rank and a sparse one."""

import functools
import math
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import ThreadpoolController

type Matrix = NDArray[Any]
type Solver = Literal["ialm", "ircur"]

# The Gram matrix squares the condition number, so single precision gives out below this.
SINGLE_PRECISION_TOLERANCE = 1e-3
# Overshooting each step lets the penalty grow faster than the usual 1.5, and still end nearer.
RELAXATION, GROWTH = 1.6, 1.7


class Parts(NamedTuple):
    low_rank: Matrix
    sparse: Matrix


def decompose(
    image: ArrayLike,
    *,
    solver: Solver = "ialm",
    sparsity: float = 1.0,
    rank: int = 10,
    tolerance: float = 1e-3,
) -> Parts:
    """Split each channel of an H x W or H x W x C image. The parts add up to it, in its units.

    `ialm` solves principal component pursuit with lambda = sparsity / sqrt(max(H, W)). `ircur`
    looks for a low-rank part of the given `rank`.
    """
    values = np.asarray(image)
    if values.ndim not in (2, 3) or values.size == 0 or not np.isfinite(values).all():
        raise ValueError(f"expected a finite H x W or H x W x C image, not shape {values.shape}")
    if solver not in ("ialm", "ircur") or min(sparsity, rank, tolerance) <= 0:
        raise ValueError("solver must be ialm or ircur; sparsity, rank and tolerance, positive")
    values = values.astype(np.float32 if tolerance >= SINGLE_PRECISION_TOLERANCE else np.float64)
    planes = np.moveaxis(np.atleast_3d(values), -1, 0)

    def split(plane: Matrix) -> Matrix:
        if not (scale := np.abs(plane).max()):
            return plane
        if solver == "ircur":
            return np.asarray(_ircur(plane / scale, rank, tolerance) * scale)
        return np.asarray(_ialm(plane / scale, sparsity, tolerance) * scale)

    # Matrices of this size are solved faster on one thread.
    with _thread_pools().limit(limits=1, user_api="blas"):
        sparse = np.stack([split(plane) for plane in planes], axis=-1).reshape(values.shape)
    return Parts(values - sparse, sparse)


@functools.cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401 (its own BLAS must be loaded to be found)

    return ThreadpoolController()


def _ialm(data: Matrix, sparsity: float, tolerance: float) -> Matrix:
    """The sparse part, by inexact augmented Lagrange multipliers (Lin, Chen and Ma)."""
    if data.shape[0] < data.shape[1]:
        return _ialm(np.ascontiguousarray(data.T), sparsity, tolerance).T
    weight = sparsity / math.sqrt(data.shape[0])
    size = float(np.linalg.norm(data))
    # The usual start, near the spectral norm, spends its first rounds with nothing to threshold.
    threshold = size / 10
    multiplier, sparse = np.zeros_like(data), np.zeros_like(data)
    while True:
        dense = data - sparse
        misfit = dense - _shrink_spectrum(dense + multiplier, threshold)
        remainder = sparse + multiplier + RELAXATION * misfit
        clipped = np.clip(remainder, -weight * threshold, weight * threshold)
        sparse = remainder - clipped
        residual = np.linalg.norm(clipped - multiplier) / RELAXATION
        if residual <= tolerance * size or threshold < 1e-9 * size:
            return np.asarray(sparse)
        multiplier, threshold = clipped / GROWTH, threshold / GROWTH


def _shrink_spectrum(tall: Matrix, threshold: float) -> Matrix:
    """Soft-threshold the singular values, computing only those that survive."""
    squares, vectors = scipy.linalg.eigh(
        tall.T @ tall, subset_by_value=(threshold**2, np.inf), driver="evr", check_finite=False
    )
    return np.asarray(((tall @ vectors) * (1 - threshold / np.sqrt(squares))) @ vectors.T)


def _ircur(data: Matrix, rank: int, tolerance: float) -> Matrix:
    """The sparse part, by iterated robust CUR (Cai, Hamm, Huang, Li and Wang)."""
    rng = np.random.default_rng(0)
    height, width = data.shape
    left, right = np.zeros((height, 1), data.dtype), np.zeros((1, width), data.dtype)
    threshold = 1.0

    def sample(count: int) -> Matrix:
        return np.unique(rng.integers(count, size=math.ceil(4 * rank * math.log(count + 1))))

    def without_outliers(observed: Matrix, fitted: Matrix) -> Matrix:
        return np.where(np.abs(observed - fitted) > threshold, fitted, observed)

    for _ in range(200):
        rows, columns = sample(height), sample(width)
        across = without_outliers(data[rows], left[rows] @ right)
        down = without_outliers(data[:, columns], left @ right[:, columns])
        u, values, vt = scipy.linalg.svd(
            across[:, columns], full_matrices=False, check_finite=False
        )
        kept = np.flatnonzero(values[:rank] > 1e-6 * values[0])
        left, right = down @ (vt[kept].T / values[kept]), u[:, kept].T @ across
        misfit = np.linalg.norm(across - left[rows] @ right)
        if misfit <= tolerance * np.linalg.norm(data[rows]):
            break
        threshold *= 0.7
    return np.asarray(data - without_outliers(data, left @ right))
