import numpy as np
import pandas as pd
import pytest
from polars.testing import assert_frame_equal
from scipy import sparse

import offkilter as ok

rng = np.random.default_rng(0)
COUNTS = rng.poisson(0.7, (150, 4)).astype(float)
COUNTS[-10:] *= 9


@pytest.mark.parametrize(
    "kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.dok_array]
)
def test_a_sparse_matrix_gives_what_its_array_gives(kind):
    plain, model = (ok.Hotelling().fit(X) for X in (COUNTS[:140], kind(COUNTS[:140])))
    for method in ("check", "explain", "expected", "cells", "drift"):
        assert_frame_equal(getattr(model, method)(kind(COUNTS)), getattr(plain, method)(COUNTS))
    assert_frame_equal(model.monitor().check(kind(COUNTS)), plain.check(COUNTS))


def test_scan_compare_and_report_take_one():
    X, labels, method = sparse.csr_array(COUNTS), np.arange(150) >= 140, ok.Hotelling()
    assert_frame_equal(ok.scan(X, detector=method), ok.scan(COUNTS, detector=method))
    first, second = (ok.evaluate(method, each, labels, n_draws=1).roc for each in (X, COUNTS))
    assert_frame_equal(first, second)
    assert ok.report(method.fit(COUNTS[:140]), X).html == ok.report(method, COUNTS).html


def test_one_that_would_not_fit_is_refused_before_it_is_built():
    huge = sparse.coo_array(([1.0], ([0], [0])), shape=(10**10, 4000))
    with pytest.raises(ok.OffkilterError, match=r"x 4,000 cells takes 298,023.2 GiB.*sample"):
        ok.Hotelling().fit(huge)


def test_a_column_named_nnz_does_not_make_a_frame_sparse():
    frame = pd.DataFrame(rng.normal(size=(50, 2)), columns=["nnz", "b"])
    assert list(ok.Hotelling().fit(frame).columns_) == ["nnz", "b"]
