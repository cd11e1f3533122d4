from decimal import Decimal, localcontext
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from offkilter.detectors.abod.angles import AllPairs, NearestPairs


def slow_score(points, query, k=None):
    """The paper's weighted variance over pairs."""
    arms = points - query
    distances = np.linalg.norm(arms, axis=1)
    order = np.argsort(distances)
    kept = order[distances[order] > 0][:k]
    w = 1 / distances[kept]
    u = arms[kept] * w[:, None] ** 2
    b, c = np.triu_indices(len(kept), 1)
    values, weights = (u @ u.T)[b, c], w[b] * w[c]
    mean = np.average(values, weights=weights)
    return -np.log(np.average((values - mean) ** 2, weights=weights))


def score_to_80_digits(points, query):
    with localcontext(prec=80):
        arms = [
            [Decimal(b) - Decimal(p) for b, p in zip(row, query, strict=True)] for row in points
        ]
        rows = [(np.array(arm), np.dot(arm, arm)) for arm in arms]
        pairs = [(a @ b / (r * s), 1 / (r * s).sqrt()) for (a, r), (b, s) in combinations(rows, 2)]
        weight = sum(w for _, w in pairs)
        mean = sum(w * v for v, w in pairs) / weight
        return -float((sum(w * (v - mean) ** 2 for v, w in pairs) / weight).ln())


def test_three_rows_by_hand():
    points, query = np.array([[1.0, 0], [0, 2], [-1, 1]]), np.zeros((1, 2))
    for method in AllPairs(points), NearestPairs(points, 3):
        assert np.exp(-method.score(query)) == pytest.approx(0.0985613239, abs=1e-10)


@pytest.mark.parametrize("shape", [(4, 1), (60, 2), (300, 5), (1100, 3), (12, 40), (90, 30)])
def test_exact_scores_equal_the_slow_twin(shape):
    rng = np.random.default_rng(0)
    points = rng.normal(size=shape)
    points = np.vstack([points, points[:3]])
    queries = np.vstack([points[:4], points[:2] + 1e-7, 3 * rng.normal(size=(4, shape[1]))])
    expected = [slow_score(points, query) for query in queries]
    assert_allclose(AllPairs(points).score(queries), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(("n_columns", "k"), [(1, 3), (2, 10), (2, 60), (30, 10), (5, 500)])
def test_fast_scores_equal_the_slow_twin(n_columns, k):
    rng = np.random.default_rng(1)
    points = rng.normal(size=(120, n_columns))
    queries = np.vstack([points[:10], 3 * rng.normal(size=(10, n_columns))])
    expected = [slow_score(points, query, k) for query in queries]
    assert_allclose(NearestPairs(points, k).score(queries), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("distance", [1e-2, 1e-3, 1e-5, 1e-8, 1e-12, 1e3, 1e6])
@pytest.mark.parametrize(("place", "copies"), [(0, 1), (30, 1), (59, 1), (10, 40)])
def test_exact_scores_stay_accurate_very_near_a_row_and_far_from_all(distance, place, copies):
    points = np.random.default_rng(2).normal(size=(60, 5))
    points[place : place + copies] = points[place]
    query = points[place] + distance * np.array([0.6, 0, -0.8, 0, 0])
    score = AllPairs(points).score(query[None])
    assert score == pytest.approx(score_to_80_digits(points, query), abs=1e-8)


@pytest.mark.parametrize("factor", [1e-70, 1e-3, 1e53, 1e70])
def test_scaling_by_t_scales_the_factor_by_t_to_the_minus_four(factor):
    points = np.random.default_rng(3).normal(size=(50, 3))
    for build in AllPairs, lambda rows: NearestPairs(rows, 8):
        scaled = build(points * factor).score(points * factor)
        assert_allclose(scaled - 4 * np.log(factor), build(points).score(points), atol=1e-8)


def test_neighbours_at_right_angles_do_not_make_the_central_row_an_outlier():
    corners = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(float)
    scores = NearestPairs(corners, 5).score(np.array([corners[0], np.full(8, 3.0)]))
    assert scores[0] < scores[1]


def test_a_score_does_not_depend_on_its_batch():
    points = np.random.default_rng(4).normal(size=(200, 4))
    for method in AllPairs(points), NearestPairs(points, 10):
        alone = [method.score(row[None])[0] for row in points[:60]]
        assert_allclose(method.score(points)[:60], alone, rtol=1e-12)
