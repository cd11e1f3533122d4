from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import offkilter as ok
from offkilter.tables.frames import as_cells
from offkilter.tables.inference import ColumnChoice
from offkilter.tables.values import as_numbers

RNG = np.random.default_rng(0)
N = 60
NOISE, ROWS = RNG.normal(size=N), np.arange(N)


def kind(table, **options):
    return ColumnChoice(**options).infer(as_cells(table)).columns[0].kind


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("x", NOISE, "number"),
        ("x", np.sort(NOISE), "number"),
        ("counter", RNG.integers(1, 9, N).cumsum(), "number"),
        ("cycle time", np.sort(NOISE) + 30, "number"),
        ("Reynolds number", RNG.integers(1000, 90_000, N), "number"),
        ("valid", RNG.integers(0, 1000, N), "number"),
        ("x", [*NOISE[1:].astype(str), "error"], "number"),
        ("x", [timedelta(seconds=float(s)) for s in NOISE], "number"),
        ("x", ROWS + 1001, "identifier"),
        ("x", np.delete(np.arange(N + 3), [5, 20, 21]), "identifier"),
        ("Sample No.", ROWS % 25, "identifier"),
        ("lot", 1000 + ROWS // 10, "identifier"),
        ("Lot No.", [f"L{row * 4 // N}" for row in ROWS], "identifier"),
        ("batch", ["B17"] * N, "identifier"),
        ("batch size", 50 + ROWS * 7 % 11, "number"),
        ("batch", ["small", "large"] * (N // 2), "category"),
        ("week", [f"2024-W{10 + row * 4 // N}" for row in ROWS], "time"),
        ("Part No.", RNG.integers(1, 9, N).cumsum(), "identifier"),
        ("Reynolds number", np.sort(RNG.integers(1000, 90_000, N)), "number"),
        ("Time (s)", ROWS + 0.3 * RNG.random(N), "time"),
        ("date", [20240101] * N, "time"),
        ("x", RNG.choice(["10-Jan-24", "2024-08"], N), "time"),
        ("x", RNG.choice(["<0.01", "<0.01", "0.01", "0.02", "0.05"], N), "number"),
        ("x", [1.5] + [None] * (N - 1), "empty"),
        ("partId", RNG.permutation(10_000)[:N], "identifier"),
        ("x", [f"{row * 7:03}" for row in RNG.permutation(N)], "identifier"),
        ("x", [f"note {row}" for row in ROWS], "identifier"),
        ("x", [date(2024, 1, 1) + timedelta(int(row)) for row in ROWS], "time"),
        ("x", [f"2024/1/{row % 3 + 1} 10:00" for row in ROWS], "time"),
        ("timestamp", 1.7e9 + abs(NOISE).cumsum(), "time"),
        ("machine_id", RNG.integers(1, 4, N), "category"),
        ("x", RNG.choice(["01", "02"], N), "category"),
        ("x", RNG.choice(["1", "2", "A"], N), "category"),
        ("x", NOISE > 0, "category"),
        ("x", [5.0, None] * (N // 2), "constant"),
        ("x", ["on", " on"] * (N // 2), "constant"),
        ("x", [None] * N, "empty"),
    ],
)
def test_inferred_kinds(name, values, expected):
    assert kind(pl.DataFrame({name: values})) == expected
    assert kind(pd.DataFrame({name: values})) == expected


def test_in_a_plain_array_only_a_constant_step_makes_an_identifier():
    assert kind(0.1 * ROWS[:, None]) == "identifier"
    assert kind(np.delete(ROWS, 5)[:, None]) == "number"


def test_kinds_can_be_given():
    table = pl.DataFrame({"x": ROWS})
    assert kind(table, numeric="x") == "number"
    assert kind(table, categorical=[0]) == "category"
    assert kind(table, ignore=["X "]) == "ignored"
    with pytest.raises(ok.OffkilterError, match="both numeric and ignore"):
        kind(table, numeric="x", ignore="x")
    with pytest.raises(ok.OffkilterError, match=r"'xx', which the table lacks. Is it 'x'"):
        kind(table, ignore="xx")


@pytest.mark.parametrize("repeats", [1, 600])
@pytest.mark.parametrize(
    ("trained", "later", "codes"),
    [
        (["1", "1", "1", "2", "2", "A"], [2.0, 1.0, None, 3.0], [1, 0, -1, 3]),
        (["01", "01", "10"], [10, 1], [1, 0]),
        (["TRUE", "TRUE", "FALSE"], [False, True], [1, 0]),
        ([True, True, False], [0, 1], [1, 0]),
        (["a", "a", "b"], [" b", "", "A"], [1, -1, 2]),
    ],
)
def test_levels_match_however_the_later_table_is_typed(trained, later, codes, repeats):
    schema = ColumnChoice(categorical="x").infer(as_cells(pl.DataFrame({"x": trained})))
    rows = schema.encode(as_cells(pl.DataFrame({"x": later * repeats})))
    assert rows.codes[:, 0].tolist() == codes * repeats


def test_pandas_extension_types():
    table = pd.DataFrame(
        {
            "count": pd.array([1, None, 3], dtype="Int64"),
            "grade": pd.Categorical([2, None, 1]),
            "ok": pd.array([True, None, False], dtype="boolean"),
        }
    )
    block = ColumnChoice().infer(cells := as_cells(table)).encode(cells).block()
    np.testing.assert_array_equal(block.numbers[:, 0], [1, np.nan, 3])
    assert block.codes.tolist() == [[1, 1], [-1, -1], [0, 0]]


def test_other_named_containers_keep_their_names():
    columns = {"b": [1.0, 2.0], "a": [3.0, 5.0]}
    frame = pl.DataFrame(columns)
    for table in (
        columns,
        frame.to_dicts(),
        frame.to_numpy(structured=True),
        pa.record_batch(columns),
    ):
        assert as_cells(table).names == ["b", "a"]


def test_too_many_columns_are_refused():
    with pytest.raises(ok.OffkilterError, match="limit is 5,000"):
        ok.Hotelling().fit(RNG.normal(size=(10, 5001)))


def test_a_signed_nan_is_a_blank_and_no_stray_word():
    numbers = as_numbers(pl.Series(["1", "-nan", " +NaN ", "x", None, "", " 2 "]))
    np.testing.assert_array_equal(numbers, [1, np.nan, np.nan, np.inf, np.nan, np.nan, 2])
