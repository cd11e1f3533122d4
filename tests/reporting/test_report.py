import re
from html import unescape

import numpy as np
import pandas as pd
import polars as pl
import pytest
from every_detector import NAMES, maker

import offkilter as ok
from offkilter.explain.findings import Findings
from offkilter.reporting.assumptions import assumptions
from offkilter.reporting.page_charts import RowChart
from offkilter.reporting.traces import Trace


def words(report):
    body = report.html[report.html.index("<body>") : report.html.index("<script>")]
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", body)).split())


def listed_rows(report):
    return [int(row) - 1 for row in re.findall(r'<tbody id="row-(\d+)"', report.html)]


def test_it_tells_the_verdict_the_rows_the_limit_and_the_columns(model, today, tmp_path):
    report, findings = ok.report(model, today, tmp_path / "report.html"), model.findings(today)
    assert (tmp_path / "report.html").read_text("utf-8") == report.html
    assert listed_rows(report) == findings.worst()
    parts = [
        f"{findings.flagged.sum()} of 200 rows flagged",
        "Chance alone would give about 2 at 1%.",
        "Rows 101 to 130 are beyond the limit without a break.",
        "Columns most often to blame flagged rows 압력",
        "L-50 51",
        "班次 <i>new</i> never seen",
        model.limit_note_,
        "Set aside because it holds lot numbers, and later lots will have new ones lot",
    ]
    assert [part for part in parts if part not in words(report)] == []


def test_with_nothing_flagged_there_is_no_table(model, today):
    calm = today.filter(~model.check(today)["flagged"])
    report = ok.report(model, calm)
    assert "Nothing looks abnormal." in words(report)
    assert "<table" not in report.html


@pytest.mark.parametrize("name", NAMES)
def test_every_detector_can_report_on_new_rows_and_its_own(name, good, today):
    model = maker(name)(alpha=0.05).fit(good[:150])
    assert listed_rows(ok.report(model, today)) == model.findings(today).worst()
    assert listed_rows(ok.report(model, fdr=0.5)) == model.findings(fdr=0.5).worst()


def test_a_loaded_model_reports_as_the_original(model, today, tmp_path):
    model.save(tmp_path / "model.okm")
    assert ok.report(ok.load(tmp_path / "model.okm"), today) == ok.report(model, today)


def test_a_subgroup_chart_shows_the_subgroup_means():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {"batch": np.arange(200) // 4, "x": rng.normal(size=200), "y": rng.normal(size=200)}
    )
    new = pl.DataFrame({"batch": [1] * 4, "x": [7.0, 8.0, 9.0, 10.0], "y": [0.0] * 4})
    model = ok.Hotelling(subgroup="batch").fit(table)
    assert "Blame x 8.5 " in words(ok.report(model, new, max_rows=1))


def test_rows_go_by_a_pandas_index_where_there_is_no_identifier():
    values = np.random.default_rng(0).normal(size=(300, 2))
    values[7, 0] = 4.5
    frame = pd.DataFrame(values, pd.Index([f"part {n}" for n in range(300)], name="part"))
    model = ok.Hotelling().fit(frame)
    assert "part 7 8 " in words(ok.report(model))
    assert "part 7 8 " in words(ok.report(model, frame))


def test_cells_that_are_blank_or_not_numbers_are_shown_as_written(model, today):
    table = today[:3].with_columns(pl.Series("温度", ["ERR", None, "850"]))
    assert f"温度 ERR {model.location_[0]:.1f} ± " in words(ok.report(model, table))
    assert "the row has no values" in words(ok.report(model, today.clear(1)))


def test_a_million_rows_stay_under_5_mb_and_the_cut_is_announced():
    rng = np.random.default_rng(0)
    model = ok.Hotelling(alpha=0.002).fit(rng.normal(size=(2000, 4)))
    report = ok.report(model, rng.normal(size=(1_000_000, 4)))
    assert len(report.html.encode()) < 5e6
    assert len(listed_rows(report)) == 1000
    assert "Only the worst 1,000 of the" in words(report)


def test_long_texts_shorten_the_list_and_not_the_limit_on_size():
    rng, names = np.random.default_rng(0), [f"{n}{'温&' * 100}" for n in range(5)]
    model = ok.Hotelling().fit(pl.DataFrame(rng.normal(size=(200, 5)), names))
    report = ok.report(model, pl.DataFrame(rng.normal(20, 1, (1000, 5)), names))
    assert len(report.html.encode()) < 5e6
    assert f"Only the worst {len(listed_rows(report))} of the 1,000" in words(report)


def test_every_row_lies_under_a_stroke_of_its_own_colour(model):
    scores = np.random.default_rng(0).exponential(4, 30_000)
    flagged = scores > model.threshold_
    chart = RowChart(Trace.of_scores(model, scores, model.threshold_), flagged, None)
    for kind in False, True:
        strokes = np.array(re.findall(r"M(\d+) (\d+)v(\d+)", chart.marks(kind)), int).tolist()
        drawn = {(x, y + step) for x, y, length in strokes for step in range(length + 1)}
        rows = np.flatnonzero(flagged == kind)
        x, y = (
            chart.across(rows) * chart.grid[0] / 100,
            chart.down(scores[rows]) * chart.grid[1] / 100,
        )
        assert drawn == set(zip(map(round, x), map(round, y), strict=True))


@pytest.mark.parametrize(
    ("change", "doubted"),
    [
        (lambda p: p, []),
        (lambda p: p[:250].repeat(4), ["Independent rows"]),
    ],
)
def test_assumptions_are_doubted_only_when_they_fail(model, change, doubted):
    p = change(np.random.default_rng(0).random(1000))
    found = assumptions(model, Findings(-p, p, p < 0.01, {}, -0.01, 0.01))
    assert [each.claim for each in found if not each.held] == doubted


def test_a_limit_from_few_rows_is_doubted(good, today):
    assert "In doubt Enough normal rows" in words(ok.report(ok.PCA().fit(good[:40]), today))


def test_a_comparison_names_the_best_method_and_the_failures(comparison):
    best, auc = comparison.summary.row(0)[:2]
    text = words(ok.report(comparison))
    assert f"{best} ranks the rows best, with a ROC AUC of {auc:.3f}." in text
    assert "_$a^$ <b>" in text
    assert "Methods that failed broken n_components must be" in text


def test_bad_input_is_refused(model, today, comparison, tmp_path):
    for call, message in [
        (lambda: ok.report(today), "Expected a fitted offkilter detector"),
        (lambda: ok.report(model, today.clear()), "no rows"),
        (lambda: ok.report(model, "report.html"), "Expected a table"),
        (lambda: ok.report(model, today[:5], findings=model.findings(today)), "cover 200 rows"),
        (lambda: ok.report(model, today, findings=model.findings(today, reasons=False)), "reasons"),
        (lambda: ok.report(model, today, tmp_path / "absent" / "report.html"), "does not exist"),
        (lambda: ok.report(comparison, "report.html"), "path="),
    ]:
        with pytest.raises(ok.OffkilterError, match=message):
            call()


def test_notebook_displays_keep_text_as_text(model, today, comparison):
    shown = model._repr_mimebundle_()["text/html"]
    assert "Learnt from 600 rows" in shown and "cost $a^$ &lt;b&gt;" in shown
    shown = model.findings(today)._repr_html_()
    assert "of 200 rows flagged" in shown and "&lt;i&gt;new&lt;/i&gt;" in shown
    shown = comparison._repr_html_()
    assert "roc_auc" in shown and "_$a^$ &lt;b&gt;" in shown
