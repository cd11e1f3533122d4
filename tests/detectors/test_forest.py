import numpy as np
import pytest

from offkilter.detectors.isolation_forest.byte_ranks import byte_ranks, index_thresholds
from offkilter.detectors.isolation_forest.forest import average_path_length, grow, walk
from offkilter.detectors.isolation_forest.forest_sweep import plan_sweep, sweep
from offkilter.native import threads

TABLES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "offset": lambda rng, shape: 1e9 + 1e-4 * rng.normal(size=shape),
    "skewed": lambda rng, shape: np.exp(8 * rng.normal(size=shape)),
    "ties": lambda rng, shape: rng.integers(-1, 2, shape) * 1.0,
    "adjacent floats": lambda rng, shape: 1 + np.finfo(float).eps * rng.integers(4, size=shape),
    "nearly constant": lambda rng, shape: 1.0 * (rng.random(shape) < 0.002),
    "constant": lambda rng, shape: np.ones(shape),
}


def slow_leaf(trees, node, row):
    while trees.left[node] != node:
        node = trees.left[node] + (row[trees.column[node]] > trees.threshold[node])
    return node


def test_average_path_lengths_are_the_published_ones():
    lengths = average_path_length(256)[[1, 2, 3, 100, 256]]
    assert lengths == pytest.approx([0, 1, 1.207392, 8.364671, 10.244771], abs=1e-6)


@pytest.mark.parametrize("table", TABLES)
def test_trees_follow_the_definition(table):
    rng = np.random.default_rng(0)
    x = TABLES[table](rng, (100, 4))
    trees = grow(x, 5, len(x), rng)

    def check(node, rows, depth):
        is_leaf = depth == 7 or (rows == rows[0]).all()
        assert (trees.left[node] == node) == is_leaf
        if is_leaf:
            expected = depth + average_path_length(len(rows))[len(rows)]
            assert abs(trees.length[node] - expected * trees.units) < 1
            return
        values = rows[:, trees.column[node]]
        assert values.min() <= trees.threshold[node] < values.max()
        check(trees.left[node], rows[values <= trees.threshold[node]], depth + 1)
        check(trees.left[node] + 1, rows[values > trees.threshold[node]], depth + 1)

    for root in trees.roots:
        check(root, x, 0)


def test_rows_columns_and_cuts_are_drawn_uniformly():
    x = np.array([[0.0, 5, 0], [1, 5, 1]])
    trees = grow(x, 4000, 2, np.random.default_rng(0))
    assert np.bincount(trees.column[trees.roots]) == pytest.approx([2000, 0, 2000], abs=120)
    cuts = np.histogram(trees.threshold[trees.roots], 4, (0, 1))[0]
    assert cuts == pytest.approx(1000, abs=110)
    # A tree splits only if it drew the one row that differs: two times in ten.
    for row in (0, 9):
        trees = grow(np.eye(10)[:, [row]], 4000, 2, np.random.default_rng(row))
        assert (trees.left[trees.roots] != trees.roots).sum() == pytest.approx(800, abs=100)


def test_rounding_of_leaf_lengths_averages_out():
    trees = grow(np.ones((100, 1)), 4000, 100, np.random.default_rng(0))
    assert trees.length.mean() / trees.units == pytest.approx(8.364671, abs=0.002)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    ("n_columns", "n_trees", "n_sampled"),
    [(1, 100, 256), (3, 300, 256), (20, 100, 256), (200, 7, 64), (5, 50, 2), (4, 30, 3000)],
)
def test_walk_and_sweep_agree_with_a_plain_descent(table, n_columns, n_trees, n_sampled):
    rng = np.random.default_rng(1)
    x = TABLES[table](rng, (3000, n_columns))
    trees = grow(x, n_trees, n_sampled, rng)
    on_a_cut = rng.choice(trees.threshold, (200, n_columns))
    extreme = rng.choice([-np.inf, -1e308, -0.0, 0.0, 1e308], (20, n_columns))
    rows = np.vstack([x[:300], on_a_cut, np.nextafter(on_a_cut, np.inf), extreme])
    walked = walk(trees, rows)
    np.testing.assert_array_equal(sweep(plan_sweep(trees), rows), walked)
    for row in range(0, len(rows), 71):
        leaves = [slow_leaf(trees, root, rows[row]) for root in trees.roots]
        assert walked[row] == trees.length[leaves].sum()


def test_trees_do_not_depend_on_the_number_of_threads():
    x = np.random.default_rng(0).normal(size=(500, 3))
    totals = []
    for n_jobs in (1, 3):
        with threads.using(n_jobs):
            totals.append(walk(grow(x, 600, 256, np.random.default_rng(0)), x))
    np.testing.assert_array_equal(*totals)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("n_thresholds", [1, 9, 255, 256, 511, 2000])
def test_bytes_compare_as_their_floats_do(table, n_thresholds):
    rng = np.random.default_rng(2)
    threshold = TABLES[table](rng, n_thresholds)
    column = np.full(n_thresholds, 1)
    near = [np.nextafter(threshold, end) for end in (-np.inf, np.inf)]
    x = rng.choice(np.concatenate([threshold, *near, [-np.inf, np.inf]]), (600, 3))
    index, page, limit = index_thresholds(column, threshold)
    by_row = np.hstack(list(byte_ranks(index, x))).T[: len(x)]
    np.testing.assert_array_equal(by_row[:, page] >= limit, x[:, column] > threshold)
