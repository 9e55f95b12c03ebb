"""A Hugging Face image processor, as a framing and a normalisation that equal its own output.

Processors differ in ways that their settings do not show, so both are measured, not assumed.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from pinprick.core.errors import InputError
from pinprick.core.extras import require
from pinprick.core.framing import Framing
from pinprick.core.space import Array

TEST_SHAPES = ((97, 131), (301, 173), (480, 640))
"""Wide and tall, and both smaller and larger than most models take."""
LEVELS_APART = 2
"""Pillow and torchvision round differently as they resample, by up to this much."""


class Normalisation(NamedTuple):
    """(x - mean) / std for x in [0, 1], after any reversal of the channels."""

    mean: Array
    std: Array
    bgr: bool


@dataclass(frozen=True)
class ProcessorFraming(Framing):
    """Resizes through the processor itself, where no plain framing equals it."""

    repository: str = ""

    def resize(self, pixels: Array, resample: int) -> Array:
        if pixels.shape[:2] == self.size:
            return pixels
        is_mask = pixels.dtype == np.int32
        if is_mask and not 0 <= pixels.min() <= pixels.max() <= 255:
            raise InputError("this model's processor takes masks of up to 256 classes")
        levels = np.rint(pixels / 257) if pixels.dtype == np.uint16 else pixels
        picture = np.broadcast_to(levels.astype(np.uint8), (*pixels.shape[:2], 3))
        framed = _framed(self.repository, picture, **({"resample": resample} if is_mask else {}))
        return framed[..., :1].astype(np.int32) if is_mask else framed


@functools.cache
def load(repository: str) -> Any:
    return require("transformers", "torch").AutoImageProcessor.from_pretrained(repository)


@functools.cache
def normalisation(repository: str) -> Normalisation:
    def centre(*colour: int) -> Array:
        output = _process(repository, np.full((*TEST_SHAPES[0], 3), colour, np.uint8))
        return np.asarray(output[len(output) // 2, output.shape[1] // 2], float)

    black = centre(0, 0, 0)
    std = 1 / (centre(255, 255, 255) - black)
    found = (centre(200, 100, 50) - black) * std * 255
    if not any(np.allclose(order, (200, 100, 50), atol=0.5) for order in (found, found[::-1])):
        raise InputError(
            f"hf:{repository} has preprocessing of its own kind; wrap it in a function"
        )
    return Normalisation(-black * std, std, bool(found[0] < found[2]))


def framing(repository: str) -> Framing:
    """A plain framing if one equals the processor, since that needs no transformers to apply."""
    rng = np.random.default_rng(0)
    pictures = [rng.integers(0, 256, (*shape, 3), dtype=np.uint8) for shape in TEST_SHAPES]
    framed = [_framed(repository, picture) for picture in pictures]
    sizes = {(len(picture), picture.shape[1]) for picture in framed}
    size = sizes.pop() if len(sizes) == 1 else None
    for plain in _plain_framings(load(repository), size) if size else ():
        pairs = zip(map(plain.apply, pictures), framed, strict=True)
        if all(np.abs(ours - theirs.astype(int)).max() <= LEVELS_APART for ours, theirs in pairs):
            return plain
    return ProcessorFraming(size, 3, repository=repository)


def _plain_framings(processor: Any, size: tuple[int, int]) -> list[Framing]:
    resample, stated = int(getattr(processor, "resample", 2)), dict(processor.size)
    edge = stated.get("height") or stated.get("shortest_edge") or size[0]
    shares = {1.0, size[0] / edge, getattr(processor, "crop_pct", None) or 1.0}
    return [
        Framing(size, 3, share, mode, resample)
        for share in sorted(shares)
        for mode in ("squash", "center")
    ]


def _framed(repository: str, picture: Array, **options: Any) -> Array:
    """What the processor makes of a picture, as RGB bytes again."""
    mean, std, bgr = normalisation(repository)
    levels = (_process(repository, picture, **options) * std + mean) * 255
    return np.asarray(np.rint(levels[..., ::-1] if bgr else levels).clip(0, 255), np.uint8)


def _process(repository: str, picture: Array, **options: Any) -> Array:
    image = Image.fromarray(np.ascontiguousarray(picture))
    values = load(repository)(image, return_tensors="pt", **options)["pixel_values"]
    return np.asarray(values[0].permute(1, 2, 0))
