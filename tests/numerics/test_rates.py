import numpy as np
import pytest
from scipy.stats import binomtest

from pinprick.numerics.rates import mcnemar, paired_interval, wilson


@pytest.mark.parametrize(("hits", "trials"), [(0, 10), (3, 10), (10, 10), (771, 2000)])
def test_against_scipy(hits, trials):
    exact = binomtest(hits, trials)
    assert wilson(hits, trials) == pytest.approx(
        tuple(exact.proportion_ci(method="wilson")), abs=1e-6
    )
    assert mcnemar(hits, trials - hits) == pytest.approx(exact.pvalue)


def test_a_paired_interval_covers_the_true_difference():
    draws = np.random.default_rng(0).multinomial(60, [0.2, 0.05, 0.75], 2000)
    intervals = np.array([paired_interval(first, second, 60) for first, second, _ in draws])
    assert 0.94 < np.mean((intervals[:, 0] <= 0.15) & (intervals[:, 1] >= 0.15)) < 0.98
