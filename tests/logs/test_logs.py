"""Rows judged against their past."""

import numpy as np
import polars as pl
import pytest
from made_logs import HOUR, START, changed, plant

import offkilter as ok
from offkilter.logs.order import BEGINS, FOLLOWS
from offkilter.logs.residuals import prediction_errors

GOOD, NEW = plant(1000), plant(400, 1000, seed=1)


@pytest.fixture(scope="module")
def model():
    return ok.Auto().fit(GOOD)


@pytest.mark.parametrize("make", [ok.Auto, ok.Hotelling, ok.KNN])
def test_a_healthy_log_has_about_alpha_flagged(make):
    models = (make(time="time").fit(plant(1000, seed=seed)) for seed in range(4))
    assert 0.003 < np.mean([m.predict(plant(2000, 1000, 9)) == -1 for m in models]) < 0.025


@pytest.mark.parametrize("n_rows", [300, 1000])
@pytest.mark.parametrize("width", [1, 5, 20])
def test_a_small_lasting_shift_is_flagged(n_rows, width):
    rates = []
    for rng in map(np.random.default_rng, range(6)):
        model, new = (
            ok.Auto(time="rows").fit(rng.normal(size=(n_rows, width))),
            rng.normal(size=(300, width)),
        )
        new[100:, 0] += 1.5
        rates.append(np.mean(model.predict(new)[130:] == -1))
    assert np.mean(rates) >= 0.8


def test_a_shift_is_one_episode_with_its_start_and_a_reason(model):
    new = changed(NEW, "flow", slice(100, 200), lambda x: x + 0.8)
    assert any(
        r.startswith("flow has been about 0.") and " high since 2026-02-" in r
        for r in model.check(new)["reason"]
    )
    (episode,) = model.episodes(new).filter("flagged").rows(named=True)
    assert abs(episode["first_row"] - 100) < 10 and abs(episode["last_row"] - 199) < 15
    assert episode["start"] == new["time"][episode["first_row"]] and not episode["ongoing"]
    judged = model.findings(new).judged
    assert judged.state == "abnormal" and judged.details[0].startswith("From 2026-02-")


@pytest.mark.parametrize("column", ["flow", "load", "level"])
@pytest.mark.parametrize("size", [15, 9999])
def test_a_spike_is_flagged_and_leaves_no_trace(model, column, size):
    spiked = model.check(changed(NEW, column, 200, lambda x: x + size))
    assert spiked["flagged"][200] and spiked["reason"][200].startswith(f"{column} is ")
    assert spiked["flagged"][201:230].sum() <= model.check(NEW)["flagged"][201:230].sum()


def test_a_gross_row_without_a_past_is_flagged(model):
    for column in ("flow", "load", "level"):
        assert model.predict(changed(NEW[:1], column, 0, lambda x: 9999))[0] == -1


def test_a_value_of_another_hour_is_flagged_even_alone(model):
    at_noon = NEW.filter(pl.col("time").dt.hour() == 6)[:1]
    reason = model.check(at_noon.with_columns(load=35.0))["reason"][0]
    assert reason.startswith("load is 35.0; expected 7") and reason.endswith("time of the day")


def test_a_period_is_learnt_from_the_rows_and_found_again_at_any_phase():
    model = ok.Auto(time="rows").fit(GOOD.drop("time"))
    assert [cycle.period for cycle in model.fitted_.log.charts.cycles] == [24]
    new = NEW.drop("time")[7:]
    assert np.mean(model.predict(new) == -1) < 0.03
    assert (
        model.predict(changed(new, "load", slice(200, 260), lambda x: 100 - x))[200:260] == -1
    ).mean() > 0.7


def test_a_meter_is_judged_by_its_rate(model):
    stalled = model.check(changed(NEW, "meter", slice(100, 104), lambda x: x[0]))
    assert (
        stalled["flagged"][101:104].all() and "meter rose by 0.00 a step" in stalled["reason"][101]
    )
    reset = changed(NEW, "meter", slice(100, None), lambda x: x - x[0] + 2)
    assert (
        not model.check(pl.concat([reset[:200], reset[203:]]))["reason"]
        .str.contains("meter rose")
        .sum()
        > 3
    )


def test_a_frozen_value_is_flagged_within_a_few_rows_but_rounding_is_not(model):
    reasons = model.check(changed(NEW, "flow", slice(100, 120), lambda x: x[0]))["reason"]
    assert reasons[104:120].str.contains("flow has been frozen").all()
    rounded = model.check(NEW.with_columns(pl.col("flow").round(0)))["reason"]
    assert not rounded.str.contains("frozen").any()


def test_scores_do_not_depend_on_later_rows_or_on_the_tables_order(model):
    new = changed(NEW, "flow", slice(100, 300), lambda x: x + 0.8)
    scores, shuffled = model.anomaly_score(new), np.random.default_rng(0).permutation(400)
    np.testing.assert_allclose(model.anomaly_score(new[:150]), scores[:150])
    np.testing.assert_allclose(model.anomaly_score(new[shuffled]), scores[shuffled])
    assert ok.Auto().fit(GOOD.reverse()).threshold_ == pytest.approx(model.threshold_)


def test_blanks_and_a_missing_time_column_still_give_p_values(model):
    holed = changed(NEW, "load", slice(50, 90), lambda x: np.nan)
    for table in (holed, NEW.drop("time"), NEW[:0]):
        p = model.p_value(table)
        assert np.isfinite(p).all() and (p < 0.01).sum() <= 12


SPELLINGS = {
    "iso text": lambda t: t.dt.to_string("%Y-%m-%dT%H:%M:%S").alias("time"),
    "day first, hour only": lambda t: (
        t.dt.to_string("%d/%m/%y ").alias("time") + t.dt.to_string("%H")
    ),
    "epoch seconds": lambda t: t.dt.epoch("s").alias("timestamp"),
    "epoch milliseconds": lambda t: t.dt.epoch("ms").alias("timestamp"),
    "two columns": lambda t: [t.dt.date().alias("date"), t.dt.time().alias("clock")],
    "zoned": lambda t: t.dt.replace_time_zone("Asia/Tokyo"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_spelling_of_the_time_gives_the_same_scores(model, spelling):
    def spelt(table):
        return table.drop("time").with_columns(SPELLINGS[spelling](table["time"]))

    np.testing.assert_allclose(
        ok.Auto().fit(spelt(GOOD)).anomaly_score(spelt(NEW)), model.anomaly_score(NEW), atol=1e-6
    )


def test_a_change_of_the_clocks_is_no_gap_and_times_are_shown_as_written():
    stamps = [
        f"2026-10-25 0{h}:30:00{zone}"
        for h, zone in ((1, "+02:00"), (2, "+02:00"), (2, "+01:00"), (3, "+01:00"))
    ]
    clock = ok.Auto().fit(GOOD).fitted_.log.clock
    found = clock.stamps(ok.tables.frames.as_cells({"time": stamps}))
    assert (np.diff(found.instants) == 3600).all() and clock.text(
        found.local[2]
    ) == "2026-10-25 02:30"


def test_records_and_classical_methods_judge_each_row_alone():
    uneven = START + (np.random.default_rng(0).exponential(size=1000).cumsum() * 3600).astype(
        "m8[s]"
    )
    assert ok.Auto().fit(GOOD.drop("meter").with_columns(time=uneven)).fitted_.log is None
    assert ok.Hotelling().fit(GOOD.drop("meter")).fitted_.log is None
    with pytest.raises(ok.OffkilterError, match="holds no times"):
        ok.Auto(time="note").fit(GOOD.with_columns(note=pl.lit("x")))


def test_scan_finds_the_stretch_that_does_not_belong():
    from offkilter.detectors.scanning import fit_scan

    episodes = (
        fit_scan(changed(GOOD, "flow", slice(600, 650), lambda x: x + 3))
        .episodes()
        .filter("flagged")
    )
    assert episodes.height == 1 and abs(episodes["first_row"][0] - 600) < 8
    assert episodes["end"][0] - (START + 649 * HOUR).item() < (5 * HOUR).item()


def test_a_saved_log_model_gives_the_same_scores(model, tmp_path):
    model.save(tmp_path / "m.okm")
    assert ok.load(tmp_path / "m.okm").check(NEW).equals(model.check(NEW))


def test_compare_splits_a_log_by_time_and_counts_episodes():
    table = changed(plant(1500), "flow", slice(1200, 1300), lambda x: x + 1.2).select(
        "time", "flow", "load"
    )
    table = table.with_columns(fault=pl.int_range(1500).is_between(1200, 1299))
    found = ok.compare(table.reverse(), "fault", [ok.Auto(), ok.MEWMA()], n_draws=1).summary
    assert (found["episodes_caught"] == 1).all() and (found["delay_rows"] < 15).all()
    assert found.filter(method="Auto")["false_episodes"][0] == 0
    assert "delay_rows" not in ok.evaluate(ok.Auto(time=None), table, "fault", n_draws=1).measures


def long_format(table):
    return table.unpivot(index="time", variable_name="tag").sort("time", maintain_order=True)


def test_each_tag_of_a_long_log_has_its_own_normal_and_past(tmp_path):
    ok.Auto().fit(long_format(GOOD)).save(tmp_path / "m.okm")
    model = ok.load(tmp_path / "m.okm")
    assert np.mean(model.predict(long_format(NEW)) == -1) < 0.025
    new = changed(
        changed(NEW, "flow", slice(100, 200), lambda x: x + 0.8), "level", 300, lambda x: x + 12
    )
    result = model.check(rows := long_format(new))
    assert result["flagged"][4 * 130 : 4 * 200 : 4].mean() > 0.8
    assert result["reason"][4 * 300 + 2].endswith("from its last values (tag 'level')")
    assert model.expected(rows)["value"][4 * 300 + 2] == pytest.approx(NEW["level"][300], abs=4)
    first = model.episodes(rows).filter("flagged").row(0, named=True)
    assert abs(first["first_row"] - 400) < 50 and abs(first["last_row"] - 800) < 60
    monitor, scores = model.monitor(), []
    for piece in rows.iter_slices(333):
        scores += monitor.check(piece)["score"].to_list()
        monitor.save(tmp_path / "state")
        monitor = model.monitor(tmp_path / "state")
    np.testing.assert_allclose(scores, result["score"])
    assert "never seen" in model.check(rows[:1].with_columns(tag=pl.lit("new")))["reason"][0]


def test_codes_among_the_training_rows_do_not_hide_that_a_column_wanders():
    with pytest.warns(ok.OffkilterWarning, match="look wrong"):
        model = ok.Auto().fit(changed(GOOD, "level", np.arange(20, 1000, 50), lambda x: 9999))
    assert np.mean(model.predict(changed(NEW, "level", slice(None), lambda x: x + 60)) == -1) < 0.03
    assert model.predict(changed(NEW, "level", 50, lambda x: x + 10))[50] == -1


def test_a_log_without_numbers_is_judged_row_by_row():
    table = GOOD.select(
        "time", state=pl.Series(np.random.default_rng(0).choice(["on", "off"], 1000))
    )
    assert ok.Auto().fit(table).predict(
        table[:2].with_columns(state=pl.Series(["on", "x"]))
    ).tolist() == [1, -1]


def test_prediction_errors_are_those_of_the_matrix_product():
    rng = np.random.default_rng(0)
    z, weights = rng.normal(size=(50, 3)), rng.normal(0, 0.2, (10, 3))
    errors = prediction_errors(z, np.r_[BEGINS, [FOLLOWS] * 49], weights, np.zeros((3, 3)))
    assert np.isnan(errors[:2]).all()
    np.testing.assert_allclose(errors[2:], np.c_[np.ones(48), z[2:], z[1:-1], z[:-2]] @ weights)


def test_contamination_is_the_share_of_a_logs_own_rows_that_get_flagged():
    log = changed(GOOD, "flow", slice(400, 460), lambda x: x + 0.8)
    assert ok.Auto(contamination=0.05).fit(log).check()["flagged"].mean() == pytest.approx(
        0.05, abs=0.002
    )


def test_a_log_learnt_from_its_end_names_rows_by_their_place_in_the_whole(monkeypatch):
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr("offkilter.model.sources._MOST_LOG_CELLS", 5000)
    log = changed(plant(3000), "flow", 2500, lambda x: 9999).to_pandas()
    with pytest.warns(ok.OffkilterWarning, match="data row 2,501"):
        model = ok.Auto().fit(dd.from_pandas(log, 3))
    assert (
        model.set_apart_["row"].to_list() == [2500] and "last 1,000 of 3,000" in model.limit_note_
    )
