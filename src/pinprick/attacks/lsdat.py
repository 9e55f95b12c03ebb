"""LSDAT: swap the input's sparse part for that of another picture, as far as the ball allows."""

import itertools
from collections.abc import Callable, Iterator
from typing import Literal

from pinprick.attacks.base import Candidate, Search, Target
from pinprick.attacks.donors import PATCH, donor_of, picture_of
from pinprick.attacks.patterns import normalised, repeated, spotlight
from pinprick.numerics.rpca import Solver
from pinprick.space import Array

PAPER_DONORS, PAPER_STEPS = 100, 2

# The `fill` rule's choices, tuned on ImageNet.
DONORS, LEARNED = 16, 30
SPARSITY, ERASE = 0.5, 0.7
FOCUS = {"l2": 0.6, "linf": 1.0, "l0": 1.0}
PATCH_SIDES = (5, 7, 10, 14, 20, 28)


def lsdat(
    target: Target,
    *,
    order: Literal["dictionary", "random"] = "dictionary",
    rule: Literal["fill", "paper"] = "fill",
    solver: Solver = "ialm",
) -> Search:
    assert target.donors is not None
    donors, picture = target.donors, picture_of(target.x, target.space)
    sparsity = 1.0 if rule == "paper" else SPARSITY
    own = donors.sparse(picture, solver, sparsity)

    def sparse_part(entry: str) -> Array:
        return donors.sparse(donors.pool[donor_of(entry)].picture, solver, sparsity)

    # The class's dictionary, then the global one, then the rest at random.
    learned = target.dictionary.winners(str(target.clean.label)) + target.dictionary.winners()
    learned = donors.eligible(learned, picture, target.label) if order == "dictionary" else []
    pool = donors.eligible(list(donors.pool), picture, target.label)
    pool = pool if rule == "paper" else pool[:DONORS]
    pool = [pool[index] for index in target.rng.permutation(len(pool))]
    if rule == "paper" and pool:
        whole = [entry for entry in dict.fromkeys(learned + pool) if entry == donor_of(entry)]
        yield from _traverse(target, whole[:PAPER_DONORS], sparse_part, own)
    elif pool:
        yield from _fill(
            target,
            itertools.chain(learned[:LEARNED], _fresh(target, pool, sparse_part)),
            sparse_part,
            own,
        )
    else:  # With no donor to be had, patches of the input's own sparse part serve.
        part = own if own.any() else target.noise()
        yield from _fill(target, _fresh(target, ["itself"], lambda _: part), lambda _: part, own)


def _traverse(
    target: Target, donors: list[str], sparse_part: Callable[[str], Array], own: Array
) -> Search:
    """The paper's Algorithm 1, for one donor after another."""
    for donor in donors:
        path = (repeated(sparse_part(donor), own.shape) - own) * (target.space.span / 255)
        for step in range(1, PAPER_STEPS + 1):
            yield Candidate(target.ball.project(path * step / PAPER_STEPS), (donor,))


def _fill(
    target: Target, entries: Iterator[str], sparse_part: Callable[[str], Array], own: Array
) -> Search:
    """The same direction, weighted toward the centre and taken to the edge of the ball."""
    window, erased = spotlight(own.shape, FOCUS[target.ball.norm]), ERASE * normalised(own)
    for entry in entries:
        part = sparse_part(entry)
        if patch := PATCH.search(entry):
            side, top, left = map(int, patch.groups())
            part = part[top : top + side, left : left + side]
            part = part - part.mean(axis=(0, 1)) * (part.size > part.shape[2])
        direction = (repeated(normalised(part), own.shape) - erased) * window
        yield Candidate(target.ball.fill(direction), (entry,))


def _fresh(target: Target, pool: list[str], sparse_part: Callable[[str], Array]) -> Iterator[str]:
    """Each donor whole, between patches of them, which are repeated over the input."""
    rng = target.rng
    for index, donor in enumerate(itertools.cycle(pool)):
        height, width, _ = sparse_part(donor).shape
        side = int(rng.choice(PATCH_SIDES))
        top, left = (rng.integers(max(1, extent - side)) for extent in (height, width))
        yield f"{donor} patch {side} at {top},{left}"
        if index < len(pool):
            yield donor
