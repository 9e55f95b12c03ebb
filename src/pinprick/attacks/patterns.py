"""Fields of the input's shape: repeated tiles, gratings, windows and the input's own detail."""

import math

import numpy as np
import scipy  # Its parts load on first use, since each takes longer than a small run does.
from PIL import Image

from pinprick.core.balls import length
from pinprick.core.space import Array

Shape = tuple[int, ...]


def normalised(field: Array) -> Array:
    return field * np.float32(math.sqrt(field.size) / (length(field) or 1))


def in_channels(field: Array, channels: int) -> Array:
    if field.shape[2] == channels:
        return field
    return np.repeat(field.mean(axis=2, keepdims=True), channels, axis=2)


def repeated(tile: Array, shape: Shape, offset: tuple[int, int] = (0, 0)) -> Array:
    """The tile, wrapped around or cut short until it has the shape."""
    tile = in_channels(tile, shape[2])
    if tile.shape == shape and offset == (0, 0):
        return tile
    rows, columns = ((np.arange(shape[axis]) + offset[axis]) % tile.shape[axis] for axis in (0, 1))
    return np.asarray(tile.take(columns, axis=1).take(rows, axis=0))


def zoomed(tile: Array, zoom: float) -> Array:
    """Interpolated around its edges, so that it still repeats without a seam."""
    if zoom == 1:
        return tile
    for axis, old in enumerate(tile.shape[:2]):
        new = round(old * zoom)
        before, share = np.divmod((np.arange(new) + 0.5) * old / new - 0.5, 1)
        first, second = (tile.take(before.astype(int) + n, axis, mode="wrap") for n in (0, 1))
        tile = first + (second - first) * share.astype(np.float32).reshape(-1, *[1] * (2 - axis))
    return normalised(tile)


def resized(field: Array, shape: Shape) -> Array:
    if field.shape[:2] != shape[:2]:
        planes = (Image.fromarray(plane) for plane in field.astype(np.float32).transpose(2, 0, 1))
        size, smoothly = (shape[1], shape[0]), Image.Resampling.BILINEAR
        field = np.dstack([np.asarray(plane.resize(size, smoothly)) for plane in planes])
    return in_channels(field, shape[2])


def grating(shape: Shape, period: float, angle: float, colour: Array, phase: float = 0.0) -> Array:
    """A plane wave with a mean square of one, if the colour has."""
    down = np.arange(shape[0]) * (2 * math.pi * math.sin(angle) / period) + phase
    across = np.arange(shape[1]) * (2 * math.pi * math.cos(angle) / period)
    # sin(a + b) as two outer products, which is far cheaper than a sine for each entry.
    left = np.float32(math.sqrt(2)) * np.stack([np.sin(down), np.cos(down)]).astype(np.float32)
    right = [np.outer(wave(across), colour).astype(np.float32).ravel() for wave in (np.cos, np.sin)]
    return (np.outer(left[0], right[0]) + np.outer(left[1], right[1])).reshape(shape)


def spotlight(shape: Shape, width: float, centre: tuple[float, ...] = (0.0, 0.0)) -> Array:
    """A Gaussian window. For its width and centre, each axis runs from -1 to 1."""
    down, across = (
        np.exp(-0.5 * (((np.arange(n) + 0.5) * 2 / n - 1 - middle) / width) ** 2 * (n > 1)).astype(
            np.float32
        )
        for n, middle in zip(shape, centre, strict=False)
    )
    return np.outer(down, np.repeat(across, shape[2])).reshape(shape)


def high_pass(x: Array, width: int = 7) -> Array:
    """Each entry less the mean of the square around it, with the edges carried outward."""
    means = x
    for axis, count in enumerate(x.shape[:2]):
        if count > 1:
            padded = means.take(np.arange(count + width - 1) - width // 2, axis, mode="clip")
            means = _running_sums(padded.swapaxes(0, axis), width).swapaxes(0, axis) / width
    return np.asarray(x - means)


def _running_sums(lines: Array, width: int) -> Array:
    """Of each `width` lines in a row. Doubling takes few passes, and loses no precision."""
    if width == 1:
        return lines
    halves = _running_sums(lines[: len(lines) - width % 2], width // 2)
    sums = halves[: -(width // 2)] + halves[width // 2 :]
    if width % 2:
        sums += lines[width - 1 :]
    return np.asarray(sums)


def cosines(count: int) -> Array:
    """The orthonormal cosine transform as a matrix, with one frequency a row."""
    waves = np.cos(np.outer(np.arange(count), np.arange(count) + 0.5) * math.pi / count)
    return np.asarray(waves / np.linalg.norm(waves, axis=1, keepdims=True))


def low_frequencies(shape: Shape, share: float, rng: np.random.Generator) -> Array:
    """Unit-length Gaussian noise in the lowest `share` of each axis's DCT frequencies."""
    height, width, channels = shape
    low = rng.standard_normal(
        (channels, math.ceil(height * share), math.ceil(width * share)), np.float32
    )
    field = scipy.fft.idct(low, n=height, axis=1, norm="ortho")
    field = scipy.fft.idct(field, n=width, axis=2, norm="ortho")
    return np.ascontiguousarray(field.transpose(1, 2, 0) / length(low))
