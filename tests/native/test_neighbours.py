import numpy as np
import pytest
from scipy.spatial.distance import cdist

from offkilter.native import neighbours
from offkilter.native.neighbours import NeighbourIndex

TABLES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "ties": lambda rng, shape: rng.integers(3, size=shape).astype(float),
    "heavy": lambda rng, shape: rng.standard_cauchy(size=shape) ** 3,
    "offset": lambda rng, shape: 1e9 + rng.normal(size=shape),
    "tiny": lambda rng, shape: 1e-40 * rng.normal(size=shape),
    "tight clusters": lambda rng, shape: (
        1e6 * rng.integers(2, size=(shape[0], 1)) + 1e-3 * rng.normal(size=shape)
    ),
    "constant": lambda rng, shape: np.ones(shape),
}


@pytest.fixture(params=["tree", "products"])
def either_search(request, monkeypatch):
    build = neighbours._Tree if request.param == "tree" else lambda points, groups: None
    monkeypatch.setattr(neighbours, "_pruning_tree", build)


def slow_distances(points, queries, k, skip, excluded=None):
    distances = cdist(queries, points)
    if excluded is not None:
        distances[excluded] = np.inf
    for line in distances:
        line[np.flatnonzero(line == 0)[:skip]] = np.inf
    padded = np.hstack([distances, np.full((len(queries), k), np.inf)])
    return np.sort(padded, axis=1)[:, :k]


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize(
    "shape", [(1, 1), (4, 2), (130, 5), (1500, 2), (2100, 3), (2200, 60), (17_000, 2)]
)
@pytest.mark.parametrize("skip", [0, 1, 10**9])
def test_search_matches_all_pairs(kind, shape, skip, either_search):
    rng = np.random.default_rng(0)
    points = TABLES[kind](rng, shape)
    queries = np.vstack([points[:20], TABLES[kind](rng, (20, shape[1])), points[:1] + 1e45])
    distances, indices = NeighbourIndex(points).query(queries, 6, skip)
    np.testing.assert_allclose(distances, slow_distances(points, queries, 6, skip), rtol=1e-12)
    real = indices >= 0
    np.testing.assert_array_equal(real, np.isfinite(distances))
    measured = np.linalg.norm(queries[:, None] - points[indices], axis=2)
    np.testing.assert_allclose(measured[real], distances[real], rtol=1e-12)


@pytest.mark.parametrize("n_columns", [2, 30])
def test_a_query_can_exclude_its_own_group(n_columns, either_search):
    points = np.random.default_rng(1).normal(size=(1500, n_columns)).cumsum(axis=0)
    groups = np.arange(1500) // 75 % 5
    found = NeighbourIndex(points, groups).query(points[::7], 4, groups=groups[::7])
    expected = slow_distances(points, points[::7], 4, 1, groups[::7, None] == groups)
    np.testing.assert_allclose(found.distances, expected, rtol=1e-12)


@pytest.mark.parametrize("n_columns", [3, 50])
def test_results_do_not_depend_on_the_batch(n_columns, either_search):
    rng = np.random.default_rng(2)
    points, queries = rng.integers(4, size=(2, 1200, n_columns)) / 3
    index = NeighbourIndex(points)
    together = index.query(queries, 5)
    for row in range(0, 1200, 97):
        alone = index.query(queries[row : row + 1], 5)
        np.testing.assert_array_equal(alone.distances[0], together.distances[row])
        np.testing.assert_array_equal(alone.indices[0], together.indices[row])


def test_a_distance_too_large_to_square_stays_finite(either_search):
    points = np.random.default_rng(3).normal(size=(1200, 2))
    found = NeighbourIndex(points).query(np.array([[1e300, 0.0]]), 3)
    assert np.all(found.distances == 1e150)
    assert np.all(found.indices >= 0)


@pytest.mark.parametrize("k", [1, 31, 32, 33, 100])
def test_any_number_of_neighbours(k, either_search):
    points = np.random.default_rng(k).normal(size=(300, 7))
    found = NeighbourIndex(points).query(points, k)
    np.testing.assert_allclose(found.distances, slow_distances(points, points, k, 1), rtol=1e-12)
