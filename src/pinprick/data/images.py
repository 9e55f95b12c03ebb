"""Image files, read as a viewer shows them and at their full depth."""

import io
import warnings
from dataclasses import dataclass
from typing import Literal

import imagecodecs
import numpy as np
from PIL import Image, UnidentifiedImageError

from pinprick.errors import SampleError
from pinprick.space import Array

MOST_PIXELS = 150_000_000
ORIENTATION, BITS_PER_SAMPLE, PHOTOMETRIC, PLANAR = 0x112, 0x102, 0x106, 0x11C
FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "JPEG2000")


@dataclass(frozen=True)
class Framing:
    """What a model needs of a picture."""

    size: tuple[int, int] | None = None
    """Height and width."""
    channels: int | None = None
    crop_share: float = 1.0
    """How much of the resized picture the central crop keeps."""
    mode: Literal["center", "squash", "border"] = "squash"
    resample: int = Image.Resampling.BILINEAR
    eight_bit: bool = False

    def apply(self, pixels: Array) -> Array:
        """Fit H x W x C pixels to the model."""
        if self.eight_bit and pixels.dtype == np.uint16:
            pixels = np.rint(pixels / 257).astype(np.uint8)
        if self.channels == 1 and pixels.shape[2] == 3:
            pixels = np.rint(pixels @ [[0.299], [0.587], [0.114]]).astype(pixels.dtype)
        pixels = self.resize(pixels, self.resample)
        return np.repeat(pixels, 3, 2) if self.channels == 3 and pixels.shape[2] == 1 else pixels

    def resize(self, pixels: Array, resample: int) -> Array:
        if self.size is None or pixels.shape[:2] == self.size:
            return pixels
        have, want = np.array(pixels.shape[:2]), np.array(self.size)
        scaled = np.floor(want / self.crop_share + 1e-6).astype(int)
        if self.mode != "squash":
            ratio = (scaled / have).max() if self.mode == "center" else (scaled / have).min()
            scaled = np.maximum(1, np.floor(have * ratio + 1e-6)).astype(int)
        if scaled.prod() > MOST_PIXELS:
            raise SampleError(f"{have[1]} x {have[0]} pixels is too narrow to resize for the model")
        pixels = _resampled(pixels, int(scaled[0]), int(scaled[1]), resample)
        if (short := np.maximum(0, want - scaled)).any():
            margins = [(n // 2, n - n // 2) for n in short]
            pixels = np.pad(pixels, [*margins, (0, 0)], mode="mean")
        top, left = np.rint((pixels.shape[:2] - want) / 2).astype(int)
        return pixels[top : top + want[0], left : left + want[1]]


def _resampled(pixels: Array, height: int, width: int, resample: int) -> Array:
    if pixels.dtype == np.uint8 and pixels.shape[2] == 3:
        return np.asarray(Image.fromarray(pixels).resize((width, height), resample))
    planes = [Image.fromarray(plane) for plane in np.moveaxis(pixels, 2, 0).astype(np.float32)]
    values = np.dstack([np.asarray(plane.resize((width, height), resample)) for plane in planes])
    limits = np.iinfo(pixels.dtype)
    return np.asarray(np.rint(values.clip(limits.min, limits.max)), pixels.dtype)


def decode(content: bytes, *, indices: bool = False) -> Array:
    """Upright H x W x 1 or H x W x 3 pixels. With `indices`, a palette is left unapplied."""
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        try:
            image = Image.open(io.BytesIO(content), formats=FORMATS)
        except UnidentifiedImageError:
            raise SampleError("not an image file, or a damaged one") from None
    if image.width * image.height > MOST_PIXELS:
        raise SampleError(
            f"{image.width} x {image.height} is over the limit of {MOST_PIXELS:,} pixels"
        )
    # A JPEG's further frames are previews or depth maps.
    if getattr(image, "is_animated", False) and image.format != "MPO":
        raise SampleError("has several frames or pages; save the one to test as a file of its own")
    orientation = image.getexif().get(ORIENTATION, 1)
    pixels = _deep_colour(image, content)
    if pixels is None:
        pixels = np.asarray(image) if indices and image.mode in ("P", "1") else _shown(image)
        orientation = image.getexif().get(ORIENTATION, 1)  # Pillow turns a TIFF as it loads it.
    pixels = np.atleast_3d(pixels).astype(np.uint8 if pixels.dtype == bool else pixels.dtype)
    return _upright(pixels if pixels.shape[2] in (1, 3) else _over_white(pixels), orientation)


def encode(pixels: Array) -> bytes:
    # Perturbed pictures barely compress, so spend little time on trying.
    return bytes(imagecodecs.png_encode(pixels, level=1, strategy=3, filter=16))


def _deep_colour(image: Image.Image, content: bytes) -> Array | None:
    """The forms that Pillow would cut to 8 bits or strip of their transparency."""
    if image.format == "PNG" and (
        content[24] == 16 or (image.mode in "1L" and image.has_transparency_data)
    ):
        return np.asarray(imagecodecs.png_decode(content))
    tags = getattr(image, "tag_v2", {})
    if image.mode in ("RGB", "RGBA") and 16 in tags.get(BITS_PER_SAMPLE, ()):
        pixels = np.asarray(imagecodecs.tiff_decode(content))
        return np.moveaxis(pixels, 0, -1) if tags.get(PLANAR) == 2 else pixels
    return None


def _shown(image: Image.Image) -> Array:
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.asarray(image)
        if image.mode == "F" or values.min() < 0 or values.max() > 65535:
            raise SampleError("holds floating-point, signed or 32-bit values; save it as .npy")
        return values.astype(np.uint16)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.asarray(image.convert(mode + "A" if image.has_transparency_data else mode))


def _over_white(pixels: Array) -> Array:
    white = np.iinfo(pixels.dtype).max
    colour, opacity = pixels[..., :-1], pixels[..., -1:] / np.float32(white)
    return np.asarray(np.rint(colour * opacity + white * (1 - opacity)), pixels.dtype)


def _upright(pixels: Array, orientation: int) -> Array:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels
