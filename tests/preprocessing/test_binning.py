import numpy as np
import pytest

from offkilter.preprocessing.binning import Bins

both_rules = pytest.mark.parametrize("even_counts", [True, False])


def fit(values, even_counts):
    return Bins.fit(np.reshape(values, (len(values), -1)).astype(float), len(values), even_counts)


def test_even_counts_and_even_widths():
    values = np.random.default_rng(0).lognormal(size=(1000, 1))
    assert np.bincount(fit(values, True).codes(values)[:, 0]).tolist() == [100] * 10
    widths = np.diff(fit(values, False).edges[0])
    assert widths == pytest.approx(widths[0])


@both_rules
def test_units_and_offsets_change_nothing_even_on_a_grid(even_counts):
    rng = np.random.default_rng(0)
    values = rng.integers(0, [2, 5, 21, 61], (216, 4)) * 2.0
    new = np.repeat(np.arange(-3.0, 130)[:, None], 4, axis=1)
    plain, moved = fit(values, even_counts), fit(values * 0.001 + 273.15, even_counts)
    assert (plain.codes(new) == moved.codes(new * 0.001 + 273.15)).all()
    assert plain.tail_costs(new) == pytest.approx(moved.tail_costs(new * 0.001 + 273.15), abs=1e-6)


@both_rules
def test_few_values_and_a_dominant_value_get_their_own_bins(even_counts):
    few = fit([0] * 97 + [1, 1, 50], even_counts)
    assert few.codes(np.array([[0.0], [1], [50], [np.nan]]))[:, 0].tolist() == [0, 1, 2, -1]
    amounts = fit([0] * 980 + list(range(1, 21)), even_counts)
    assert amounts.codes(np.array([[0.0], [1]]))[:, 0].tolist() == [0, 1]


@both_rules
def test_the_tail_rises_without_end_whatever_the_training_rows_held(even_counts):
    values = np.append(np.random.default_rng(0).normal(size=300), 1e9)
    costs = fit(values, even_counts).tail_costs(np.array([[np.nan, 0, 3, -10, 1e9, 1e149]]).T)[:, 0]
    assert costs[0] == costs[1] == 0
    assert (np.diff(costs[1:]) > 1).all() and np.isfinite(costs).all()


def test_a_moved_constant_is_an_unseen_level_and_an_empty_column_is_harmless():
    bins = fit(np.tile([7.0, np.nan], (30, 1)), True)
    rows = np.array([[7.0, np.nan], [8, 5], [np.nan, np.nan]])
    assert bins.codes(rows).tolist() == [[0, -1], [1, 1], [-1, -1]]
    assert bins.n_levels.tolist() == [1, 1]
    assert not bins.tail_costs(rows).any()


def test_codes_and_costs_match_plain_numpy():
    rng = np.random.default_rng(0)
    bins = Bins.fit(np.column_stack([rng.normal(size=500), rng.integers(3, size=500)]), 500, False)
    x = rng.standard_cauchy(size=(400, 2))
    x[rng.random(x.shape) < 0.1] = np.nan
    places = np.column_stack([*map(np.searchsorted, bins.edges, x.T, strict=True)])
    np.testing.assert_array_equal(bins.codes(x), np.where(np.isnan(x), -1, places))
    beyond = np.nan_to_num(abs(x - x.clip(bins.low, bins.high))) / ((bins.high - bins.low) / 8)
    np.testing.assert_allclose(bins.tail_costs(x), 8 * (np.sqrt(1 + beyond / 4) - 1))
