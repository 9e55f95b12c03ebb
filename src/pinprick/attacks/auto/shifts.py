"""Shifts: the plainest changes, such as a brighter picture.

A pattern averages to zero, so it cannot move a model that goes by overall level or colour. Networks
seldom mind shifts, so they wait until patterns have failed, unless they fooled earlier inputs.
"""

import itertools
import math

import numpy as np

from pinprick.attacks.base import Candidate, Steps, Target
from pinprick.attacks.dictionary import Dictionary
from pinprick.attacks.sources import Gene, Source
from pinprick.core.space import Array

SHIFT = "shift"
ENOUGH_EXAMPLES = 10
"""Once another entry has given so many, and no shift any, shifts would only waste queries."""
COLOURS = {"red": (1, -1, -1), "green": (-1, 1, -1), "blue": (-1, -1, 1)}


def is_shift(source: Source) -> bool:
    return isinstance(source, Gene) and source.trait == SHIFT


def shifts_lead(dictionary: Dictionary) -> bool:
    """Whether one of them has given more examples than anything else."""
    return any(map(is_shift, dictionary.winners()[:1]))


def try_shifts(target: Target) -> Steps[tuple[Array, float]]:
    """Each one either way, earlier winners first. Returns the one of lowest loss, and that loss."""
    winners = target.dictionary.winners()
    most = target.dictionary.overall[winners[0]].examples if winners else 0
    if most >= ENOUGH_EXAMPLES and not any(map(is_shift, winners)):
        return target.x, math.inf
    fields = _fields(target.x)
    ways = itertools.product(fields, {"more": 1, "less": -1}.items())
    shifts = {Gene(SHIFT, f"{word} {name}"): (name, sign) for name, (word, sign) in ways}
    best, lowest = target.x, math.inf
    for gene in dict.fromkeys([*(gene for gene in winners if gene in shifts), *shifts]):
        name, sign = shifts[gene]
        direction = np.broadcast_to(sign * fields[name], target.x.shape).astype(target.x.dtype)
        loss = (yield Candidate(target.ball.fill(direction), (gene,))).loss
        if loss is not None and loss < lowest:
            best, lowest = direction, loss
    return best, lowest


def _fields(x: Array) -> dict[str, Array]:
    height, width, channels = x.shape
    fields = {"overall": np.ones(1), "contrast": x - x.mean()}
    if channels == 3:
        fields |= {name: np.array(colour) for name, colour in COLOURS.items()}
        fields["colour"] = x - x.mean(axis=2, keepdims=True)
    if height > 1:
        fields["at the top"] = np.linspace(1, -1, height)[:, None, None]
    return fields | {"on the left": np.linspace(1, -1, width)[:, None]}
