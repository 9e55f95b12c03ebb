"""Image files, read as a viewer shows them and at their full depth."""

import io
import warnings

import imagecodecs
import numpy as np
from PIL import Image, UnidentifiedImageError

from pinprick.core.errors import SampleError
from pinprick.core.extras import require
from pinprick.core.framing import MOST_PIXELS
from pinprick.core.space import Array

# TIFF and EXIF tags.
ORIENTATION, BITS_PER_SAMPLE, PLANAR = 0x112, 0x102, 0x11C
FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "JPEG2000")


def decode(content: bytes, *, as_mask: bool = False, as_indices: bool = False) -> Array:
    """Upright H x W x 1 or H x W x 3 pixels.

    In a mask, what is transparent is 0 instead of white. `as_indices` leaves a palette unapplied.
    """
    image = _open(content)
    # A JPEG's further frames are previews or depth maps.
    if getattr(image, "is_animated", False) and image.format != "MPO":
        raise SampleError("has several frames or pages; save the one to test as a file of its own")
    orientation = image.getexif().get(ORIENTATION, 1)
    pixels = _deep_colour(image, content)
    if pixels is None:
        pixels = np.asarray(image) if as_indices and image.mode in ("P", "1") else _shown(image)
        orientation = image.getexif().get(ORIENTATION, 1)  # Pillow turns a TIFF as it loads it.
    pixels = np.atleast_3d(pixels).astype(np.uint8 if pixels.dtype == bool else pixels.dtype)
    if pixels.shape[2] in (2, 4):
        pixels = _opaque_part(pixels) if as_mask else _over_white(pixels)
    return _upright(pixels, orientation)


def _open(content: bytes) -> Image.Image:
    if content[4:8] == b"ftyp" and b"avif" not in content[:64]:
        heif = require("pillow_heif", "heic").open_heif(io.BytesIO(content))
        _check_size(*heif.size)
        return heif.to_pillow()  # type: ignore[no-any-return]  # Already upright.
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        try:
            image = Image.open(io.BytesIO(content), formats=FORMATS)
        except UnidentifiedImageError:
            raise SampleError("not an image file, or a damaged one") from None
    _check_size(*image.size)
    return image


def _check_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise SampleError(f"{width} x {height} is over the limit of {MOST_PIXELS:,} pixels")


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
    mode += "A" * image.has_transparency_data
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _over_white(pixels: Array) -> Array:
    white = np.iinfo(pixels.dtype).max
    colour, opacity = pixels[..., :-1], pixels[..., -1:] / np.float32(white)
    return np.asarray(np.rint(colour * opacity + white * (1 - opacity)), pixels.dtype)


def _opaque_part(pixels: Array) -> Array:
    opaque = pixels[..., -1:] > np.iinfo(pixels.dtype).max // 2
    drawn = np.where(opaque, pixels[..., :-1], 0)
    # Black on a transparent ground would be an empty mask, so there the opacity is the mask.
    return drawn if drawn.any() or opaque.all() else opaque.astype(np.uint8) * 255


def _upright(pixels: Array, orientation: int) -> Array:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels
