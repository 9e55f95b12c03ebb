"""Arrays as small pictures that a page can embed."""

import base64
import colorsys
import io

import numpy as np
from PIL import Image, ImageDraw

from pinprick.core.space import Array, Space

SIDE = 256
WAVE_SIZE = (512, 256)
PALETTE = np.array([colorsys.hsv_to_rgb(n * 0.381966 % 1, 0.85, 1.0) for n in range(256)])


def shown(row: Array, space: Space) -> Array:
    """One plane, or a waveform, on the scale 0 to 1. Of a volume or a video, the middle slice."""
    return (middle(space.to_point(row).reshape(*space.extent, -1), 1) - space.low) / (
        space.span or 1
    )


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
    labels = middle(labels)
    grey = picture.mean(axis=2, keepdims=True)
    tinted = 0.5 * grey + 0.5 * PALETTE[labels.astype(int) * (labels.dtype != bool) % 256]
    return np.asarray(np.where(labels[..., None], tinted, grey) if labels.dtype == bool else tinted)


def embedded(values: Array) -> str:
    """A data URL: of a picture for H x W x C values, of a waveform for T x C."""
    return _data_url(_waveform(values[:, 0]) if values.ndim == 2 else _picture(values))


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
