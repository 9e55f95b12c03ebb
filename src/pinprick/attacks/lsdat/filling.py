"""The paper's direction, weighted toward the centre and taken to the edge of the ball.

The constants were chosen on the ImageNet tuning images.
"""

import itertools
from collections.abc import Callable, Iterator

from pinprick.attacks.base import Candidate, Search, Target
from pinprick.attacks.patterns import normalised, repeated, spotlight
from pinprick.attacks.sources import Borrowed
from pinprick.core.space import Array

DONORS = 16
"""Each costs a decomposition, and patches of these few never run out."""
LEARNED = 30
"""Earlier winners are tried first, but must leave most of a budget for fresh ones."""
SPARSITY = 0.5
"""Of the usual lambda. A denser sparse part does better at Linf and L0."""
ERASE = 0.7
"""The size of the input's own sparse part, which is taken away, against the donor's."""
FOCUS = {"l2": 0.6, "linf": 1.0, "l0": 1.0}
"""The width of the window. An L2 ball gains most from gathering its energy on the subject."""
PATCH_SIDES = (5, 7, 10, 14, 20, 28)
"""In pixels, a factor of root two apart."""


def fill(
    target: Target, sources: Iterator[Borrowed], sparse_part: Callable[[str], Array], own: Array
) -> Search:
    window, erased = spotlight(own.shape, FOCUS[target.ball.norm]), ERASE * normalised(own)
    for source in sources:
        part = sparse_part(source.donor)
        if source.patch:
            side, top, left = source.patch
            part = part[top : top + side, left : left + side]
            part = part - part.mean(axis=(0, 1)) * (part.size > part.shape[2])
        direction = (repeated(normalised(part), own.shape) - erased) * window
        yield Candidate(target.ball.fill(direction), (source,))


def fresh(
    target: Target, donors: list[str], sparse_part: Callable[[str], Array]
) -> Iterator[Borrowed]:
    """Each donor whole, between patches of them, which are repeated over the input."""
    rng = target.rng
    for index, donor in enumerate(itertools.cycle(donors)):
        height, width, _ = sparse_part(donor).shape
        side = int(rng.choice(PATCH_SIDES))
        top, left = (int(rng.integers(max(1, extent - side))) for extent in (height, width))
        yield Borrowed(donor, (side, top, left))
        if index < len(donors):
            yield Borrowed(donor)
