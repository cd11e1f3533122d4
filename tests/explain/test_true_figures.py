"""Every figure in a reason is true of the training rows and of the row itself."""

import re
from collections import Counter

import numpy as np
import polars as pl
import pytest

import offkilter as ok

NUMBER = r"(-?\d[\d.]*(?:e[-+]?\d+)?)"


def table(rng, n, shape):
    """Skewed and related numbers, a shop with its own level, and levels of uneven shares."""
    fixed = np.random.default_rng(shape)
    n_shops, n_kinds = fixed.integers(3, 60), fixed.integers(3, 30)
    shop, load = rng.integers(n_shops, size=n), rng.lognormal(0, 1, n)
    shares = fixed.dirichlet(np.full(n_kinds, fixed.choice([0.4, 50])))
    kind = rng.choice(n_kinds, n, p=shares)
    return pl.DataFrame(
        {
            "shop": [f"s{each}" for each in shop],
            "town": [f"t{each // 2}" for each in shop],
            "kind": [f"k{each}" for each in kind],
            "side": np.where(rng.random(n) < np.where(kind % 2, 0.995, 0.3), "left", "right"),
            "sales": (fixed.uniform(50, 5000, n_shops)[shop] * rng.lognormal(0, 0.1, n)).round(2),
            "load": load.round(4),
            "heat": (3 * load + rng.lognormal(-1, 0.5, n)).round(3),
            "gauge": rng.normal(12345.678, 2, n).round(5),
        }
    )


def spoilt(rng, rows):
    for row in range(len(rows)):
        for column in rng.choice(rows.columns, rng.integers(1, 3)).tolist():
            if rows[column].dtype == pl.String:
                rows[row, column] = rng.choice([*rows[column].unique().sort(), "new"])
            else:
                rows[row, column] = round(rows[row, column] * rng.choice([-1, 0.1, 1.5, 3, 100]), 6)
    return rows


def is_rounded_from(text, value):
    return abs(float(text) - value) <= 0.51 * 10.0 ** -len(text.partition(".")[2]) + 0.051 * abs(
        value
    ) * ("." not in text)


def check_claims(text, good, row, claims):
    def count(**levels):
        return len(good.filter(**levels))

    for column, shown in re.findall(rf"(\w+) (?:is|at) {NUMBER}", text):
        claims["value"] += 1
        assert float(shown) == row[column]
    if found := re.fullmatch(
        rf"(\w+) is \S+; expected {NUMBER} \+/- {NUMBER}(?: given (.*))?", text
    ):
        column, centre, spread, grounds = found.groups()
        values, step = good[column], 10.0 ** -len(centre.partition(".")[2])
        assert (
            values.min() - max(step, float(spread) / 10)
            <= float(centre)
            <= values.max() + max(step, float(spread) / 10)
        )
        if grounds is None and column != "sales":
            claims["mean"] += 1
            assert abs(float(centre) - values.mean()) <= 0.051 * values.std()
            assert is_rounded_from(spread, values.std(ddof=0))
        elif level := re.fullmatch(r"(\w+) '(\w+)'", grounds or ""):
            claims["level's mean"] += 1
            own = good.filter(pl.col(level[1]) == level[2])[column]
            assert own.min() <= float(centre) <= own.max()
    if found := re.match(r"(\w+) '(\w+)' is rare \((.*)% of", text):
        claims["rare"] += 1
        share = count(**{found[1]: found[2]}) / len(good)
        assert f"{100 * share:.2g}" == found[3]
        assert share < good[found[1]].value_counts()["count"].max() / len(good) / 2
    if found := re.match(r"(\w+) '(\w+)' was never seen(?: with (\w+) '(\w+)')?", text):
        claims["never"] += 1
        assert not count(**{found[1]: found[2]}, **({found[3]: found[4]} if found[3] else {}))
    if found := re.match(
        r"(\w+) is .*expected '(\w+)', as in (?:all|(\d+) of) (\d+) .* with (\w+) '(\w+)'",
        text,
    ):
        claims["rule"] += 1
        assert count(**{found[5]: found[6]}) == int(found[4])
        assert count(**{found[5]: found[6], found[1]: found[2]}) == int(found[3] or found[4])
    if found := re.match(r"(\w+) is .*0 or more in all ([\d,]+) ", text):
        claims["sign"] += 1
        assert (good[found[1]] >= 0).sum() == int(found[2].replace(",", ""))


@pytest.mark.filterwarnings("ignore::offkilter.OffkilterWarning")
@pytest.mark.parametrize("detector", [ok.Auto, ok.Hotelling, ok.NaiveBayes])
def test_reasons_state_only_what_is_true(detector):
    claims = Counter()
    for seed in range(6):
        rng = np.random.default_rng(seed)
        good, new = table(rng, 1200, seed), spoilt(rng, table(rng, 150, seed))
        model = detector().fit(good)
        if len(model.set_apart_):
            model = detector().fit(
                good := good.filter(~pl.int_range(1200).is_in(model.set_apart_["row"].implode()))
            )
        for row, reasons in model.findings(new).reasons.items():
            for reason in reasons:
                assert reason.text.startswith(reason.columns[0])
                check_claims(reason.text, good, new.row(row, named=True), claims)
    wanted = {"value", "mean", "never"} | (
        {"level's mean", "rule", "sign", "rare"} if detector is ok.Auto else set()
    )
    assert claims.keys() >= wanted


@pytest.mark.filterwarnings("ignore::offkilter.OffkilterWarning")
@pytest.mark.parametrize("n_rows", [6, 9, 15, 60])
def test_the_wildest_cell_is_named_first_even_in_a_short_scan(n_rows):
    rng = np.random.default_rng(n_rows)
    rows = pl.DataFrame(
        {
            "load": rng.normal(2, 0.05, n_rows),
            "level": rng.normal(70.5, 2e-4, n_rows).round(4),
            "link": rng.choice(["up", "down"], n_rows),
        }
    )
    rows[0, "level"] = 0.0
    assert ok.scan(rows)["reason"][0].startswith("level is 0.0; expected 70.")
