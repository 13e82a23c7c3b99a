import numpy as np
import oracle
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv

from fairrepro import metrics
from fairrepro.metrics.concordance import count_pairs, rank_outcomes
from fairrepro.utils.checks import check_outcomes


@given(st.integers(0, 10**6), st.integers(2, 200))
def test_concordance_matches_sksurv_and_oracle(seed, row_count):
    _, y, score = oracle.make_tied_cohort(seed, row_count)
    event, time = check_outcomes(y)
    expected = concordance_index_censored(event, time, score, tied_tol=0)[0]
    assert_allclose(metrics.concordance_index(y, score), expected)

    concordance = metrics.individual_concordance(y, score)
    assert_allclose(concordance, np.array(oracle.compute_concordance(y, score), float))
    _, comparable_counts = count_pairs(rank_outcomes(event, time), event, score, score.argsort())
    assert_allclose(np.average(concordance, weights=comparable_counts), expected)


def test_negative_zero_time():
    y = Surv.from_arrays([1, 1, 0], [-0.0, 0.0, 1.0])
    assert metrics.concordance_index(y, [1, 3, 2]) == 0.5
