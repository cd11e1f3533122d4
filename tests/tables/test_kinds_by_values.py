"""Each sort of column keeps its kind over seeds, lengths, orders, types and parts."""

import numpy as np
import polars as pl
import pytest

import offkilter as ok
from offkilter.tables.frames import as_cells
from offkilter.tables.inference import ColumnChoice
from offkilter.tables.kinds import infer_column
from offkilter.tables.survey import Survey
from offkilter.tables.values import as_numbers


def one_of(*values):
    return lambda rng, n: rng.choice(values, n)


def bell(mean, sd, step=1):
    return lambda rng, n: (step * rng.normal(mean / step, sd / step, n).round()).astype(int)


def skewed(median, sigma=1.0):
    return lambda rng, n: rng.lognormal(np.log(median), sigma, n).astype(int)


def between(low, high):
    return lambda rng, n: rng.integers(low, high, n)


def catalogue(low, high, size):
    def draw(rng, n):
        shares = 1 / np.arange(5, size + 5)
        return rng.choice(low + rng.choice(high - low, size, False), n, p=shares / shares.sum())

    return draw


def issued(first, most_lines, largest_gap=1):
    def draw(rng, n):
        numbers = first + rng.integers(1, largest_gap + 1, n).cumsum()
        return numbers.repeat(rng.integers(1, most_lines + 1, n))[:n]

    return draw


def drifting(rng, n):
    return (25_000 + np.arange(n) % 150 + rng.normal(0, 4, n)).astype(int)


def two_sizes(rng, n):
    return bell(25_000, 40)(rng, n) + rng.choice([0, 5000], n)


def held(draw, rows):
    return lambda rng, n: draw(rng, n).repeat(rows)[:n]


def in_order(draw):
    return lambda rng, n: np.sort(draw(rng, n))


def spelt(draw, spell):
    return lambda rng, n: np.array([spell(value) for value in draw(rng, n).tolist()])


def with_typos(draw):
    def typed(rng, n):
        cells = draw(rng, n).astype(str)
        for at in rng.choice(n, n // 25, replace=False):
            cells[at] = cells[at].replace(cells[at][-2], "x")
        return cells

    return typed


def clock(seconds):
    return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"


SKUS = catalogue(10_000, 90_000, 60)
LETTERED = spelt(SKUS, lambda sku: f"{sku}{'AB'[sku % 2]}" if sku % 7 == 0 else str(sku))
EPOCH = between(1_736_000_000, 1_739_000_000)

MEASUREMENTS = [
    ("x", lambda rng, n: rng.poisson(3, n)),
    ("x", lambda rng, n: rng.poisson(150, n)),
    ("x", one_of(1, 2, 6, 12, 24, 144)),
    ("x", one_of(108, 216, 324, 540)),
    ("x", one_of(12_800, 19_800, 24_800, 29_800, 34_800, 39_800, 49_800, 59_800, 98_000)),
    ("x", one_of(1099, 1299, 1499, 1999, 2495, 2999, 3499, 4999, 9999)),
    ("x", one_of(180, 185, 205)),
    ("x", one_of(2019, 2020, 2023)),
    ("x", between(1950, 2025)),
    ("x", between(18, 90)),
    ("x", bell(512, 0.7)),
    ("x", bell(32_768, 200, 64)),
    ("x", lambda rng, n: (30_000 + 12.207 * rng.normal(0, 5, n).round()).astype(int)),
    ("x", bell(25_000, 40)),
    ("x", two_sizes),
    ("x", drifting),
    ("x", held(bell(25_000, 900), 12)),
    ("x", lambda rng, n: rng.choice((30_000 + 900 * rng.standard_t(2, n // 3)).astype(int), n)),
    ("x", skewed(30_000)),
    ("x", bell(2_400_000_000, 5000)),
    ("x", bell(1_500_000_000, 5000)),
    ("x", one_of(1_500_000_000, 1_600_000_000, 1_650_000_000)),
    ("x", one_of(10**16, 2 * 10**16)),
    ("x", lambda rng, n: rng.uniform(2e16, 9e16, n)),
    (
        "x",
        lambda rng, n: 10_000 + (rng.exponential(300, n).astype(int) * rng.choice(2, n)).cumsum(),
    ),
    ("x", bell(200_106, 1.5)),
    ("x", issued(52_000, 3, 400)),
    ("x", with_typos(bell(25_000, 40))),
    ("price_cents", SKUS),
    ("cost per item", SKUS),
    ("customers", between(1, 40)),
    ("order", one_of(1, 2, 3)),
    ("invoice", skewed(30_000)),
    ("machine", bell(1450, 12)),
    ("pump", one_of(1450, 2950)),
    ("ADC code", one_of(0, 511, 1023)),
    ("ID", bell(25_000, 40)),
    ("ID", bell(2500, 1.5)),
    ("bore ID", two_sizes),
    ("ID", drifting),
    ("ID", in_order(bell(25_000, 40))),
    ("cycle time", bell(1_500_000_000, 50_000_000)),
    ("x", spelt(bell(290, 15), clock)),
    ("Time", spelt(bell(14_000, 2000), clock)),
    ("worked", spelt(bell(8 * 3600, 1200), clock)),
    ("x", spelt(between(0, 200_000), clock)),
    ("x", spelt(bell(290, 15), lambda seconds: f"0 days 0{clock(seconds)}")),
    ("lap", spelt(bell(290, 15), lambda seconds: clock(seconds)[2:])),
    ("cycle time", spelt(in_order(bell(290, 15)), clock)),
]
CATEGORIES = [
    ("x", one_of(101, 102, 205)),
    ("x", SKUS),
    ("x", in_order(SKUS)),
    ("x", LETTERED),
    ("x", with_typos(held(catalogue(35_000, 37_000, 2000), 10))),
    ("x", catalogue(4_900_000_000_000, 4_990_000_000_000, 60)),
    ("x", in_order(spelt(between(0, 25), "shop {}".format))),
    ("ID", between(101, 109)),
    ("machine", between(1, 5)),
    ("machine", lambda rng, n: np.arange(n) % 3),
    ("号機", between(1, 5)),
    ("pump no", one_of(100, 200, 300)),
    ("error_code", one_of(200, 404, 500)),
    ("Shop No.", in_order(between(1, 90))),
    ("sku", in_order(catalogue(10_000, 90_000, 500))),
    ("item", in_order(spelt(catalogue(1, 900, 500), "A-{:04}".format))),
    ("CustomerID", catalogue(12_000, 18_000, 1500)),
    ("zip", held(catalogue(35_000, 37_000, 2000), 10)),
]
IDENTIFIERS = [
    ("Order", issued(4_100_000, 4, 5000)),
    ("Order", between(4_100_000, 9_000_000)),
    ("InvoiceNo", issued(540_000, 50)),
    ("伝票番号", issued(1, 50)),
    ("invoice", spelt(issued(1, 12), "INV-{:05}".format)),
    ("x", spelt(issued(1, 4), "D{:05}".format)),
    ("x", between(700_000_000_000, 800_000_000_000)),
    ("tracking", between(10**17, 10**18)),
    ("ID", lambda rng, n: 25_000 + rng.permutation(n)),
    ("ID", between(100_000, 999_999)),
    ("CustomerID", lambda rng, n: rng.permutation(n)),
]
TIMES = [
    ("timestamp", EPOCH),
    ("x", EPOCH),
    ("created_at", lambda rng, n: EPOCH(rng, n) * (rng.random(n) > 0.1)),
    ("ts", lambda rng, n: 1000 * EPOCH(rng, n)[::-1]),
    ("time", lambda rng, n: 10**9 * EPOCH(rng, n)),
    ("x", lambda rng, n: EPOCH(rng, n) + rng.random(n)),
    ("x", lambda rng, n: 20_240_000 + 100 * rng.integers(1, 13, n) + rng.integers(1, 29, n)),
    ("x", spelt(lambda rng, n: (80_000 + 60 * np.arange(n)) % 86_400, clock)),
    ("x", spelt(lambda rng, n: 5 * rng.permutation(n), clock)),
    ("x", spelt(between(8 * 3600, 20 * 3600), clock)),
    ("start", spelt(bell(8 * 3600, 600), clock)),
    ("elapsed", spelt(lambda rng, n: 5 * np.arange(n), clock)),
]
SORTS = [
    (kind, name, draw)
    for kind, sorts in [
        ("number", MEASUREMENTS),
        ("category", CATEGORIES),
        ("identifier", IDENTIFIERS),
        ("time", TIMES),
    ]
    for name, draw in sorts
]


def kind_of(name, values):
    return infer_column(name, pl.Series(values), True).kind


@pytest.mark.parametrize(("kind", "name", "draw"), SORTS)
def test_a_kind_holds_for_exports_of_any_length_and_type(kind, name, draw):
    for seed, n in enumerate((300, 900, 5000)):
        assert kind_of(name, draw(np.random.default_rng(seed), n)) == kind
    values = draw(np.random.default_rng(9), 400)
    if values.dtype.kind == "i" and values.max() < 1e15:
        assert kind_of(name, values.astype(str)) == kind
        assert kind_of(name, np.insert(values.astype(float), [3, 50, 200], np.nan)) == kind


def test_a_table_in_parts_has_the_columns_of_the_whole():
    rng, n = np.random.default_rng(0), 9000
    for at in range(0, len(SORTS), 4):
        _, name, draw = SORTS[at]
        table = pl.DataFrame({name: draw(rng, n)})
        whole = ColumnChoice().infer(as_cells(table))
        for counted in (None, [name]):
            first, second = (
                Survey.of(number, as_cells(part), counted)
                for number, part in enumerate([table[:1500], table[1500:]])
            )
            if (settled := first.merge(second).settle(whole, [], [])) != [None]:
                break
        assert [(c.kind, c.levels) for c in settled] == [(c.kind, c.levels) for c in whole.columns]


def test_a_plain_array_has_no_digit_codes_and_no_epoch_times():
    rng = np.random.default_rng(0)
    draws = [one_of(101, 102, 205), SKUS, EPOCH, between(7 * 10**11, 8 * 10**11)]
    array = np.column_stack([draw(rng, 300) for draw in draws])
    assert {column.kind for column in ColumnChoice().infer(as_cells(array)).columns} == {"number"}


def test_a_machine_between_two_known_ones_was_never_seen():
    rng = np.random.default_rng(0)
    good = pl.DataFrame({"machine": rng.choice([101, 102, 205], 300), "x": rng.normal(size=300)})
    checked = ok.Hotelling().fit(good).check(pl.DataFrame({"machine": [103, 101], "x": [0, 0]}))
    assert checked["flagged"].to_list() == [True, False]
    assert "never seen" in checked["reason"][0]


def test_durations_are_read_in_seconds_but_not_among_plain_numbers():
    cells = ["1:02:03", "04:50.2", "26:00:00", "1 day, 0:00:01", "-1 days +23:59:00", "-", "DNF"]
    expected = [3723, 290.2, 93_600, 86_401, -60, np.nan, np.inf]
    np.testing.assert_array_equal(as_numbers(pl.Series(cells)), expected)
    np.testing.assert_array_equal(as_numbers(pl.Series(["1", "2", "12:30"])), [1, 2, np.inf])


def test_a_long_duration_is_flagged_whether_typed_or_text():
    seconds = bell(5000, 60)(np.random.default_rng(0), 200)
    typed = pl.DataFrame({"bake": pl.Series(seconds * 10**9).cast(pl.Time)})
    checked = ok.Hotelling().fit(typed).check(pl.DataFrame({"bake": ["1:23:20", "25:00:00"]}))
    assert checked["flagged"].to_list() == [False, True]
