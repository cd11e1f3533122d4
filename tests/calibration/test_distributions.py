import numpy as np
import pytest
from scipy import stats

from offkilter.calibration.empirical import EmpiricalDistribution, SummedSurprisal, own_p_values
from offkilter.stats.distributions import FDistribution, equally_surprising

RNG = np.random.default_rng(0)
LAWS = {
    "f": FDistribution.of_new_row(30, 4),
    "f with one spare row": FDistribution.of_new_row(5, 4),
    "chi2": FDistribution(3.0),
    "few": EmpiricalDistribution.of(RNG.chisquare(3, 12)),
    "many": EmpiricalDistribution.of(RNG.standard_t(3, 5000)),
    "tied": EmpiricalDistribution.of(RNG.integers(0, 4, 200).astype(float)),
    "all tied": EmpiricalDistribution.of(np.zeros(50)),
    "raised": SummedSurprisal.of(FDistribution(3.0), RNG.exponential(2, 300)),
}


@pytest.mark.parametrize("distribution", LAWS.values(), ids=LAWS)
def test_a_distribution_rises_stays_finite_and_inverts(distribution):
    surprisals = np.linspace(0.5, 60, 300)
    scores = distribution.score_at(surprisals)
    assert (np.diff(scores) > 0).all()
    np.testing.assert_allclose(distribution.surprisal(scores), surprisals, rtol=1e-5)
    far = distribution.surprisal(np.geomspace(1e3, 1e300, 50))
    assert np.isfinite(far).all() and (np.diff(far) > 0).all()


def test_exact_distributions_match_scipy():
    scores = np.geomspace(0.01, 300, 40)
    np.testing.assert_allclose(FDistribution(3.0).p_values(scores), stats.chi2.sf(scores, 3))
    expected = stats.f.sf(scores * 26 / (31 * 4), 4, 26)
    np.testing.assert_allclose(FDistribution.of_new_row(30, 4).p_values(scores), expected)


@pytest.mark.parametrize(
    ("n", "rank", "left"), [(5, 3, 1), (50, 10, 1), (1000, 20, 19), (1e6, 200, 90)]
)
def test_matched_scores_have_the_same_p_values(n, rank, left):
    source, target = FDistribution.of_new_row(n, left), FDistribution.of_new_row(n, rank)
    scores = source.score_at(np.geomspace(1e-4, 100, 200))
    exact = target.score_at(source.surprisal(scores))
    np.testing.assert_allclose(equally_surprising(source, target, scores), exact, rtol=1e-8)


def test_p_values_are_ranks_where_ranks_reach():
    scores = RNG.normal(size=399)
    expected = stats.rankdata(-scores) / 400
    np.testing.assert_allclose(EmpiricalDistribution.of(scores).p_values(scores), expected)


def test_a_tie_is_flagged_whole_or_not_at_all():
    distribution = EmpiricalDistribution.of(np.repeat([1.0, 2.0, 3.0], [80, 15, 5]))
    assert distribution.p_values(np.array([2.0, 3.0])) == pytest.approx([0.2, 0.05], abs=0.006)
    assert 3 < distribution.limit(0.02) < 3.001


@pytest.mark.parametrize("distribution", [stats.chi2(5), stats.f(5, 3), stats.lognorm(1.5)])
@pytest.mark.parametrize(("n", "alpha"), [(20, 0.01), (50, 0.01), (400, 0.001)])
def test_the_tail_is_neither_loose_nor_powerless(distribution, n, alpha):
    samples = distribution.rvs((500, n), random_state=1)
    rate = np.mean(
        distribution.sf([EmpiricalDistribution.of(scores).limit(alpha) for scores in samples])
    )
    assert alpha / 4 <= rate <= 2 * alpha


def test_far_rows_of_the_fit_do_not_hide_each_other():
    scores = np.append(RNG.chisquare(3, 57), [9000, 9001, 9002])
    p = own_p_values(scores)
    assert (p[-3:] < 1e-3).all() and (p[:-3] > 0.01).all()
