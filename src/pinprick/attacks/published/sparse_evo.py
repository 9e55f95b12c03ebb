"""SparseEvo: evolve a mask that keeps ever fewer pixels of a picture that fools."""

import math

import numpy as np

from pinprick.attacks.base import Search, Steps, Target, attack
from pinprick.attacks.starts import donor_that_fools
from pinprick.core.balls import L0Ball
from pinprick.core.space import Array

POPULATION, MUTATION, TARGETED_MUTATION = 10, 0.004, 0.001
DENSITY_STEPS = 100
"""All are the authors' defaults."""


@attack(
    about="Evolves a mask of pixels",
    origin="Vo et al. 2022",
    norms=["l0"],
    worst_case=False,
    shrinks=True,
    uses_donors=True,
    donors_if="targeted",
)
def sparse_evo(target: Target) -> Search:
    rng, clean = target.rng, target.x.reshape(-1, target.x.shape[2])
    if (donor := (yield from donor_that_fools(target))) is None:
        mutation, (pixels, values) = MUTATION, (yield from _salt_and_pepper(target))
    else:
        mutation, pixels, values = (
            TARGETED_MUTATION,
            np.arange(len(clean)),
            donor.reshape(clean.shape),
        )
    costs = ((values - clean[pixels]) ** 2).sum(axis=1)

    def fitness(mask: Array) -> Steps[float]:
        fooled = (yield _painted(target, pixels[mask], values[mask])).fooled
        return float(costs[mask].sum()) if fooled else math.inf

    def thinned(mask: Array) -> Array:
        mask, kept = mask.copy(), np.flatnonzero(mask)
        mask[rng.permutation(kept)[: max(1, rng.binomial(len(kept), mutation))]] = False
        return mask

    masks = [np.ones(len(pixels), bool)]
    scores = [float(costs.sum())]
    while len(masks) < POPULATION:
        masks.append(thinned(masks[0]))
        scores.append((yield from fitness(masks[-1])))
    while True:
        best, *others = np.argsort(scores)
        first, second = rng.choice(others, 2, replace=False)
        child = thinned(
            masks[best] & np.where(rng.random(len(pixels)) < 0.5, masks[first], masks[second])
        )
        if (score := (yield from fitness(child))) < scores[others[-1]]:
            masks[others[-1]], scores[others[-1]] = child, score


def _salt_and_pepper(target: Target) -> Steps[tuple[Array, Array]]:
    """Raise the density until the model is fooled, and then once more, in finer steps."""
    assert isinstance(target.ball, L0Ball)
    total, channels = target.x[..., 0].size, target.x.shape[2]
    allowed = min(total, max(1, int(target.ball.radius) * target.ball.group // channels))
    most, found, passes = total, None, 0
    while found is None or passes < 2:
        for count in np.linspace(allowed, most, DENSITY_STEPS).astype(int):
            pixels = target.rng.choice(total, int(count), replace=False)
            values = np.where(target.coins(count, 1) > 0, target.space.high, target.space.low)
            if (yield _painted(target, pixels, values)).fooled:
                most, found = count, (pixels, values)
                break
        passes += 1
    return found


def _painted(target: Target, pixels: Array, values: Array) -> Array:
    point = target.x.copy()
    point.reshape(-1, point.shape[2])[pixels] = values
    return point
