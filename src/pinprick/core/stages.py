"""What a picture may pass through on its way to a model, as in `--through jpeg:75`."""

import io
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from pinprick.core.errors import InputError
from pinprick.core.space import Array


class Stage(NamedTuple):
    name: str
    amount: float

    @classmethod
    def parse(cls, text: str) -> Stage:
        match = re.fullmatch(r"([a-z]+):(\d*\.?\d+)", text.strip().lower())
        if not match or match[1] not in OPERATIONS:
            usual = ", ".join(f"{name}:{known.usual:g}" for name, known in OPERATIONS.items())
            raise InputError(f"--through takes one of {usual}, or another amount; not {text}")
        stage, known = cls(match[1], float(match[2])), OPERATIONS[match[1]]
        if not known.allows(stage.amount):
            raise InputError(f"--through {stage.name} takes {known.takes}, not {match[2]}")
        return stage

    def __str__(self) -> str:
        return f"{self.name}:{self.amount:g}"


class Passed(NamedTuple):
    pixels: Array
    jpeg: bytes | None
    """The file itself, if the last stage made one."""


def pass_through(pixels: Array, stages: Sequence[Stage]) -> Passed:
    """`pixels` are H x W x 1 or H x W x 3 bytes, and so is the result."""
    image, file = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels), None
    for stage in stages:
        made = OPERATIONS[stage.name].apply(image, stage.amount)
        file = made if isinstance(made, bytes) else None
        image = Image.open(io.BytesIO(made)) if isinstance(made, bytes) else made
    return Passed(np.atleast_3d(np.asarray(image)), file)


def _jpeg(image: Image.Image, quality: float) -> bytes:
    image.save(buffer := io.BytesIO(), "JPEG", quality=int(quality))
    return buffer.getvalue()


def _resize(image: Image.Image, shorter_side: float) -> Image.Image:
    width, height = (round(side * shorter_side / min(image.size)) for side in image.size)
    return image.resize((width, height), Image.Resampling.BILINEAR)


def _fewer_bits(image: Image.Image, bits: float) -> Image.Image:
    step = 255 / (2**bits - 1)
    return image.point(lambda level: round(round(level / step) * step))


class Operation(NamedTuple):
    apply: Callable[[Image.Image, float], Image.Image | bytes]
    usual: float
    takes: str
    allows: Callable[[float], bool]


OPERATIONS = {
    "jpeg": Operation(_jpeg, 75, "a quality from 1 to 100", lambda n: n in range(1, 101)),
    "resize": Operation(
        _resize, 256, "the shorter side, up to 8192 pixels", lambda n: n in range(1, 8193)
    ),
    "blur": Operation(
        lambda image, radius: image.filter(ImageFilter.GaussianBlur(radius)),
        1,
        "a standard deviation in pixels, up to 100",
        lambda n: 0 < n <= 100,
    ),
    "median": Operation(
        lambda image, width: image.filter(ImageFilter.MedianFilter(int(width))),
        3,
        "an odd width from 3 to 15",
        lambda n: n in range(3, 16, 2),
    ),
    "bits": Operation(_fewer_bits, 5, "a depth from 1 to 7", lambda n: n in range(1, 8)),
}
