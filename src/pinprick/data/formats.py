"""Loading an input from any kind of file, with the format that saves its example without loss."""

import io
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from pinprick.core import png
from pinprick.core.errors import InputError, SampleError
from pinprick.core.framing import Framing
from pinprick.core.labels import ClassNames
from pinprick.core.space import Array, Column, Kind, Space, check_size, extremes, space_of
from pinprick.data import dicom, images, nifti, rasters, sounds
from pinprick.data.contents import Embedded, Source

MOST_FILE_BYTES = 2**30
IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".tif", ".tiff", ".bmp", ".gif"),
    *(".ppm", ".pgm", ".pbm", ".avif", ".jp2", ".heic", ".heif"),
)
SUFFIXES = (*IMAGE_SUFFIXES, *sounds.SUFFIXES, *nifti.SUFFIXES, *dicom.SUFFIXES, ".npy")


@dataclass(frozen=True)
class Needs:
    """What the model and the settings ask of inputs as they are loaded."""

    framing: Framing = Framing()  # noqa: RUF009 (it is frozen)
    bounds: tuple[float, float] | None = None
    bounds_are_guessed: bool = False
    columns: tuple[Column, ...] = ()
    bits: int | None = None
    """How many bits of a 16-bit picture are in use."""
    as_stored: bool = False
    """Leave a grey picture grey, where the model does not say what it takes."""
    shows_scans: bool = False
    """The model sees a grey scan as a picture."""
    window: tuple[float, float] | None = None
    """Its centre and width, if not as the scan states them."""
    class_names: ClassNames | None = None
    palette: tuple[tuple[tuple[int, ...], int], ...] = ()
    """The class of each colour in masks."""


class Format(Protocol):
    @property
    def suffix(self) -> str: ...

    def encode(self, row: Array) -> bytes: ...


class Png:
    suffix = ".png"

    def encode(self, row: Array) -> bytes:
        return png.encode(row)


class Npy:
    suffix = ".npy"

    def encode(self, row: Array) -> bytes:
        np.save(buffer := io.BytesIO(), row, allow_pickle=False)
        return buffer.getvalue()


@dataclass(frozen=True)
class Loaded:
    row: Array
    space: Space
    format: Format
    source_extent: tuple[int, ...]
    """Its extent before any resizing, which a mask must share."""
    reduced: bool = False
    """Whether it lost bits to suit the model."""
    brightest: int | None = None
    """The largest value of a 16-bit picture, which shows how many bits are in use."""


def load(source: Source, needs: Needs) -> Loaded:
    if isinstance(source, np.ndarray):
        return from_array(source, needs)
    return decode(name_of(source), read(source), needs)


def name_of(source: str | Embedded) -> str:
    return source.lower() if isinstance(source, str) else ""


def decode(name: str, content: bytes, needs: Needs) -> Loaded:
    name = name.lower()
    if name.endswith(".npy"):
        return from_array(read_npy(content), needs)
    if sounds.is_sound(name, content):
        row, space = sounds.read(content)
        return Loaded(row, space, sounds.Wav(space), space.extent)
    if name.endswith(nifti.SUFFIXES):
        row, saved_as = nifti.read(content)
        _check_finite(row)
        return Loaded(
            row, replace(_space(row, needs, "array"), channel_axis=None), saved_as, row.shape
        )
    if dicom.is_dicom(name, content):
        return _scan(*dicom.read(content), needs)
    if raster := rasters.read(content):
        return _raster(*raster, needs)
    return _picture(images.decode(content), needs)


def _scan(stored: Array, saved_as: dicom.Dicom, needs: Needs) -> Loaded:
    if saved_as.header.SamplesPerPixel == 1 and needs.shows_scans and stored.ndim == 2:
        row, shown = saved_as.shown(stored, needs.window)
        return Loaded(row, shown, saved_as, row.shape)
    if saved_as.header.SamplesPerPixel == 1:
        row, space = saved_as.rescaled(stored, needs.bounds)
        return Loaded(row, space, saved_as, row.shape)
    loaded = from_array(stored, needs)
    # A picture that is resized for the model no longer fits its header.
    return replace(loaded, format=saved_as if loaded.row.shape == stored.shape else Png())


def _raster(row: Array, saved_as: rasters.Tiff, needs: Needs) -> Loaded:
    _check_finite(row)
    axis = saved_as.channel_axis(row.shape)
    space = replace(_space(row, needs), channel_axis=axis, is_raster=axis is not None)
    return Loaded(row, space, saved_as, space.extent)


def _picture(pixels: Array, needs: Needs) -> Loaded:
    framing = replace(
        needs.framing, channels=needs.framing.channels or (None if needs.as_stored else 3)
    )
    white = 2 ** (needs.bits or 16) - 1
    brightest = int(pixels.max()) if pixels.dtype == np.uint16 else None
    if brightest and brightest > white:
        raise SampleError(f"holds the value {brightest}, which --bits {needs.bits} cannot")
    row = np.ascontiguousarray(framing.apply(pixels, white))
    check_size(row.shape, row.itemsize)
    row = np.minimum(row, white) if row.dtype == np.uint16 else row  # Resampling may overshoot.
    space = picture_space(row, white)
    return Loaded(row, space, Png(), pixels.shape[:2], row.dtype != pixels.dtype, brightest)


def read_example(name: str, content: bytes) -> Array:
    return decode(name, content, Needs(as_stored=True)).row


def picture_space(pixels: Array, white: int) -> Space:
    """Of H x W x C pixels. `white` is the top of their range, if they have 16 bits."""
    space = replace(space_of(pixels, "image"), channel_axis=2)
    return replace(space, high=white, unit=white) if pixels.dtype == np.uint16 else space


def from_array(values: Array, needs: Needs) -> Loaded:
    check_size(values.shape, values.itemsize)
    row = np.array(values, values.dtype.newbyteorder("="), order="C")
    _check_finite(row)
    space = _space(row, needs)
    extent = space.extent
    if space.kind == "image" and row.ndim == 3 and space.channel_axis == 2:
        row = np.ascontiguousarray(needs.framing.apply(row))
        space = replace(space, shape=row.shape)
    return Loaded(row, space, Npy(), extent)


def _space(row: Array, needs: Needs, kind: Kind | None = None) -> Space:
    if needs.columns:
        low, high = min(c.low for c in needs.columns), max(c.high for c in needs.columns)
        return Space(row.shape, row.dtype, low, high, columns=needs.columns)
    space = space_of(row, kind, needs.bounds)
    if space.kind != "array" or (needs.bounds and not needs.bounds_are_guessed):
        return space
    low, high = map(float, extremes(row))
    if not needs.bounds and low == high and len(space.extent) > 2:  # A blank volume has no scale.
        space = replace(space, low=low, high=high)
    return replace(space, range_is_guessed=True)


def _check_finite(values: Array) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise SampleError("holds NaN or infinite values")


def read(source: str | Path | Embedded) -> bytes:
    if isinstance(source, Embedded):
        return source.content.tobytes()
    if Path(source).stat().st_size > MOST_FILE_BYTES or not Path(source).is_file():
        raise SampleError("is not a plain file within the limit of 1 GiB")
    return Path(source).read_bytes()


def npy_header(file: Any) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """The shape and type that an .npy stream declares, before any memory is set aside for it."""
    npy = np.lib.format
    read = (
        npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    )
    shape, _, dtype = read(file)
    if dtype.hasobject:
        raise InputError("holds pickled objects, which are never loaded; save a plain array")
    return shape, dtype


def read_npy(content: bytes) -> Array:
    check_size(npy_header(io.BytesIO(content))[0])
    return np.asarray(np.load(io.BytesIO(content), allow_pickle=False))
