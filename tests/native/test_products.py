import numpy as np
import pytest

from offkilter.native import columns, threads
from offkilter.native.products import Metric, sums_of_products
from offkilter.stats.conditioning import fill


@pytest.mark.parametrize("p", [1, 2, 3, 4, 5, 7, 8, 9, 19, 96, 97, 401])
@pytest.mark.parametrize("n", [1, 63, 200])
def test_products(n, p):
    rng = np.random.default_rng(p)
    x, centre, whitener = (
        rng.normal(size=(n, p)),
        rng.normal(size=p),
        rng.normal(size=(p // 2 + 1, p)),
    )
    found = Metric.of(centre, whitener).squared_norms(x)
    np.testing.assert_allclose(found, (((x - centre) @ whitener.T) ** 2).sum(axis=1))
    sums, products = sums_of_products(x, centre)
    np.testing.assert_allclose(sums, (x - centre).sum(axis=0), atol=1e-10)
    np.testing.assert_allclose(products, (x - centre).T @ (x - centre), atol=1e-10)


def test_a_blank_spoils_only_its_own_row():
    x = np.ones((9, 3))
    x[4, 0] = np.nan
    found = Metric.of(np.zeros(3), np.eye(3)).squared_norms(x)
    np.testing.assert_array_equal(found, np.where(np.arange(9) == 4, np.nan, 3))


def test_filling_matches_the_conditional_gaussian():
    rng = np.random.default_rng(0)
    covariance = np.cov(rng.normal(size=(6, 12)))
    z = np.where(rng.random((40, 6)) < 0.35, np.nan, rng.normal(size=(40, 6)))
    z[11:14] = 2 * z[10] + rng.normal(size=(3, 6))  # rows with the same blanks
    found = fill(z, np.zeros(6), np.ones(6), np.linalg.inv(covariance), np.full(40, 2.0), True)
    filled, doubt = found.rows, np.zeros((6, 6))
    for row, blank in enumerate(np.isnan(z)):
        inverse, cross = np.linalg.inv(covariance[~blank][:, ~blank]), covariance[blank][:, ~blank]
        np.testing.assert_allclose(filled[row, blank], cross @ inverse @ z[row, ~blank], atol=1e-12)
        np.testing.assert_allclose(found.firmness[row, ~blank], inverse.diagonal())
        doubt[np.ix_(blank, blank)] += 2 * (covariance[blank][:, blank] - cross @ inverse @ cross.T)
    np.testing.assert_allclose(found.doubt, doubt)
    np.testing.assert_array_equal(found.lost, np.isnan(z).sum(axis=1))


@pytest.mark.parametrize("shape", [(2, 1), (1001, 3), (50, 70)])
def test_column_summaries(shape):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape) + 1e7
    x[2:][rng.random(shape)[2:] < 0.1] = np.nan
    low, high, checksum = columns.ranges(x)
    np.testing.assert_array_equal([low, high], [np.nanmin(x, axis=0), np.nanmax(x, axis=0)])
    np.testing.assert_allclose(columns.means_and_spreads(x), [np.nanmean(x, 0), np.nanstd(x, 0)])
    assert np.isnan(checksum) == np.isnan(x).any()
    x = np.nan_to_num(x)
    checksum = columns.ranges(x)[2]
    x[1, -1] += 0.01
    assert columns.ranges(x)[2] != checksum


def test_spread_work_keeps_its_order_and_passes_on_errors():
    with threads.using(3):
        assert threads.spread(lambda item: 2 * item, range(50)) == list(range(0, 100, 2))
        with pytest.raises(ZeroDivisionError):
            threads.spread(lambda item: 1 / (item - 7), range(50))
