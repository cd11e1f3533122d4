"""Tables as plants really keep them."""

import numpy as np
import polars as pl
import pytest
from every_detector import every_detector

import offkilter as ok

RNG = np.random.default_rng(0)


@every_detector()
def test_overlapping_exports_keep_the_rate(make):
    tables = np.random.default_rng(1).normal(size=(4, 1150, 4))
    rates = [make().fit(np.tile(t[:150], (4, 1))).predict(t[150:]) == -1 for t in tables]
    assert np.mean(rates) <= 0.025


def test_several_slips_neither_blind_auto_nor_spoil_its_reasons():
    table = RNG.normal(10, 1, (200, 3))
    table[[5, 90, 150], 0] = 9999
    with pytest.warns(ok.OffkilterWarning, match="data rows 6, 91 and 151"):
        model = ok.Auto().fit(table)
    result = model.check([[100, 10, 10], [10, 18, 10]])
    assert result["flagged"].all() and result["reason"][0].endswith("+/- 1.00")


def test_rare_flags_do_not_hide_a_fault_in_a_measurement():
    table = np.c_[RNG.normal(size=(1000, 3)), RNG.random((1000, 5)) < 0.01]
    assert ok.Auto().fit(table).predict([[6, 0, 0, 0, 0, 0, 0, 0]])[0] == -1


def test_a_detection_limit_is_neither_a_category_nor_an_alarm():
    lead = [f"{value:.3f}" if value > 0.01 else "<0.01" for value in RNG.uniform(0, 0.03, 300)]
    with pytest.warns(ok.OffkilterWarning, match="'<0.01' is so usual"):
        model = ok.Auto().fit(pl.DataFrame({"lead": lead, "x": RNG.normal(size=300)}))
    result = model.check(pl.DataFrame({"lead": ["<0.01", "950", "error"], "x": 0.0}))
    assert result["flagged"].to_list() == [False, True, True]


def test_doubts_are_voiced():
    table = pl.DataFrame({"a": RNG.normal(size=60), "b": RNG.normal(size=60)})
    with pytest.warns(ok.OffkilterWarning, match="No row has a value for 'b'"):
        ok.KNN().fit(table).check(table.with_columns(b=None))
    with pytest.warns(ok.OffkilterWarning, match="only 8 training rows"):
        ok.KNN().fit(table[:8])
    with pytest.warns(ok.OffkilterWarning, match="'b' is used as a number, but it only rises"):
        ok.KNN().fit(table.sort("b"))
