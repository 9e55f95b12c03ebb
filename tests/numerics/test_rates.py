import pytest
from scipy.stats import binomtest

from pinprick.numerics.rates import mcnemar, wilson


@pytest.mark.parametrize(("hits", "trials"), [(0, 10), (3, 10), (10, 10), (771, 2000)])
def test_against_scipy(hits, trials):
    exact = binomtest(hits, trials)
    assert wilson(hits, trials) == pytest.approx(
        tuple(exact.proportion_ci(method="wilson")), abs=1e-6
    )
    assert mcnemar(hits, trials - hits) == pytest.approx(exact.pvalue)
