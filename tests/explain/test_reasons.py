import numpy as np
import polars as pl
import pytest

import offkilter as ok
from offkilter.explain.figures import all_measured, all_observed
from offkilter.explain.verdict import row_label
from offkilter.wording import measured, observed

RNG = np.random.default_rng(0)
Z = RNG.normal(size=(600, 3))
PAIR = pl.DataFrame({"a": Z[:, 0], "b": 50 + 10 * (Z[:, 0] + 0.2 * Z[:, 1]), "c": Z[:, 2]})


def reasons(model, **row):
    return model.findings(pl.DataFrame(row)).reasons[0]


@pytest.mark.parametrize("name", ["Auto", "Hotelling", "GaussianMixture"])
def test_an_odd_pair_names_both_and_a_gross_cell_only_itself(name):
    model = getattr(ok, name)().fit(PAIR)
    (pair,) = reasons(model, a=1.5, b=35.0, c=0.0)
    assert set(pair.columns) == {"a", "b"} and " given " in pair.text
    (gross,) = reasons(model, a=0.0, b=500.0, c=0.0)
    assert gross == (("b",), f"b is 500; expected {PAIR['b'].mean():.0f} +/- 10")


@pytest.mark.parametrize("name", ["Auto", "Hotelling", "KNN", "IsolationForest"])
def test_correlated_columns_that_moved_together_are_both_named(name):
    found = reasons(getattr(ok, name)().fit(PAIR), a=8.0, b=130.0, c=0.0)
    assert {reason.columns[0] for reason in found} == {"a", "b"}


def test_a_row_inside_a_ring_is_an_odd_combination():
    angle = RNG.uniform(0, 2 * np.pi, 500)
    ring = pl.DataFrame({"x": np.cos(angle), "y": np.sin(angle)})
    (reason,) = reasons(ok.KNN().fit(ring), x=0.1, y=0.2)
    assert set(reason.columns) == {"x", "y"} and "is unusual together with" in reason.text


def test_levels_never_seen_together():
    pairs = RNG.choice(["Ax", "Ay", "By", "Bz"], 400)
    good = pl.DataFrame({"line": [p[0] for p in pairs], "material": [p[1] for p in pairs]})
    (reason,) = reasons(ok.LatentGaussian().fit(good), line="A", material="z")
    assert sorted(reason.text.split(" was never seen with ")) == ["line 'A'", "material 'z'"]


def test_drivers_count_the_flagged_rows_of_each_column():
    new = PAIR[:100].with_columns(c=pl.col("c") + 20 * (pl.int_range(100) < 30))
    assert ok.Hotelling().fit(PAIR).findings(new).drivers()[0] == ("c", 30)


def test_expected_values_match_a_regression():
    design = np.c_[np.ones(600), PAIR["a"], PAIR["c"]]
    fitted = design @ np.linalg.lstsq(design, PAIR["b"])[0]
    np.testing.assert_allclose(ok.KNN().fit(PAIR).expected(PAIR)["b"], fitted, rtol=1e-4)


@pytest.mark.parametrize(
    ("value", "spread", "as_measured", "as_observed"),
    [
        (10.444, 1.92, "10.4", "10.444"),
        (6.0, 1.92, "6.0", "6.0"),
        (-0.0001, 1.0, "0.0", "-0.0001"),
        (5123.456789, 99.0, "5123", "5123.456789"),
        (5123.4567890123451, 99.0, "5123", "5123.46"),
        (float(np.float32(0.1)), 1.0, "0.1", "0.1"),
        (1.23456e-12, 1e-13, "1.23e-12", "1.23456e-12"),
        (1e140, 1.0, "1e+140", "1e+140"),
    ],
)
def test_numbers_show_the_digits_that_matter(value, spread, as_measured, as_observed):
    assert (measured(value, spread), observed(value, spread)) == (as_measured, as_observed)


def test_a_row_is_known_by_its_serial_number_rather_than_its_lot():
    table = {
        "lot": [f"L{row // 10}" for row in range(40)],
        "serial": [f"S{row}" for row in range(40)],
        "x": np.random.default_rng(0).normal(size=40),
    }
    assert row_label(ok.Hotelling().fit(table), list(table)) == "serial"


def test_figures_in_bulk_are_those_made_one_by_one():
    rng = np.random.default_rng(0)
    values = rng.normal(size=6000) * 10.0 ** rng.integers(-7, 17, 6000)
    values[::3] = [
        round(v, int(d))
        for v, d in zip(values[::3].tolist(), rng.integers(0, 6, 2000), strict=True)
    ]
    values[1::9] = values[1::9].astype(np.float32)
    spreads = abs(values + 1) * 10.0 ** rng.uniform(-8, 2, 6000)
    values[:3], spreads[3:6] = (0, np.nan, np.inf), (0, np.nan, np.inf)
    pairs = [*zip(values.tolist(), spreads.tolist(), strict=True)]
    with np.errstate(all="ignore"):
        assert all_measured(values, spreads) == [measured(*pair) for pair in pairs]
        assert all_observed(values, spreads) == [observed(*pair) for pair in pairs]
