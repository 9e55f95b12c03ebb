"""The directions that a function amplifies most, from its values alone.

The solvers are generators. They yield a direction v and are sent the pair (u, J u), where u is the
direction that could really be tried: v, but for any rounding and clipping.
"""

import math
import queue
import threading
from collections.abc import Callable, Generator
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[Any]
type Solver = Literal["arnoldi", "eigsh"]
type Products[Result] = Generator[Array, tuple[Array, Array], Result]

NEGLIGIBLE = 1e-3
"""A direction is new if this share of it lies outside those already tried."""
ARNOLDI_FIRST = 12


class Amplified(NamedTuple):
    directions: Array
    """Orthonormal, the most amplified first."""
    gains: Array
    """|J v| / |v| for each."""
    queries: int


class Subspace:
    """Orthonormal directions and their responses. Its SVD is exact for the space they span."""

    def __init__(self, size: int, most: int) -> None:
        self.count, self.most = 0, min(most, size)
        self._basis = np.empty((self.most, size), np.float32)
        self._responses = np.empty((self.most, 0), np.float32)
        self._gram = np.zeros((self.most, self.most))

    def novel(self, vector: Array) -> tuple[Array, Array]:
        """The part of a vector outside the subspace, and its coordinates within."""
        basis, coordinates = self._basis[: self.count], np.zeros(self.count, np.float32)
        for _ in range(2):  # Once is not enough in single precision.
            overlap = np.einsum("ij,j", basis, vector)
            vector, coordinates = vector - np.einsum("i,ij", overlap, basis), coordinates + overlap
        return vector, coordinates

    def add(self, direction: Array, response: Array) -> None:
        if not self.count:
            self._responses = np.empty((self.most, response.size), np.float32)
        rest, coordinates = self.novel(direction.astype(np.float32))
        if self.count < self.most and (size := _length(rest)) > NEGLIGIBLE * _length(direction):
            known = np.einsum("i,ij", coordinates, self._responses[: self.count])
            self._basis[self.count], self._responses[self.count] = (
                rest / size,
                (response - known) / size,
            )
            self.count += 1
            overlaps = self._responses[: self.count] @ self.last_response
            self._gram[self.count - 1, : self.count] = overlaps

    @property
    def last_response(self) -> Array:
        return np.asarray(self._responses[self.count - 1])

    def strongest(self, k: int) -> tuple[Array, Array]:
        mixes, gains = self._singular()
        return mixes[:k] @ self._basis[: self.count], gains[:k]

    @property
    def strongest_response(self) -> Array:
        return np.asarray(self._singular()[0][0] @ self._responses[: self.count])

    @property
    def gain(self) -> float:
        return float(self._singular()[1].max(initial=0))

    def _singular(self) -> tuple[Array, Array]:
        squares, mixes = np.linalg.eigh(self._gram[: self.count, : self.count], UPLO="L")
        return mixes.T[::-1].astype(np.float32), np.sqrt(np.maximum(squares[::-1], 0))


def solve(
    grid: tuple[int, ...],
    output: tuple[int, ...],
    products: int,
    k: int,
    solver: Solver,
    rng: np.random.Generator,
) -> Products[Subspace]:
    """A subspace meant to hold the `k` strongest directions, from at most `products` products."""
    size, fold = math.prod(grid), _folding(output, grid, rng)
    subspace = Subspace(size, products)
    if solver == "eigsh" and min(size, products) > 2:
        subspace.add(*(yield (yield from _eigsh(size, products - 1, fold, rng))))
        return subspace
    # Arnoldi's recurrence needs no symmetry, but it ends at the largest eigenvalue, and a gain can
    # be far larger. So noise where the output moves most takes over for as long as it adds more.
    folded, promise = np.zeros(size, np.float32), {"arnoldi": 0.0, "noise": 0.0}
    for _ in range(products):
        if (before := subspace.count) == subspace.most:
            break
        gain, settled = subspace.gain, k == 1 and before >= ARNOLDI_FIRST
        if before == ARNOLDI_FIRST:
            promise["noise"] = 2 * promise["arnoldi"]
        kind = "noise" if settled and promise["noise"] > promise["arnoldi"] else "arnoldi"
        if kind == "noise":
            wanted = _noise_near(fold(subspace.strongest_response).reshape(grid), rng)
        else:
            wanted = folded
        vector = subspace.novel(wanted)[0]
        if _length(vector) <= NEGLIGIBLE * _length(wanted):
            vector = subspace.novel(rng.standard_normal(size, dtype=np.float32))[0]
        subspace.add(*(yield vector))
        promise[kind] += (subspace.gain - gain - promise[kind]) / 3
        if kind == "arnoldi":
            folded = fold(subspace.last_response) if subspace.count > before else folded * 0
    return subspace


def _eigsh(
    size: int, products: int, fold: Callable[[Array], Array], rng: np.random.Generator
) -> Products[Array]:
    """The paper's solver, which takes J to be symmetric. If it runs out, the best vector it tried.

    ARPACK calls the operator itself, so it runs on a thread that waits for each product.
    """
    from scipy.sparse import linalg

    asked: queue.SimpleQueue[Array | None] = queue.SimpleQueue()
    answered: queue.SimpleQueue[Array | None] = queue.SimpleQueue()

    def product(vector: Array) -> Array:
        asked.put(vector.ravel().copy())
        if (response := answered.get()) is None:
            raise linalg.ArpackError(-1)
        return response

    def converge() -> None:
        operator = linalg.LinearOperator((size, size), product, dtype=np.float64)
        try:
            found.append(linalg.eigsh(operator, 1, which="LM", v0=start, tol=1e-3, rng=0)[1][:, 0])
        except linalg.ArpackError:
            pass
        finally:
            asked.put(None)

    start, most = rng.standard_normal(size), -1.0
    found = [start]
    threading.Thread(target=converge, daemon=True).start()
    try:
        while (vector := asked.get()) is not None and (products := products - 1) >= 0:
            tried, response = yield vector
            scale = _length(vector) / (_length(tried) or 1)
            if (gain := _length(response) / (_length(tried) or 1)) > most:
                found[:], most = [vector], gain
            answered.put(fold(response).astype(np.float64) * scale)
    finally:
        answered.put(None)
    return found[-1]


def _folding(
    output: tuple[int, ...], grid: tuple[int, ...], rng: np.random.Generator
) -> Callable[[Array], Array]:
    """A way back from flat responses to flat directions on `grid`, in place of the transpose."""
    size = math.prod(grid)
    if math.prod(output) == size:
        return lambda response: response
    for axis in (0, len(output) - 1):
        if len(output) > 1 and math.prod(output) == size * output[axis]:
            return _ChannelMix(output, axis)

    def spread(response: Array) -> Array:
        # Where the output moved is the only hint of where the input matters.
        energy = np.square(response).reshape(output)
        while energy.ndim > len(grid):
            energy = energy.sum(axis=-1 if len(grid) == 1 else 0)
        energy = energy.reshape(energy.shape + (1,) * (len(grid) - energy.ndim))
        nearest = np.ix_(
            *(np.arange(n) * have // n for n, have in zip(grid, energy.shape, strict=True))
        )
        return np.asarray(energy[nearest].ravel() * rng.standard_normal(size, dtype=np.float32))

    return spread


def _noise_near(field: Array, rng: np.random.Generator) -> Array:
    envelope = np.sqrt(scipy.ndimage.gaussian_filter(np.square(field), 2))
    noise = scipy.ndimage.gaussian_filter(rng.standard_normal(field.shape, dtype=np.float32), 1)
    return np.asarray(envelope * noise).ravel()


class _ChannelMix:
    """Folds several output planes into one, by the mix that the first response favours."""

    def __init__(self, output: tuple[int, ...], axis: int) -> None:
        self.output, self.axis = output, axis
        self.mix: Array | None = None

    def __call__(self, response: Array) -> Array:
        planes = np.moveaxis(response.reshape(self.output), self.axis, 0).reshape(
            self.output[self.axis], -1
        )
        if self.mix is None:
            self.mix = np.linalg.eigh(planes @ planes.T)[1][:, -1]
        return np.asarray(np.einsum("i,ij", self.mix, planes))


def step_size(span: float, *dtypes: np.dtype[Any]) -> float:
    """The largest change to one entry that balances rounding error against curvature."""
    precisions = [np.finfo(dtype).eps if dtype.kind == "f" else 1 / 4096 for dtype in dtypes]
    return span * math.sqrt(float(max(precisions)))


def amplified_directions(
    f: Callable[[Array], ArrayLike],
    x: ArrayLike,
    k: int = 1,
    *,
    queries: int = 40,
    solver: Solver = "arnoldi",
    seed: int = 0,
) -> Amplified:
    """The `k` directions at `x` that `f` amplifies most, of those that `queries` calls can find.

    `f` takes one array like `x` and returns any array. An integer `x` is probed in whole steps.
    """
    x = np.asarray(x)
    if not 1 <= k <= min(queries - 1, x.size) or solver not in ("arnoldi", "eigsh"):
        raise ValueError("k must be from 1 to queries - 1, and solver arnoldi or eigsh")
    if solver == "eigsh" and k > 1:
        raise ValueError("eigsh finds one direction only")
    clean, rng = np.array(f(x.copy())), np.random.default_rng(seed)
    whole = x.dtype.kind != "f"
    step = max(step_size(float(np.abs(x * 1.0).max()) or 1.0, x.dtype, clean.dtype), 2 * whole)
    search, calls = solve(x.shape, clean.shape, queries - 1, k, solver, rng), 1
    try:
        vector = next(search)
        while True:
            probe = x + (step / np.abs(vector).max() * vector).reshape(x.shape).astype(np.float64)
            if whole:
                probe = np.rint(probe).clip(np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
            probe, calls = probe.astype(x.dtype), calls + 1
            moved = np.subtract(probe, x, dtype=float).ravel()
            vector = search.send((moved, (np.asarray(f(probe), float) - clean).ravel()))
    except StopIteration as done:
        directions, gains = done.value.strongest(k)
    return Amplified(directions.reshape(-1, *x.shape), gains, calls)


def _length(vector: Array) -> float:
    return math.sqrt(np.einsum("i,i", vector, vector, dtype=np.float64))
