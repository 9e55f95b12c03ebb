"""What a box's four numbers mean, and whether boxes so read lie in their pictures."""

import numpy as np

from pinprick.core.boxes import MATCHING_IOU, areas, as_corners, ious
from pinprick.core.optics import are_shares
from pinprick.core.settings import BoxFormat
from pinprick.readings.base import Evidence, UnclearOutputError, quoted
from pinprick.readings.box_lists import Listing
from pinprick.readings.boxes import FORMAT_NAMES, BoxReading

OVERHANG, MOST_STRAYS = 0.1, 0.1
"""How far past the picture's edge a box may reach, and the share of boxes that may go further."""
ENOUGH_BOXES = 8
"""A width or a height seldom passes the corner's own x and y, and hardly ever so many times."""


def box_format(listings: list[Listing], evidence: Evidence) -> BoxFormat:
    allowed = next(listing.formats for listing in listings if len(listing.numbers))
    if stated := evidence.detector.box_format:
        if stated not in allowed:
            raise UnclearOutputError(f"--box-format {stated} contradicts the reply's own names")
        return stated
    fitting = [name for name in allowed if len(allowed) == 1 or _fits(name, listings, evidence)]
    if "xyxy" in fitting:  # Few put y first, and overlaps are the same either way.
        first = evidence.outputs[0]
        is_torchvision = isinstance(first, dict) and {"boxes", "labels", "scores"} <= first.keys()
        distinct = np.unique(np.vstack([listing.numbers for listing in listings]), axis=0)
        sure = is_torchvision or len(distinct) >= ENOUGH_BOXES
        fitting = ["xyxy"] if sure else [name for name in fitting if name != "yxyx"]
    if len(fitting) > 1:
        hits = {name: _hits(name, listings, evidence) for name in fitting}
        fitting = [name for name in fitting if 2 * hits[name] >= max(hits.values())]
    if len(fitting) != 1:
        sample = next(listing.numbers[0] for listing in listings if len(listing.numbers))
        choices = " or ".join(f"{name}{FORMAT_NAMES[name]}" for name in fitting or allowed)
        raise UnclearOutputError(
            f"a box such as {quoted(sample.round(2))} could be {choices}. "
            "Say which with --box-format."
        )
    return fitting[0]


def check_placed(reading: BoxReading, evidence: Evidence) -> None:
    """Boxes that are inside out or outside their pictures would be dropped, and go untested."""
    inverted, outside, count = [], [], 0
    for raw, space in zip(evidence.outputs, evidence.spaces, strict=True):
        found, _, in_shares = reading.decode(raw)
        starts, ends = found.corners[:, :2], found.corners[:, 2:]
        sides = 1 if in_shares else reading.optics.canvas(space.extent)[::-1]
        inverted += found.corners[(ends < starts).any(axis=1)].round(2).tolist()
        outside += found.corners[((starts > sides) | (ends < 0)).any(axis=1)].round(2).tolist()
        count += len(found)
    if len(inverted) > MOST_STRAYS * count:
        raise UnclearOutputError(
            f"read as corners, a box such as {inverted[0]} ends before it starts. "
            "Say what its four numbers mean with --box-format."
        )
    if len(outside) > MOST_STRAYS * count:
        raise UnclearOutputError(
            f"a box such as {outside[0]} lies outside its picture. If the model resizes pictures "
            "and answers in those pixels, give their size, as in --input-shape 3 640 640."
        )


def _fits(name: BoxFormat, listings: list[Listing], evidence: Evidence) -> bool:
    """Whether, so read, the boxes are the right way round and lie within their pictures."""
    strays = []
    for listing, space in zip(listings, evidence.spaces, strict=True):
        corners = as_corners(listing.numbers, name)
        if (corners[:, 2:] < corners[:, :2]).any():
            return False
        sides = evidence.detector.optics.canvas(space.extent)[::-1] * 2
        shares = corners if are_shares(listing.numbers) else corners / sides
        strays.append(np.abs(shares[areas(corners) > 0] - 0.5).max(axis=1) > 0.5 + OVERHANG)
    return bool(np.concatenate(strays).sum() <= MOST_STRAYS * sum(map(len, strays)))


def _hits(name: BoxFormat, listings: list[Listing], evidence: Evidence) -> int:
    """How many true boxes the model finds, if its own are so read."""
    count, optics = 0, evidence.detector.optics
    for listing, space, truth in zip(listings, evidence.spaces, evidence.true_boxes, strict=True):
        if truth is not None:
            corners, shares = as_corners(listing.numbers, name), are_shares(listing.numbers)
            overlaps = ious(truth.corners, optics.in_picture(corners, space.extent, shares))
            count += int((overlaps >= MATCHING_IOU).any(axis=1).sum())
    return count
