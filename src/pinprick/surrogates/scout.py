"""The scout: a ResNet-18 that ships with pinprick, so that the default needs no torch.

Only a direction is wanted of it, so it works in bytes, which processors multiply far sooner.
"""

import functools
import math

import numpy as np
from PIL import Image

from pinprick.core.balls import length
from pinprick.core.labels import ClassNames
from pinprick.core.space import Array, Space
from pinprick.surrogates import scout_graphs as graphs
from pinprick.surrogates.graphs import ZERO, from_bytes, to_bytes
from pinprick.surrogates.networks import Activations, Depth, Pullback, Size
from pinprick.surrogates.views import View

SMALLEST = 65
"""In a picture with a shorter side than this, it sees too little."""
STAGES: dict[Depth, range] = {"middle": range(6), "features": range(6, 7), "logits": range(7, 8)}
"""The residual blocks that lead to each. A head on the last block's features carries over worse."""

type Kept = dict[Depth, dict[str, Array]]


def suits(space: Space) -> bool:
    return space.is_one_picture and min(space.extent) >= SMALLEST


class Scout:
    """Its logits are for ImageNet's classes."""

    name = "scout"
    fixed_size: Size | None = None
    class_names: ClassNames | None = None

    def look(
        self, picture: Array, view: View, size: Size, depth: Depth = "logits"
    ) -> tuple[Activations, Pullback]:
        maps = _viewed((picture * 255 + 0.5).astype(np.uint8), view, size)[None]
        kept: Kept = {}
        for stage, blocks in STAGES.items():
            kept[stage] = graphs.forward(blocks)(maps=maps)
            maps = kept[stage]["maps"]
            if stage == depth:
                break

        def pullback(slopes: Activations) -> Array:
            # Undoing the view is nearly the transpose of taking it.
            levels = _viewed(_pulled_back(slopes, kept), view.inverse(), picture.shape[:2])
            gradient = from_bytes(levels, 1)
            return gradient if picture.shape[2] == 3 else gradient.sum(axis=2, keepdims=True)

        return Activations(*(_summary(stage, kept[stage]["maps"]) for stage in kept)), pullback


def _viewed(levels: Array, view: View, size: Size) -> Array:
    """H x W x C bytes as a view shows them, in three channels."""
    image = Image.fromarray(levels if levels.shape[2] == 3 else levels.repeat(3, axis=2))
    matrix = view.in_pixels(size, levels.shape[:2])
    options = Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
    return np.asarray(image.transform((size[1], size[0]), *options, fillcolor=(int(ZERO),) * 3))


def _summary(stage: Depth, levels: Array) -> Array:
    unit = graphs.unit_of(graphs.before(STAGES[stage].stop))
    maps = from_bytes(levels.reshape(-1, levels.shape[3]), unit)
    if stage == "middle":
        return maps.T
    means: Array = maps.mean(axis=0)
    return (
        means if stage == "features" else np.vecdot(_head(), means) + graphs.weights()["head.bias"]
    )


def _along_maps(stage: Depth, slopes: Array, shape: tuple[int, ...]) -> Array:
    """From slopes along a stage's summary to slopes along its maps."""
    if stage == "middle":
        return slopes.T.reshape(shape)
    along_means = slopes if stage == "features" else np.einsum("i,ij", slopes, _head())
    return np.broadcast_to(along_means / (shape[1] * shape[2]), shape)


def _pulled_back(slopes: Activations, kept: Kept) -> Array:
    """The gradient in the view, as bytes of no particular unit."""
    along = np.zeros((), np.float32)
    for stage, values in reversed(kept.items()):
        blocks = STAGES[stage]
        if (own := getattr(slopes, stage)) is not None:
            along = along + _along_maps(stage, own, values["maps"].shape)
        # Slopes may be of any size, so each stage is given them in the range that it expects.
        unit = length(along) / math.sqrt(along.size) / graphs.STEPS_A_SPREAD or 1
        levels = graphs.backward(blocks)(**values, slopes=to_bytes(along, unit))["slopes"]
        first, last = (graphs.slope_unit_of(graphs.before(n)) for n in (blocks.start, blocks.stop))
        if blocks.start:
            along = from_bytes(levels, unit * first / last)
    unpooled = _unpooled(levels[0], values["stem"][0], values["unpooled"][0])
    return np.asarray(graphs.backward_through_stem()(slopes=unpooled[None])["slopes"][0])


def _unpooled(slopes: Array, maxima: Array, entries: Array) -> Array:
    """Each 3 x 3 window's slope goes to every entry that ties for its maximum."""
    height, width, _ = entries.shape
    # An entry may win four windows, and their sum must fit in a byte.
    signed = (slopes - ZERO).view(np.int8).clip(-31, 31)
    entries = np.pad(entries, [(1, 0), (1, 0), (0, 0)])
    found = np.zeros(entries.shape, np.int8)
    for down, across in np.ndindex(3, 3):
        places = np.s_[down : down + height : 2, across : across + width : 2]
        found[places] += (entries[places] == maxima).view(np.int8) * signed
    return np.asarray(found[1:, 1:].view(np.uint8) + ZERO)


@functools.cache
def _head() -> Array:
    return graphs.filters("head")
