"""Arrays as small pictures that a page can embed."""

import base64
import colorsys
import io
import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from pinprick.core.space import Array, Space

SIDE, LARGEST_SOURCE = 256, 1024
WAVE_SIZE = (512, 256)
PALETTE = np.array([colorsys.hsv_to_rgb(n * 0.381966 % 1, 0.85, 1.0) for n in range(256)])
type Style = Literal["found", "lost", "new"]
COLOURS: dict[Style, str] = {"found": "#0a7d3b", "lost": "#e01e1e", "new": "#c76a00"}
DASH, LINE, TEXT = 7, 3, 15
"""In pixels of a preview, which a page shows at about half its size."""


class Mark(NamedTuple):
    corners: tuple[float, float, float, float]
    text: str
    style: Style


def shown(row: Array, space: Space) -> Array:
    """One plane, or a waveform, on the scale 0 to 1. Of a volume or a video, the middle slice."""
    row = row if space.channel_axis is None else np.moveaxis(row, space.channel_axis, -1)
    plane = _thinned(middle(row.reshape(*space.extent, -1), 1), channel_axes=1)
    levels = replace(space, shape=plane.shape, channel_axis=plane.ndim - 1).to_point(plane)
    return np.asarray((levels.reshape(plane.shape) - space.low) / (space.span or 1))


def _thinned(plane: Array, channel_axes: int = 0) -> Array:
    """Every nth pixel of a picture that is far larger than it will be shown."""
    step = max(1, max(plane.shape[:2]) // LARGEST_SOURCE)
    return plane[::step, ::step] if plane.ndim == 2 + channel_axes else plane


def middle(values: Array, channel_axes: int = 0) -> Array:
    while values.ndim > 2 + channel_axes:
        axis = int(np.argmin(values.shape[: values.ndim - channel_axes]))
        values = values.take(values.shape[axis] // 2, axis)
    return values


def magnified(change: Array) -> tuple[Array, float]:
    """A difference around mid-grey, and how many times it is enlarged."""
    sizes = np.abs(change[change != 0])
    factor = max(1.0, 0.5 / float(np.quantile(sizes, 0.98))) if sizes.size else 1.0
    return 0.5 + factor * change, factor


def overlaid(picture: Array, labels: Array) -> Array:
    labels = _thinned(middle(labels))
    grey = picture.mean(axis=2, keepdims=True)
    tinted = 0.5 * grey + 0.5 * PALETTE[labels.astype(int) * (labels.dtype != bool) % 256]
    return np.asarray(np.where(labels[..., None], tinted, grey) if labels.dtype == bool else tinted)


def embedded(values: Array, marks: Sequence[Mark] = (), width: int = 1) -> str:
    """A data URL: of a picture for H x W x C values, of a waveform for T x C.

    The marks are in the pixels of a picture of this `width`.
    """
    if values.ndim == 2:
        return _data_url(_waveform(values[:, 0]))
    image = _picture(values)
    return _data_url(_marked(image, marks, image.width / width) if marks else image)


def plotted(clean: Array, changed: Array) -> str:
    """A data URL of two series on one scale, the clean one in grey."""
    width, height = WAVE_SIZE
    low, high = min(clean.min(), changed.min()), max(clean.max(), changed.max())
    image = Image.new("RGB", WAVE_SIZE, "#f4f6f9")
    for series, colour in ((clean, "#8a94a3"), (changed, "#b3261e")):
        shown = series[:: -(-len(series) // width)]
        xs = np.linspace(0.03, 0.97, len(shown)) * width
        ys = (0.92 - 0.84 * (shown - low) / (high - low or 1)) * height
        points = list(zip(xs.tolist(), ys.tolist(), strict=True))
        ImageDraw.Draw(image).line(points, colour, width=5, joint="curve")
    return _data_url(image)


def _data_url(image: Image.Image) -> str:
    image.save(buffer := io.BytesIO(), "JPEG", quality=90, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def _picture(values: Array) -> Image.Image:
    values = values if values.shape[2] == 3 else values.mean(axis=2)
    image = Image.fromarray(np.rint(values.clip(0, 1) * 255).astype(np.uint8))
    if max(image.size) <= SIDE // 2:
        factor = SIDE // max(image.size)
        return image.resize((image.width * factor, image.height * factor), Image.Resampling.NEAREST)
    image.thumbnail((SIDE * 3 // 2, SIDE * 3 // 2))
    return image


def _marked(image: Image.Image, marks: Sequence[Mark], scale: float) -> Image.Image:
    draw = ImageDraw.Draw(image := image.convert("RGB"))
    for mark in marks:
        left, top, right, bottom = (value * scale for value in mark.corners)
        outline = np.array(
            [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
        )
        for start, end in itertools.pairwise(outline):
            dashes = max(1, int(np.hypot(*(end - start)) / DASH / 2)) if mark.style == "lost" else 0
            for dash in np.linspace(start, end, 2 * dashes + 2).reshape(-1, 4):
                draw.line(dash.tolist(), COLOURS[mark.style], LINE)
        # A lost object's name goes at the bottom, clear of the name of whatever replaced it.
        place = (left + LINE, max(0, bottom - TEXT - LINE) if mark.style == "lost" else top)
        draw.rectangle(draw.textbbox(place, mark.text, font_size=TEXT), COLOURS[mark.style])
        draw.text(place, mark.text, "white", font_size=TEXT)
    return image


def _waveform(values: Array) -> Image.Image:
    width, height = WAVE_SIZE
    starts = np.arange(width) * len(values) // width
    tops, bottoms = (
        (1 - extreme.reduceat(values, starts)) * (height - 1)
        for extreme in (np.maximum, np.minimum)
    )
    image = Image.new("RGB", WAVE_SIZE, "#f4f6f9")
    outline = [*enumerate(tops.tolist()), *reversed(list(enumerate(bottoms.tolist())))]
    ImageDraw.Draw(image).polygon(outline, fill="#1f5fbf", outline="#1f5fbf")
    return image
