"""How far a measured rate can be trusted."""

import math

Z_95 = 1.959964


def wilson(hits: int, trials: int) -> tuple[float, float]:
    """The 95% Wilson score interval."""
    if not trials:
        return 0.0, 1.0
    middle = hits + Z_95**2 / 2
    margin = Z_95 * math.sqrt(hits * (trials - hits) / trials + Z_95**2 / 4)
    low, high = ((middle + side * margin) / (trials + Z_95**2) for side in (-1, 1))
    return (low if hits else 0.0), (high if hits < trials else 1.0)


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p-value of a paired difference, from the pairs that disagree."""
    pairs = only_first + only_second
    tail = sum(math.comb(pairs, k) for k in range(min(only_first, only_second) + 1))
    return min(1.0, 2 * tail / (1 << pairs))
