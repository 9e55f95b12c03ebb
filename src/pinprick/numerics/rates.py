"""How far a measured rate can be trusted.

These are closed forms, because importing scipy.stats takes longer than a small run does.
"""

import math
from statistics import NormalDist

Z_95 = NormalDist().inv_cdf(0.975)


def wilson(hits: int, trials: int) -> tuple[float, float]:
    """The 95% Wilson score interval."""
    if not trials:
        return 0.0, 1.0
    weight = trials + Z_95**2
    centre = (hits + Z_95**2 / 2) / weight
    half = Z_95 * math.sqrt(hits * (trials - hits) / trials + Z_95**2 / 4) / weight
    return centre - half if hits else 0.0, centre + half if hits < trials else 1.0


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p-value of a paired difference, from the pairs that disagree."""
    from scipy.special import bdtr  # The binomial distribution function.

    pairs = only_first + only_second
    return min(1.0, 2 * float(bdtr(min(only_first, only_second), pairs, 0.5)))


def paired_interval(
    only_first: int, only_second: int, pairs: int, risk: float = 0.05
) -> tuple[float, float]:
    """For the first rate less the second, on the same inputs (Bonett and Price's interval)."""
    first, second = (only_first + 1) / (pairs + 2), (only_second + 1) / (pairs + 2)
    spread = math.sqrt((first + second - (first - second) ** 2) / (pairs + 2))
    half = NormalDist().inv_cdf(1 - risk / 2) * spread
    return max(-1.0, first - second - half), min(1.0, first - second + half)


def rules_out(rate: float, hits: int, trials: int, risk: float) -> bool:
    """Robbins's mixture test of whether `rate` can be the true one.

    It may be asked after every trial, and rules out the truth with a chance of at most `risk`.
    """
    misses = trials - hits
    if (hits and rate == 0) or (misses and rate == 1):
        return True
    # The likelihood of the outcomes under `rate`, and averaged over all rates, as logarithms.
    stated = hits * math.log(rate or 1) + misses * math.log(1 - rate or 1)
    average = math.lgamma(hits + 1) + math.lgamma(misses + 1) - math.lgamma(trials + 2)
    return average - stated >= -math.log(risk)
