import numpy as np
import pytest

from offkilter.kernels import columns, gaussian, threads


@pytest.mark.parametrize("p", [1, 2, 3, 4, 5, 19, 48, 49])
@pytest.mark.parametrize("n", [1, 63, 200])
def test_squared_norms(n, p):
    rng = np.random.default_rng(p)
    x, centre, whitener = (
        rng.normal(size=(n, p)),
        rng.normal(size=p),
        rng.normal(size=(p // 2 + 1, p)),
    )
    found = gaussian.squared_norms(x, centre, gaussian.triangular(whitener))
    np.testing.assert_allclose(found, (((x - centre) @ whitener.T) ** 2).sum(axis=1))


def test_filling_matches_the_conditional_gaussian():
    rng = np.random.default_rng(0)
    covariance = np.cov(rng.normal(size=(6, 12)))
    z = np.where(rng.random((40, 6)) < 0.35, np.nan, rng.normal(size=(40, 6)))
    filled, doubt = z.copy(), np.zeros((6, 6))
    found = gaussian.fill(filled, np.linalg.inv(covariance), np.full(40, 2.0), firmness=True)
    for row, blank in enumerate(np.isnan(z)):
        inverse, cross = np.linalg.inv(covariance[~blank][:, ~blank]), covariance[blank][:, ~blank]
        np.testing.assert_allclose(filled[row, blank], cross @ inverse @ z[row, ~blank], atol=1e-12)
        np.testing.assert_allclose(found.firmness[row, ~blank], inverse.diagonal())
        doubt[np.ix_(blank, blank)] += 2 * (covariance[blank][:, blank] - cross @ inverse @ cross.T)
    np.testing.assert_allclose(found.doubt, doubt)
    np.testing.assert_array_equal(found.lost, np.isnan(z).sum(axis=1))


@pytest.mark.parametrize("shape", [(2, 1), (101, 3), (50, 70)])
def test_column_summaries(shape):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape) + 1e7
    x[2:][rng.random(shape)[2:] < 0.1] = np.nan
    low, high, checksum = columns.ranges(x)
    np.testing.assert_array_equal([low, high], [np.nanmin(x, axis=0), np.nanmax(x, axis=0)])
    np.testing.assert_allclose(columns.means_and_spreads(x), [np.nanmean(x, 0), np.nanstd(x, 0)])
    x[1, -1] += 0.01
    assert columns.ranges(x)[2] != checksum


def test_spread_work_keeps_its_order_and_passes_on_errors():
    with threads.using(3):
        assert threads.spread(lambda item: 2 * item, range(50)) == list(range(0, 100, 2))
        with pytest.raises(ZeroDivisionError):
            threads.spread(lambda item: 1 / (item - 7), range(50))
