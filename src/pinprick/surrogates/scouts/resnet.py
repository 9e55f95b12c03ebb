"""The scout that is a ResNet-18.

Only a direction is wanted of it, so it works in bytes, which processors multiply far sooner.
"""

import functools

import numpy as np

from pinprick.core.space import Array
from pinprick.surrogates.networks import Activations, Depth, Pullback
from pinprick.surrogates.scouts import resnet_graphs as graphs
from pinprick.surrogates.scouts.base import Scout
from pinprick.surrogates.scouts.byte_graphs import ZERO, from_bytes, to_bytes, unit_for

STAGES: dict[Depth, range] = {"middle": range(6), "features": range(6, 7), "logits": range(7, 8)}
"""The residual blocks that lead to each. A head on the last block's features carries over worse."""

type Kept = dict[Depth, dict[str, Array]]


class ResNet(Scout):
    name = "ResNet scout"

    def run(self, levels: Array, depth: Depth) -> tuple[Activations, Pullback]:
        maps = levels[None]
        kept: Kept = {}
        for stage, blocks in STAGES.items():
            kept[stage] = graphs.forward(blocks)(maps=maps)
            maps = kept[stage]["maps"]
            if stage == depth:
                break
        seen = Activations(*(_summary(stage, kept[stage]["maps"]) for stage in kept))
        return seen, functools.partial(_pulled_back, kept)


def _summary(stage: Depth, levels: Array) -> Array:
    unit = graphs.unit_of(graphs.before(STAGES[stage].stop))
    maps = from_bytes(levels.reshape(-1, levels.shape[3]), unit)
    if stage == "middle":
        return maps.T
    means: Array = maps.mean(axis=0)
    return means if stage == "features" else np.vecdot(_head(), means) + graphs.WEIGHTS.bias("head")


def _along_maps(stage: Depth, slopes: Array, shape: tuple[int, ...]) -> Array:
    """From slopes along a stage's summary to slopes along its maps."""
    if stage == "middle":
        return slopes.T.reshape(shape)
    along_means = slopes if stage == "features" else np.einsum("i,ij", slopes, _head())
    return np.broadcast_to(along_means / (shape[1] * shape[2]), shape)


def _pulled_back(kept: Kept, slopes: Activations) -> Array:
    along = np.zeros((), np.float32)
    for stage, values in reversed(kept.items()):
        blocks = STAGES[stage]
        if (own := getattr(slopes, stage)) is not None:
            along = along + _along_maps(stage, own, values["maps"].shape)
        # Slopes may be of any size, so each stage is given them in the range that it expects.
        unit = unit_for(along)
        levels = graphs.backward(blocks)(**values, slopes=to_bytes(along, unit))["slopes"]
        if blocks.start:
            first, last = (
                graphs.slope_unit_of(graphs.before(n)) for n in (blocks.start, blocks.stop)
            )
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
    return graphs.WEIGHTS.filters("head")
