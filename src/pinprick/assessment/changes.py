"""Changes that an input meets with no attacker: a worse camera, an upload, a noisy line."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from pinprick.core.sizes import Size
from pinprick.core.space import SMALLEST_PICTURE, Array, Space
from pinprick.core.stages import Stage, pass_through
from pinprick.data.dataset import Case, stable_hash

Random = np.random.Generator
Alteration = Callable[[Array, Space, float, Random], Array]
"""From a row, its space and an amount to another valid row."""
BILINEAR = Image.Resampling.BILINEAR
TASKS_WITHOUT_PLACES = ("classification", "multilabel", "embedding", "transcript")
"""Their right answer stays the same when the picture moves. A map, a box or a value may not."""


@dataclass(frozen=True)
class Change:
    name: str
    title: str
    alter: Alteration
    amounts: tuple[float, ...]
    """Mildest first."""
    size: str = "{:g}"
    """How an amount is written in assessment.json."""
    wording: str = "by {:g}%"
    moves_things: bool = False

    def applied(self, case: Case, amount: float) -> Array:
        """The same for any seed, so that two assessments meet the same changes."""
        rng = np.random.default_rng(stable_hash(f"{self.name}/{case.id}"))
        return self.alter(case.loaded.row, case.loaded.space, amount, rng)

    def key(self, amount: float) -> str:
        return f"{self.name} {self.size.format(amount)}"


class Everyday(NamedTuple):
    tried: list[Change]
    left_out: list[Change]


def everyday_changes(space: Space, task: str) -> Everyday:
    changes = (
        OF_PICTURES if holds_pictures(space) else OF_SOUNDS if space.kind == "audio" else OF_OTHERS
    )
    left_out = [c for c in changes if c.moves_things and task not in TASKS_WITHOUT_PLACES]
    return Everyday([change for change in changes if change not in left_out], left_out)


def holds_pictures(space: Space) -> bool:
    """Whether an input is a grey or colour picture, or a stack of them such as a video."""
    planes = len(space.extent) > 1 and min(space.extent[-2:]) >= SMALLEST_PICTURE
    return planes and space.channels in (1, 3) and space.span > 0


def through(row: Array, space: Space, stage: Stage) -> Array:
    """What `--through` would make of a row."""
    return _each_picture(row, space, lambda pixels: pass_through(pixels, [stage]).pixels)


def resized_and_back(row: Array, space: Space, percent: float) -> Array:
    return _on_images(_low_resolution)(row, space, percent, np.random.default_rng(0))


def _each_picture(row: Array, space: Space, edit: Callable[[Array], Array]) -> Array:
    """The libraries work in bytes. Deeper data gets their change, and so keeps its finer detail."""
    if space.is_byte_picture and row.dtype == space.dtype:
        return np.ascontiguousarray(edit(row))
    point, level = space.to_point(row), space.span / 255
    frames = np.rint((point - space.low) / level).astype(np.uint8)
    frames = frames.reshape(-1, *space.extent[-2:], space.channels)
    change = np.stack([edit(frame) for frame in frames]).astype(point.dtype) - frames
    return space.to_row(point + level * change.reshape(point.shape))


def _stage(name: str) -> Alteration:
    return lambda row, space, amount, _: through(row, space, Stage(name, amount))


def _on_images(edit: Callable[[Image.Image, float], Image.Image]) -> Alteration:
    """`edit` gets the amount with a random sign, which it may use as a direction."""

    def alter(row: Array, space: Space, amount: float, rng: Random) -> Array:
        signed = amount * rng.choice([-1, 1])

        def edited(pixels: Array) -> Array:
            image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
            return np.atleast_3d(np.asarray(edit(image, signed)))

        return _each_picture(row, space, edited)

    return alter


def _brightness(image: Image.Image, percent: float) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(1 + percent / 100)


def _less_contrast(image: Image.Image, percent: float) -> Image.Image:
    return ImageEnhance.Contrast(image).enhance(1 - abs(percent) / 100)


def _turned(image: Image.Image, degrees: float) -> Image.Image:
    return _with_mirrored_edges(image, lambda padded: padded.rotate(degrees, BILINEAR))


def _shifted(image: Image.Image, percent: float) -> Image.Image:
    offset = [math.copysign(math.ceil(side * abs(percent) / 100), percent) for side in image.size]
    return _with_mirrored_edges(image, lambda padded: padded.rotate(0, translate=tuple(offset)))  # type: ignore[arg-type]


def _with_mirrored_edges(
    image: Image.Image, move: Callable[[Image.Image], Image.Image]
) -> Image.Image:
    """Black corners would be a change of their own, and one that no camera makes."""
    margin, pixels = max(image.size) // 8 + 1, np.asarray(image)
    widths = [(margin, margin)] * 2 + [(0, 0)] * (pixels.ndim - 2)
    return ImageOps.crop(move(Image.fromarray(np.pad(pixels, widths, "reflect"))), margin)


def _cropped(image: Image.Image, percent: float) -> Image.Image:
    (width, height), edge = image.size, abs(percent) / 200
    kept = (width * edge, height * edge, width * (1 - edge), height * (1 - edge))
    return image.resize(image.size, BILINEAR, kept)


def _low_resolution(image: Image.Image, percent: float) -> Image.Image:
    width, height = (max(1, round(side * abs(percent) / 100)) for side in image.size)
    return image.resize((width, height), BILINEAR).resize(image.size, BILINEAR)


def _picture_noise(row: Array, space: Space, levels: float, rng: Random) -> Array:
    return _with_noise(row, space, space.span * levels / 255, rng)


def _sound_noise(row: Array, space: Space, decibels: float, rng: Random) -> Array:
    return _with_noise(row, space, float(space.to_point(row).std()) / 10 ** (decibels / 20), rng)


def _with_noise(row: Array, space: Space, deviation: float, rng: Random) -> Array:
    point = space.to_point(row)
    return space.to_row(point + deviation * rng.standard_normal(point.shape, np.float32))


def _gain(row: Array, space: Space, decibels: float, rng: Random) -> Array:
    return space.to_row(space.to_point(row) * 10 ** (decibels * rng.choice([-1, 1]) / 20))


def _resampled(row: Array, space: Space, percent: float, _: Random) -> Array:
    from scipy.signal import resample_poly  # Slow to import, and only sounds need it.

    point = space.to_point(row)
    there_and_back = resample_poly(resample_poly(point, int(percent), 100, 1), 100, int(percent), 1)
    return space.to_row(there_and_back[:, : point.shape[1]])


def _measurement_error(row: Array, space: Space, percent: float, rng: Random) -> Array:
    """Through a ball, so that a table's columns keep their own bounds and steps."""
    reach = f"{percent}%" if space.columns else f"{space.span * percent / 100 / space.unit:.6g}"
    ball = Size("linf", reach).around(row, space)
    return ball.space.to_row(ball.project(ball.radius * rng.uniform(-1, 1, ball.centre.shape)))


OF_PICTURES = [
    Change("blur", "Blur", _stage("blur"), (0.5, 1, 2), wording="of {:g} px"),
    Change("jpeg", "JPEG compression", _stage("jpeg"), (75, 50, 25), wording="at quality {:g}"),
    Change("noise", "Noise", _picture_noise, (4, 8, 16), "{:g}/255", "of {:g}/255"),
    Change("brightness", "Darker or brighter", _on_images(_brightness), (10, 25, 50), "{:g}%"),
    Change("contrast", "Less contrast", _on_images(_less_contrast), (10, 25, 50), "{:g}%"),
    Change("rotation", "Turn", _on_images(_turned), (2, 5, 10), "{:g}", "by {:g}°", True),
    Change("shift", "Shift", _on_images(_shifted), (2, 5, 10), "{:g}%", moves_things=True),
    Change("crop", "Crop", _on_images(_cropped), (5, 10, 20), "{:g}%", moves_things=True),
    Change(
        "resolution",
        "Lower resolution",
        _on_images(_low_resolution),
        (75, 50, 25),
        "{:g}%",
        "to {:g}%",
    ),
]
OF_SOUNDS = [
    Change("noise", "Noise", _sound_noise, (40, 25, 10), wording="{:g} dB down"),
    Change("gain", "Quieter or louder", _gain, (3, 6, 12), wording="by {:g} dB"),
    Change("resampling", "Lower sample rate", _resampled, (75, 50, 25), "{:g}%", "to {:g}%"),
]
OF_OTHERS = [
    Change("noise", "Measurement error", _measurement_error, (1, 2, 5), "{:g}%", "up to {:g}%")
]
