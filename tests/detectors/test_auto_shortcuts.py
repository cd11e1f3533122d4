import numpy as np
import pytest

from offkilter.detectors.auto import conditional
from offkilter.model import gross_errors, screening
from offkilter.model.training import TrainingRows
from offkilter.preprocessing.one_hot import OneHot
from offkilter.tables.rows import Rows


def test_values_are_counted_up_to_twelve():
    rng = np.random.default_rng(0)
    x = np.sort(rng.integers([1, 2, 11, 12, 500], size=(300, 5)), axis=0).astype(float)
    x = np.column_stack([x, rng.normal(size=300)])
    x[rng.random(x.shape) < 0.1] = np.nan
    assert screening.count_values(x).tolist() == [1, 2, 11, 12, 12, 12]


def test_the_quick_look_misses_no_gross_error(monkeypatch):
    rng, verdicts = np.random.default_rng(0), set()
    quick = gross_errors._surely_clean
    monkeypatch.setattr(gross_errors, "_surely_clean", lambda x: False)
    for _ in range(300):
        x = rng.normal(size=(rng.integers(2, 1500), 3))
        x[rng.random(x.shape) < rng.choice([0, 0.1, 0.95])] = np.nan
        x[rng.integers(len(x)), 0] = 10 ** rng.uniform(0, 3)
        rows = TrainingRows(Rows(x, np.empty((len(x), 0), np.int32)), OneHot(3, ()), 0)
        with np.errstate(all="ignore"):
            verdicts.add((quick(x), gross_errors.without_gross_errors(rows) is rows))
    assert verdicts == {(True, True), (False, True), (False, False)}


@pytest.mark.parametrize("n", [2, 3, 100, 201, 5000])
def test_the_upper_quantile_is_numpys(n):
    lines = np.random.default_rng(n).normal(size=(4, n))
    np.testing.assert_allclose(
        conditional._upper_quantile(lines), np.quantile(lines, 0.995, axis=1)
    )
