import datetime as dt
from functools import cache

import numpy as np
import polars as pl
import pytest
from made_records import ledger

import offkilter as ok
from offkilter.records.patterns import Pattern
from offkilter.records.spelling import Speller

MARCH = ledger(1500, seed=1, first_day=56)
BOTH = pl.col("ordered", "shipped")


@cache
def model():
    return ok.Auto().fit(ledger())


def test_a_later_month_with_new_customers_is_normal():
    findings = model().findings(MARCH)
    assert findings.flagged.mean() < 0.02 and findings.verdict == "normal"
    assert (
        model().check(MARCH.with_columns(BOTH + dt.timedelta(weeks=520)))["flagged"].mean() < 0.02
    )


@pytest.mark.parametrize(
    ("slip", "column", "words"),
    [
        (pl.col("price", "amount") * 10, "price|amount", "given item"),
        (
            pl.col("amount") + 1,
            "amount",
            "which is price x quantity, as in all 3,000 training rows",
        ),
        (pl.col("price", "amount") * -1, "price|amount", "it was 0 or more in all 3,000"),
        (
            BOTH - pl.duration(hours=pl.col("ordered").dt.hour() - 3),
            "ordered",
            "between 3:00 and 4:00",
        ),
        (
            BOTH + pl.duration(days=7 - pl.col("ordered").dt.weekday()),
            "ordered|shipped",
            "on a Sunday",
        ),
        (
            pl.col("ordered").sub(dt.timedelta(hours=1)).alias("shipped"),
            "shipped",
            "before ordered",
        ),
        (pl.col("shipped") + dt.timedelta(days=70), "shipped", "days after ordered"),
        (BOTH.dt.replace(year=1970), "ordered", "whose median is in 2026"),
        (
            pl.col("name").shift(1, fill_value="part 1 of the range"),
            "name",
            "training rows with item",
        ),
        (pl.col("item").shift(1, fill_value="K1000"), "item", "training rows with name"),
        (pl.col("region").str.to_lowercase(), "region", "looks like a spelling of"),
        (pl.col("region").str.replace("t", ""), "region", "looks like a spelling of"),
        (pl.col("invoice").str.slice(0, 8), "invoice", "usual pattern 'A-999999'"),
        (pl.col("item").str.replace("1", "l"), "item", "usual pattern 'A9999'"),
    ],
)
def test_a_slip_is_flagged_and_its_cell_named(slip, column, words):
    cells = model().cells(MARCH[:100].with_columns(slip))
    first = cells.unique("row", keep="first").filter(pl.col("column").str.contains(f"^({column})$"))
    assert len(first) >= 90
    assert cells.filter(pl.col("reason").str.contains(words, literal=True))["row"].n_unique() >= 90


def test_columns_that_are_set_aside_may_be_missing_or_text():
    whole = model().anomaly_score(MARCH)
    np.testing.assert_array_equal(model().anomaly_score(MARCH.with_columns(BOTH.cast(str))), whole)
    assert (model().anomaly_score(MARCH.drop("invoice", "ordered", "shipped")) <= whole).all()


def test_a_broken_rule_is_blamed_in_explain_and_corrected_in_expected():
    row = MARCH[0].with_columns(name=pl.lit("something else"))
    blame = model().explain(row).row(0, named=True)
    assert max(blame, key=blame.get) == "name"
    assert model().expected(row)["name"].item() == MARCH["name"][0]


def test_common_breaches_do_not_hide_a_measurement():
    rng, good = np.random.default_rng(0), ledger().drop("amount")
    is_odd = pl.Series(rng.random(3000) < 0.02)
    good = good.with_columns(name=pl.when(is_odd).then("invoice").otherwise("name"))
    flagged = ok.Auto().fit(good).check(MARCH[:200].with_columns(pl.col("price") * 1.6))["flagged"]
    assert flagged.mean() > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_sums_and_inequalities_that_nearly_always_hold(seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.gamma(9, 4, (3, 1200)).round(2)
    table = pl.DataFrame(
        {
            "net": (a + b - c).round(2),
            "a": a,
            "b": b,
            "c": c,
            "sold": (a * rng.beta(5, 1, 1200)).round(2),
        }
    )
    table[[5, 500, 900], "net"] = 3.0
    fitted, new = ok.Auto().fit(table[:1000]), table[1000:]
    assert fitted.check(new)["flagged"].mean() < 0.04
    assert fitted.check(new.with_columns(pl.all().round(1)))["flagged"].mean() < 0.04
    assert fitted.check(new.with_columns(pl.col("net") + 0.1))["flagged"].mean() > 0.98
    reasons = fitted.check(new.with_columns(sold=pl.col("a") + 0.5))["reason"]
    assert reasons.str.contains("^sold is .*, above a at").all()


@pytest.mark.parametrize("seed", range(4))
def test_unrelated_columns_give_no_rule_that_new_rows_break(seed):
    rng = np.random.default_rng(seed)
    levels = {f"k{j}": [f"v{v}" for v in rng.integers(2 + 9 * j, size=2300)] for j in range(5)}
    numbers = {f"x{j}": rng.normal(j / 2, 1, 2300) for j in range(10)}
    table = pl.DataFrame(levels | numbers)
    fitted = ok.Auto().fit(table[:300])
    kinds = [
        reason.kind for each in fitted.findings(table[300:]).reasons.values() for reason in each
    ]
    assert not {"sign", "order", "sum", "product", "mismatch", "spelling", "pattern"} & set(kinds)


def dirty_ledger():
    rng, table = np.random.default_rng(0), ledger(1500, n_items=40)
    wrong = set()
    for column in ("name", "region", "item"):
        for row in rng.choice(1500, 60, replace=False).tolist():
            text, at = table[row, column], int(rng.integers(1, 4))
            table[row, column] = text[:at] + rng.choice(list("qxz")) + text[at + 1 :]
            wrong.add((row, column))
    return table, wrong


def test_scan_finds_dirty_cells_however_many_they_are():
    table, wrong = dirty_ledger()
    found = set(ok.scan(table, cells=True).select("row", "column").rows())
    assert len(found & wrong) > 0.95 * len(wrong) and len(found - wrong) < 0.15 * len(wrong)
    assert ok.scan(ledger(1500, n_items=40))["flagged"].mean() < 0.02


def test_cells_come_in_the_callers_frame_type_even_when_there_are_none():
    cells = model().cells(MARCH[:0].to_pandas())
    assert list(cells.columns) == ["row", "column", "value", "expected", "p_value", "reason"]
    assert type(cells).__module__.startswith("pandas") and not len(cells)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        *((each, "North") for each in ("north", "NORTH", "Nroth", "Norh", "Northh", "Nurth")),
        ("Upper  West", "Upper West"),
        *((each, None) for each in ("South", "Upper East", "Line B", "shop 13", "N", "North")),
    ],
)
def test_what_counts_as_a_spelling(text, meant):
    speller = Speller.fit(["North", "Upper West", "Line A", "shop 12"], np.full(4, 50))[0]
    assert [*speller.words, None][speller.meant([text])[0]] == meant


def test_a_counter_may_gain_a_digit_and_an_identifier_another_prefix():
    pattern = Pattern.fit([f"JAN-{each}" for each in range(100, 999)], np.ones(899, int), True)
    assert pattern.misfits(["JAN-1000", "MARCH-1", "", "JAN100", "JAN-1O0"]).tolist() == [
        0,
        0,
        0,
        1,
        1,
    ]


@pytest.mark.parametrize("column", ["price", "quantity", "amount"])
def test_the_wrong_cell_of_a_product_is_the_one_to_blame(column):
    cells = model().cells(MARCH[:50].with_columns(pl.col(column) * 100))
    first = cells.unique("row", keep="first", maintain_order=True)
    assert (first["column"] == column).mean() > 0.9
    own = first.filter(column=column)
    np.testing.assert_allclose(
        own["expected"].cast(float), MARCH[column].gather(own["row"]), atol=0.02
    )


def test_a_scan_leaves_habits_and_real_levels_alone():
    rng = np.random.default_rng(0)
    net, tax = rng.gamma(4, 20, (2, 1000)).round(2)
    total = (net + tax + 4.95 * (rng.random(1000) < 0.07)).round(2)
    salt = rng.choice(["Nitrate", "Iron", "Nitrite"], 1000, p=[0.63, 0.33, 0.04])
    serial = [f"INV-{99_020 + row}" for row in range(1000)]
    table = pl.DataFrame({"net": net, "tax": tax, "total": total, "salt": salt, "invoice": serial})
    assert ok.scan(table)["flagged"].mean() < 0.02
    assert ok.Auto().fit(table[:700]).check(table[980:])["flagged"].mean() < 0.2


def test_times_of_day_have_their_hours_and_their_order():
    rng = np.random.default_rng(0)
    start = rng.integers(7 * 60, 10 * 60, 400)
    times = {"clock in": start, "clock out": start + rng.integers(400, 540, 400)}
    good = pl.DataFrame(
        {name: [dt.time(*divmod(m, 60)) for m in own] for name, own in times.items()}
    )
    fitted = ok.Auto().fit(good.with_columns(parts=rng.normal(50, 5, 400)))
    new = pl.DataFrame(
        {
            "clock in": [dt.time(3), dt.time(9)],
            "clock out": [dt.time(15), dt.time(8, 30)],
            "parts": 50.0,
        }
    )
    first, second = fitted.check(new)["reason"]
    assert "clock" in first and second.startswith("clock out is 08:30, before clock in at 09:00")
