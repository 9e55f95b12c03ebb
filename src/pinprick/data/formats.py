"""Each kind of file that an input comes in, and that its example is saved in without loss."""

import gzip
import io
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from pinprick.core import png, wav
from pinprick.core.errors import InputError, SampleError
from pinprick.core.extras import require
from pinprick.core.framing import Framing
from pinprick.core.labels import ClassNames
from pinprick.core.space import Array, Column, Kind, Space, check_size, extremes, space_of
from pinprick.data import dicom, images, rasters
from pinprick.data.contents import Embedded, Source

MOST_FILE_BYTES = 2**30
IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".tif", ".tiff", ".bmp", ".gif"),
    *(".ppm", ".pgm", ".pbm", ".avif", ".jp2", ".heic", ".heif"),
)
AUDIO_SUFFIXES = (".wav", ".flac")
VOLUME_SUFFIXES = (".nii", ".nii.gz")
SUFFIXES = (*IMAGE_SUFFIXES, *AUDIO_SUFFIXES, *VOLUME_SUFFIXES, *dicom.SUFFIXES, ".npy")
SOUND_SIGNATURE = re.compile(rb"RIFF....WAVE|fLaC|OggS|ID3", re.S)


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
class Wav:
    space: Space
    suffix = ".wav"

    def encode(self, row: Array) -> bytes:
        return wav.encode(row, self.space)


@dataclass(frozen=True)
class Nifti:
    kind: Any
    header: Any
    suffix = ".nii"

    def encode(self, row: Array) -> bytes:
        volume = self.kind(row, None, self.header, dtype=row.dtype)
        volume.header.set_slope_inter(1, 0)
        return bytes(volume.to_bytes())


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
    if name.endswith(AUDIO_SUFFIXES) or SOUND_SIGNATURE.match(content):
        return _audio(content)
    if name.endswith(VOLUME_SUFFIXES):
        row, saved_as = read_nifti(content)
        return Loaded(
            row, replace(_space(row, needs, "array"), channel_axis=None), saved_as, row.shape
        )
    if dicom.is_dicom(name, content):
        return _scan(*dicom.read(content), needs)
    if raster := rasters.read(content):
        return _raster(*raster, needs)
    return _picture(images.decode(content), needs)


def _scan(stored: Array, saved_as: dicom.Dicom, needs: Needs) -> Loaded:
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


def read_nifti(content: bytes) -> tuple[Array, Nifti]:
    nibabel = require("nibabel", "nifti")
    stream = io.BytesIO(content)
    with gzip.open(stream) if content[:2] == b"\x1f\x8b" else stream as file:
        kind = nibabel.Nifti2Image if file.read(8)[4:7] == b"n+2" else nibabel.Nifti1Image
        volume = kind.from_stream(file)
        stored = volume.dataobj
        # Scaled values would come as float64, though float32 holds all that 16 bits can say.
        is_scaled = (stored.slope, stored.inter) != (1, 0)
        dtype = np.promote_types(stored.dtype, np.float32 if is_scaled else np.bool_)
        check_size(volume.shape, dtype.itemsize)
        values = np.asarray(stored, dtype)
    _check_finite(values)
    return np.array(values, values.dtype.newbyteorder("="), order="C"), Nifti(kind, volume.header)


def _audio(content: bytes) -> Loaded:
    import soundfile

    with soundfile.SoundFile(io.BytesIO(content)) as file:
        check_size((file.frames, file.channels), entry_bytes=4)
        row, rate = file.read(dtype="float32"), file.samplerate
        depths = {
            "PCM_U8": 8,
            "PCM_S8": 8,
            "PCM_24": 24,
            "PCM_32": None,
            "FLOAT": None,
            "DOUBLE": None,
        }
        bits = depths.get(file.subtype, 16)
    if not row.size or not np.isfinite(row).all():
        raise SampleError("holds no sound, or NaN")
    axis = 1 if row.ndim == 2 else None
    if bits is None:
        peak = max(1.0, float(np.abs(row).max()))
        space = Space(row.shape, row.dtype, -peak, peak, 1.0, False, axis, "audio", rate=rate)
    else:
        unit = 2 ** (bits - 1)
        space = Space(row.shape, row.dtype, -unit, unit - 1, unit, True, axis, "audio", rate=rate)
    return Loaded(space.to_row(space.to_point(row)), space, Wav(space), space.extent)
