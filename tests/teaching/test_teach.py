import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
from every_detector import NAMES
from made_records import ledger, turbine

import offkilter as ok

SAVED = sorted(set(NAMES) - {"Wrapped"})


def parts(n, seed, **shifts):
    """Six measurements, of which a and b go together."""
    x = np.random.default_rng(seed).normal(size=(n, 6))
    x[:, 1] = 0.8 * x[:, 0] + 0.6 * x[:, 1]
    table = pl.DataFrame(x + 50, list("abcdef"))
    return table.with_columns(pl.col(name) + shift for name, shift in shifts.items())


def share(model, table):
    return float((model.predict(table) == -1).mean())


def loaded(model, tmp_path):
    model.save(tmp_path / "m.okm")
    return ok.load(tmp_path / "m.okm")


@pytest.mark.parametrize("name", SAVED)
def test_every_saved_detector_learns_from_both_verdicts(name, tmp_path):
    old = loaded(getattr(ok, name)().fit(parts(600, 0)), tmp_path)
    faults, normal = parts(300, 1, c=2.2, d=-2.2), parts(2000, 2)
    before = old.anomaly_score(faults)
    new = old.teach(bad=parts(25, 3, c=2.2, d=-2.2), fine=parts(8, 4, e=12))
    assert share(new, faults) > max(share(old, faults) + 0.1, 0.4)
    assert share(new, parts(300, 5, e=12)) < 0.1 < 0.9 < share(old, parts(300, 5, e=12))
    assert share(new, parts(100, 6, f=-12)) > 0.9 and share(new, parts(100, 6, e=12, f=-12)) > 0.9
    assert share(new, normal) < 0.025
    np.testing.assert_array_equal(old.anomaly_score(faults), before)
    assert loaded(new, tmp_path).check(faults[:20]).equals(new.check(faults[:20]))


def test_the_rate_holds_over_many_fits():
    rates = [
        share(ok.Auto().fit(parts(400, seed)).teach(bad=parts(10, seed + 50, c=2)), parts(3000, 99))
        for seed in range(8)
    ]
    assert 0.002 < np.mean(rates) < 0.015


def test_only_rows_like_the_faults_are_said_to_resemble_them():
    model = ok.Auto().fit(parts(600, 0)).teach(bad=parts(15, 1, c=3.5))
    like = model.check(parts(100, 2, c=3.5)).filter("flagged")["reason"]
    assert like.str.contains("c at .* resembles the 15 confirmed faults").mean() > 0.8
    assert model.check(parts(100, 3, f=-9))["reason"].str.contains("resembles").mean() < 0.1
    blame = model.explain(parts(100, 2, c=3.5)).to_numpy().argmax(axis=1)
    assert (blame == 2).mean() > 0.85


def test_lessons_add_up_and_a_later_verdict_overrules(tmp_path):
    first = ok.Auto().fit(parts(600, 0)).teach(bad=parts(25, 1, c=3.5), fine=parts(5, 2, e=12))
    second = loaded(first, tmp_path).teach(bad=parts(25, 3, d=-3.5), fine=parts(5, 4, f=12))
    assert share(second, parts(400, 5, c=3.5)) > 0.6
    assert share(second, parts(400, 5, d=-3.5)) > share(first, parts(400, 5, d=-3.5)) + 0.15
    assert max(share(second, parts(200, 5, **shift)) for shift in ({"e": 12}, {"f": 12})) < 0.1
    assert [(each["bad"], each["fine"]) for each in second.lessons_] == [(25, 5), (25, 5)]
    assert len(first.lessons_) == 1 and not hasattr(second.fit(parts(99, 0)), "lessons_")
    assert share(first.teach(bad=parts(5, 2, e=12)), parts(200, 5, e=12)) == 1


def test_a_false_alarm_allows_neither_the_gap_beside_it_nor_much_beyond_the_limit():
    model, normal = ok.Auto().fit(parts(1000, 0)), parts(3000, 1)
    far = model.teach(fine=parts(1, 2, e=20))
    assert share(far, parts(300, 3, e=20)) < 0.1
    assert min(share(far, parts(100, 3, e=shift)) for shift in (10, 30, -20)) > 0.95
    alarms = normal.filter(model.predict(normal) == -1)
    tails = model.teach(fine=alarms)
    assert share(tails, alarms) == 0 and share(tails, parts(300, 4, e=7)) > 0.9


def test_a_false_alarm_between_clusters():
    def clusters(seed, centres, n):
        rng = np.random.default_rng(seed)
        return rng.normal(size=(n, 3)) + rng.choice(centres, (n, 1))

    model = ok.Auto().fit(clusters(0, [0, 20], 600))
    taught = model.teach(fine=clusters(1, [10], 10))
    assert share(taught, clusters(2, [10], 300)) < 0.2 < 0.9 < share(model, clusters(2, [10], 300))


@pytest.mark.parametrize(
    "change",
    [
        pl.lit("Overseas").alias("region"),
        pl.col("region").str.to_uppercase(),
        pl.col("ordered", "shipped") + pl.duration(days=6 - pl.col("ordered").dt.weekday()),
        pl.col("shipped") + dt.timedelta(days=7),
        pl.col("price", "amount") * 2,
        pl.col("amount") + 0.5,
    ],
)
def test_new_levels_and_broken_rules_can_be_confirmed_as_fine(change, tmp_path):
    model, march = ok.Auto().fit(ledger(1500, n_items=40)), ledger(400, 1, 40, first_day=56)
    changed = march.with_columns(change)
    taught = loaded(model.teach(fine=changed[::10]), tmp_path)
    assert share(taught, changed) < 0.1 < 0.9 < share(model, changed)
    assert share(taught, changed.with_columns(pl.col("price") * 30)) > 0.95


def test_teaching_reverses_what_the_fit_made_of_far_rows():
    good = pl.concat([parts(500, 0), parts(25, 1, e=15)]).sample(fraction=1, shuffle=True, seed=0)
    model = ok.Auto().fit(good)
    assert share(model, parts(100, 2, e=15)) < 0.1
    assert share(model.teach(bad=parts(2, 3, e=15)), parts(100, 2, e=15)) == 1
    with pytest.warns(ok.OffkilterWarning, match="look wrong"):
        model = ok.Auto().fit(pl.concat([parts(500, 0), parts(20, 1, e=15)]))
    assert share(model.teach(fine=parts(20, 1, e=15)), parts(100, 2, e=15)) < 0.1


@pytest.mark.parametrize("detector", [ok.Auto, ok.MEWMA])
@pytest.mark.parametrize("shift", [1.8, 9])
def test_a_log_learns_that_a_stretch_was_fine(detector, shift, tmp_path):
    def week(seed, **shifts):
        return pl.concat([parts(100, seed), parts(150, seed + 1, **shifts), parts(50, seed + 2)])

    model = detector(time="rows").fit(parts(1000, 0))
    taught = loaded(model.teach(fine=np.arange(100, 250), X=week(1, e=shift)), tmp_path)
    assert share(taught, week(10, e=shift)) < 0.1 < 0.3 < share(model, week(10, e=shift))
    assert share(taught, week(10, c=shift)) > 0.3
    assert share(model.teach(bad=np.arange(100, 250), X=week(1, e=shift)), parts(2000, 7)) < 0.03


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "nothing to teach"),
        ({"bad": parts(0, 0)}, "nothing to teach"),
        ({"bad": parts(3, 0).drop("c")}, "lacks the column 'c'"),
        ({"bad": [1], "fine": [1, 2], "X": parts(3, 0)}, "Row 1 is in both"),
        ({"bad": [3], "X": parts(3, 0)}, "positions among them"),
    ],
)
def test_a_lesson_that_makes_no_sense_is_refused(arguments, message):
    with pytest.raises(ok.OffkilterError, match=message):
        ok.Hotelling().fit(parts(50, 0)).teach(**arguments)


def test_a_fine_row_that_stays_flagged_is_told():
    with pytest.warns(ok.OffkilterWarning, match="1 of the 1 rows that were marked fine"):
        ok.Hotelling().fit(parts(50, 0)).teach(fine=np.full((1, 6), np.nan))


@pytest.mark.parametrize("name", ["Auto", "Hotelling", "IsolationForest"])
def test_another_alpha_gives_the_flags_of_a_fit_with_it(name, tmp_path):
    good, new = parts(500, 0), parts(500, 1, c=1)
    model = loaded(getattr(ok, name)(contamination=0.2).fit(good), tmp_path)
    for alpha in (0.05, 0.001):
        refit = getattr(ok, name)(alpha=alpha).fit(good)
        assert model.check(new, alpha=alpha).equals(refit.check(new))
    assert model.contamination == 0.2
    with pytest.raises(ok.OffkilterError, match="alpha must be a share"):
        model.check(new, alpha=5)


@pytest.mark.parametrize("name", SAVED)
def test_rows_are_judged_without_retired_columns_at_the_right_rate(name, tmp_path):
    model = loaded(getattr(ok, name)(alpha=0.05).fit(parts(1200, 0)), tmp_path)
    revised, new = (
        loaded(model.revised(ignore=["a", "c"]).revised(ignore="d"), tmp_path),
        parts(4000, 1),
    )
    left = new.drop("a", "c", "d")
    assert 0.025 < share(revised, left) < 0.075
    np.testing.assert_array_equal(revised.predict(new.with_columns(a=1e6)), revised.predict(left))
    np.testing.assert_array_equal(revised.predict(left.to_numpy()), revised.predict(left))
    assert (
        revised.cells(left[:5].with_columns(e=0.0)).unique("row", keep="first")["column"].to_list()
        == ["e"] * 5
    )
    assert revised.findings(left[:300]).verdict == "normal"
    assert (
        revised.sensitivity()["column"].to_list()
        == revised.drift(left)["column"].to_list()
        == list("bef")
    )


def test_context_and_a_logs_sensor_can_be_retired():
    given = ok.Auto(given=["air", "humidity"]).fit(turbine()).revised(ignore="air")
    assert share(given, turbine(1000, 1).drop("air")) < 0.03
    log = ok.Auto(time="rows").fit(parts(1000, 0)).revised(ignore="a")
    assert (
        share(log, parts(2000, 1).drop("a")) < 0.025
        and share(log, parts(200, 1, b=2).drop("a")) > 0.7
    )
    with pytest.raises(ok.OffkilterError, match="nothing is left to watch"):
        log.revised(ignore=list("bcdef"))


def test_one_record_gives_plain_data_equal_to_its_row_of_a_table():
    good = ledger(800, n_items=10).with_columns(
        note=pl.when(pl.col("quantity") > 3).then(pl.col("quantity") % 3 + 0.5)
    )
    model, row = ok.Auto().fit(good), good[5].with_columns(region=pl.lit("north"), note=None)
    record = json.loads(json.dumps(row.drop("note", "invoice").row(0, named=True), default=str))
    result = model.check_record(record)
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert tuple(result.pop("cells")[0].values())[:2] == (
        "region",
        "north",
    )
    assert result == model.check(row).row(0, named=True)
    del record["price"]
    with pytest.raises(ok.OffkilterError, match="lacks 'price', which no training row did"):
        model.check_record(record)
    assert "not a usable number" in model.check_record(record | {"price": "n.d."})["reason"]
    with pytest.raises(ok.OffkilterError, match="several values"):
        model.check_record(record | {"price": [1, 2]})
