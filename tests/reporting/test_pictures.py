"""What the report and the plots show of episodes, drift, groups and the classical charts."""

import re
from datetime import datetime, timedelta
from html import unescape

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from made_logs import changed, plant
from matplotlib import dates

import offkilter as ok
from offkilter import plot
from offkilter.reporting.checked import Checked
from offkilter.reporting.courses import around
from offkilter.reporting.stretches import stretches
from offkilter.reporting.timeline import Timeline, duration
from offkilter.tables.clock import Clock


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def words(report):
    body = report.html[report.html.index("<body>") : report.html.index("<script>")]
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", body)).split())


def course_of(model, table, number, name):
    checked, findings = Checked(model, table), model.findings(table)
    stretch = stretches(checked, findings, Timeline.of(checked, findings))[number - 1]
    course = around(checked, findings, stretch, name)
    low, high = course.band
    return course, (course.trace.values < low) | (course.trace.values > high)


def drawn(ax, label):
    return next(line.get_xydata() for line in ax.lines if line.get_label() == label)


@pytest.mark.parametrize(
    ("number", "name", "rows"),
    [(1, "flow", (100, 140)), (2, "load", (246, 258)), (3, "meter", (360, 400))],
)
def test_a_fault_leaves_the_band_and_the_time_around_it_stays_within(
    log_model, log, number, name, rows
):
    course, outside = course_of(log_model, log, number, name)
    faulty = np.isin(course.rows, range(*rows))
    assert course.rows[0] <= rows[0] - 24 and course.rows[-1] >= min(rows[1] + 24, 399)
    assert outside[faulty].mean() > 0.75 and outside[~faulty].mean() < 0.05


def test_a_shuffled_log_of_several_tags_shows_the_tag_that_is_wrong():
    def long(table):
        return table.unpivot(["flow", "load"], index="time", variable_name="tag")

    new = long(changed(plant(300, 600, 1), "flow", slice(100, 130), lambda x: x + 3))
    model, new = ok.Auto().fit(long(plant(600))), new.sample(fraction=1, shuffle=True, seed=0)
    course, outside = course_of(model, new, 1, "value")
    assert set(new["tag"][course.rows]) == {"flow"} and new["time"][course.rows].is_sorted()
    assert 28 <= outside.sum() <= 33
    assert "value tag 'flow' under 1 in a million" in words(ok.report(model, new))


def test_a_column_that_is_judged_in_context_is_drawn_in_its_own_units():
    def boiler(n_rows, seed):
        rng = np.random.default_rng(seed)
        load = rng.uniform(20, 90, n_rows)
        return pl.DataFrame({"load": load, "heat": 300 + 2 * load + rng.normal(size=n_rows)})

    new = changed(boiler(200, 1), "heat", slice(80, 110), lambda x: x + 15)
    course, outside = course_of(
        ok.Auto(given="load", time="rows").fit(boiler(600, 0)), new, 1, "heat"
    )
    assert np.array_equal(course.trace.values, new["heat"][course.rows])
    assert outside[np.isin(course.rows, range(80, 110))].all() and outside.sum() <= 33


def test_the_episode_plots(log_model, log):
    ax = plot.episode(log_model, log, 1)
    times, values = drawn(ax, "observed").T
    first = round((times[0] - dates.date2num(log["time"][0])) * 24)
    assert np.array_equal(values, log["flow"][first : first + len(values)])
    assert plot.episode(log_model, log).get_title().endswith("still going on")
    ax, starts = plot.episodes(log_model, log), log_model.episodes(log).filter("flagged")["start"]
    assert [each.get_text() for each in ax.get_yticklabels()][:3] == ["flow", "load", "meter"]
    assert sorted({bar.get_x() for bar in ax.patches}) == pytest.approx(dates.date2num(starts))
    assert len(plot.control_chart(log_model, log).patches) == 3
    for number, table, message in [(4, log, "from 1 to 3"), (None, log[:50], "no flagged episode")]:
        with pytest.raises(ok.OffkilterError, match=message):
            plot.episode(log_model, table, number)


def test_dirty_records_have_no_episodes_but_a_run_of_a_process_is_one(
    ledger_model, ledger, model, today
):
    table = ledger[0]
    dirty = np.flatnonzero(np.random.default_rng(0).random(600) < 0.6)
    table = table.with_columns(table["item"].clone().scatter(dirty, "washer"))
    assert 'id="panels"' not in ok.report(ledger_model, table).html
    assert "From row 101 to row 130" in words(ok.report(model, today))


def test_a_rare_kind_of_fault_is_listed_beside_a_flood_of_another(ledger_model, ledger):
    table = changed(ledger[0], "weight", slice(300, None, 2), lambda x: x + 1e4)
    listed = re.findall(r'<tbody id="row-(\d+)"', ok.report(ledger_model, table, max_rows=30).html)
    assert len(listed) == 30 and "sprocket" in table["item"][[int(row) - 1 for row in listed]]


def test_an_ignored_column_stays_out_of_the_page(ledger_model, ledger):
    assert "private" not in ok.report(ledger_model, ledger[0]).html


def test_the_plots_of_records(ledger_model, ledger):
    table, heavy = ledger
    ax, flagged = plot.reasons(ledger_model, table), ledger_model.check(table)["flagged"]
    assert sum(bar.get_width() for bar in ax.patches) == flagged.sum()
    ax = plot.reasons(ledger_model, table, by="shop")
    assert ax.get_yticklabels()[0].get_text() == "<i>east"
    assert ax.patches[0].get_width() == pytest.approx(
        flagged.filter(table["shop"] == "<i>east").mean()
    )
    marked = [
        text.get_text() for text in plot.cells(ledger_model, table).texts if text.get_bbox_patch()
    ]
    assert "sprocket" in marked and f"{table['weight'][heavy].max():.8g}" in marked


def test_drift_shows_both_distributions(model, good):
    new = good[:300].with_columns(pl.col("압력") + 2, pl.lit("_day").alias("班次"))
    for patch, table in zip(plot.drift(model, new, "압력").patches, (good, new), strict=True):
        shares, edges, _ = patch.get_data()
        assert shares.sum() == pytest.approx(1)
        assert shares @ (edges[1:] + edges[:-1]) / 2 == pytest.approx(
            table["압력"].mean(), abs=0.05
        )
    share = (good["班次"] == "_day").mean()
    widths = sorted(bar.get_width() for bar in plot.drift(model, new, "班次").patches)
    assert widths == pytest.approx(sorted([0, share, 1 - share, 1]))
    assert f"_day {share:.0%} → 100%" in words(ok.report(model, new))


def test_the_page_tells_what_would_be_missed_and_which_rows_were_set_apart(good, today):
    with pytest.warns(ok.OffkilterWarning):
        model = ok.Auto().fit(changed(good, "温度", [7], lambda x: x * 0 - 9999))
    text = words(ok.report(model, today[:10]))
    name, _, size = model.sensitivity().sort("change_in_sd").row(-1)
    assert re.search(rf"nine times in ten\. {re.escape(name)} \S+ \({size:.1f} sd\)", text)
    assert "Data row 8, where 温度 is -9999" in text
    assert plot.sensitivity(model).patches[0].get_width() == size


def test_t2_and_q_have_limits_that_alpha_of_new_rows_pass():
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(3, 10))
    good, new = (
        rng.normal(size=(n, 3)) @ loadings + rng.normal(0, 0.5, (n, 10)) for n in (1500, 8000)
    )
    model = ok.PCA(n_components=3, alpha=0.02).fit(good)
    for draw, name in (plot.t2_chart, "t2"), (plot.q_chart, "q"):
        rows, values = drawn(draw(model, new), "flagged").T
        assert 0.012 < len(rows) / len(new) < 0.028
        assert values == pytest.approx(model.statistics(new)[name][rows.astype(int) - 1])
    with pytest.raises(ok.OffkilterError, match="leave nothing out"):
        plot.q_chart(ok.PCA(n_components=10).fit(good))


def test_mewma_has_its_chart_and_each_columns_average(log):
    good = plant(600).select("time", "flow")
    model, average = ok.MEWMA(smoothing=0.2).fit(good), good["flow"].mean()
    averages = [average := 0.2 * value + 0.8 * average for value in log["flow"]]
    assert drawn(plot.mewma_chart(model, log, "flow"), "observed")[:, 1] == pytest.approx(averages)
    flagged = model.check(log).filter("flagged")["score"]
    assert drawn(plot.mewma_chart(model, log), "flagged")[:, 1] == pytest.approx(flagged)
    assert "MEWMA chart" in words(ok.report(model, log))


@pytest.mark.parametrize(
    ("span", "first", "lasted"),
    [
        (timedelta(seconds=3), ("15:50:00.000", "2026-07-31"), "3 s"),
        (timedelta(hours=7, minutes=5), ("16:00", "2026-07-31"), "7 h 5 min"),
        (timedelta(days=40), ("Aug 03", "2026"), "40 d"),
        (timedelta(days=400), ("Sep", "2026"), "400 d"),
        (timedelta(days=9000), ("2030", ""), "9,000 d"),
    ],
)
def test_a_time_axis_has_round_ticks(span, first, lasted):
    start = (datetime(2026, 7, 31, 15, 50) - datetime(1970, 1, 1)).total_seconds()
    timeline = Timeline(start + np.array([0, span.total_seconds()]), Clock(("t",), is_dated=True))
    ticks = timeline.ticks(8)
    assert 3 <= len(ticks) <= 9 and ticks[0][1:] == first
    assert duration(span.total_seconds()) == lasted


def test_records_are_drawn_by_their_first_date_unless_a_stray_one_would_squeeze_the_rest():
    table = plant(200).select("flow", began="time", ended=pl.col("time") + timedelta(minutes=9))
    model = ok.Hotelling().fit(table)
    assert Timeline.of(Checked(model, table), model.findings(table)).text(0) == "2026-01-05 00:00"
    table[5, "began"] = datetime(1970, 1, 1)
    assert Timeline.of(Checked(model, table), model.findings(table)).text(0) == "row 1"
