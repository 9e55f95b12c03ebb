"""How far a measured rate can be trusted."""

import functools


@functools.lru_cache(4096)
def wilson(hits: int, trials: int) -> tuple[float, float]:
    """The 95% Wilson score interval."""
    from scipy.stats import binomtest  # Slow to import, and workers never need it.

    if not trials:
        return 0.0, 1.0
    interval = binomtest(hits, trials, hits / trials).proportion_ci(method="wilson")
    return float(interval.low), float(interval.high)


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p-value of a paired difference, from the pairs that disagree."""
    from scipy.stats import binomtest

    pairs = only_first + only_second
    return float(binomtest(only_first, pairs).pvalue) if pairs else 1.0
