"""The paper's Algorithm 1, as it is written."""

from collections.abc import Callable

from pinprick.attacks.base import Candidate, Search, Target
from pinprick.attacks.patterns import repeated
from pinprick.attacks.sources import Borrowed
from pinprick.core.space import Array

DONORS, STEPS = 100, 2
"""The paper's own numbers."""


def traverse(
    target: Target, donors: list[str], sparse_part: Callable[[str], Array], own: Array
) -> Search:
    for donor in donors[:DONORS]:
        path = (repeated(sparse_part(donor), own.shape) - own) * (target.space.span / 255)
        for step in range(1, STEPS + 1):
            yield Candidate(target.ball.project(path * step / STEPS), (Borrowed(donor),))
