from datetime import datetime, timedelta
from io import BytesIO, StringIO
from xml.etree import ElementTree

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from every_detector import NAMES, maker
from matplotlib import dates, font_manager
from scipy import stats
from sklearn.datasets import load_iris

import offkilter as ok
from offkilter import plot

HAS_CJK_FONT = "Noto Sans CJK JP" in font_manager.get_font_names()
pytestmark = pytest.mark.filterwarnings("error" if HAS_CJK_FONT else "ignore:Glyph")
SETOSA, VERSICOLOR = load_iris().data[:50], load_iris().data[50:100]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def marks(ax, label):
    return np.vstack([line.get_xydata() for line in ax.lines if line.get_label() == label])


def levels(ax, axis):
    """Where the limit lines stand."""
    lines = [line for line in ax.lines if line.is_dashed()]
    return [line.get_xydata()[0, "xy".index(axis)] for line in lines]


def drawn_texts(ax):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := StringIO(), format="svg")
    return {
        element.text for element in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")
    }


def test_the_control_chart_shows_the_flagged_rows_above_the_limit(model, today):
    ax, result = plot.control_chart(model, today), model.check(today)
    flagged = result.with_row_index(offset=1).filter("flagged").select("index", "score")
    assert marks(ax, "flagged") == pytest.approx(flagged.to_numpy())
    assert levels(ax, "y") == [model.threshold_]
    heights = ax.transLimits.transform(
        ax.transScale.transform([(1, model.threshold_), flagged.row(0)])
    )
    assert 0.3 < heights[0, 1] < heights[1, 1] < 1


@pytest.mark.parametrize("fdr", [None, 0.2, 1e-30])
@pytest.mark.parametrize("fitted", [False, True])
def test_the_limit_line_always_parts_flagged_rows_from_others(good, today, fdr, fitted):
    model = ok.PCA(alpha=0.1).fit(good[:60])
    ax = plot.control_chart(model, None if fitted else today, fdr=fdr)
    assert (marks(ax, "flagged")[:, 1] >= levels(ax, "y")[0]).all()
    assert (marks(ax, "not flagged")[:, 1] <= levels(ax, "y")[0]).all()


def test_a_time_axis_takes_a_column_or_values(model, today):
    times = [datetime(2026, 1, 1) + timedelta(hours=row**1.5) for row in range(200)]
    dated = today.with_columns(at=pl.Series(times))
    for time in "at", times, pd.DatetimeIndex(times).tz_localize("Asia/Tokyo"):
        x = marks(plot.control_chart(model, dated, time=time), "flagged")[:, 0]
        assert abs(x - dates.date2num(times[20])).min() < 1e-6


def test_a_million_rows_are_thinned_and_no_flagged_one_is_lost():
    rng = np.random.default_rng(0)
    model, X = ok.Hotelling().fit(rng.normal(size=(2000, 2))), rng.normal(size=(1_000_000, 2))
    ax = plot.control_chart(model, X)
    assert np.array_equal(marks(ax, "flagged")[:, 0] - 1, np.flatnonzero(model.predict(X) == -1))
    assert 10_000 < len(marks(ax, "not flagged")) <= 250_000


def test_histograms_hold_every_row_and_part_at_the_limit(model, today):
    shares, edges, _ = plot.score_distribution(model, today).patches[1].get_data()
    assert shares.sum() == pytest.approx(1)
    beyond = shares[edges[:-1] >= model.threshold_ * (1 - 1e-9)].sum()
    assert beyond == pytest.approx(model.check(today)["flagged"].mean())


def test_the_boundary_of_hotelling_is_its_whole_ellipse():
    model = ok.Hotelling(limit="f").fit(SETOSA[:, :2])
    ax = plot.scatter(model, VERSICOLOR[:, :2])
    (ellipse,) = ax.collections[-1].get_paths()
    assert model.anomaly_score(ellipse.vertices) == pytest.approx(10.7879106, rel=0.005)
    assert ellipse.vertices[0] == pytest.approx(ellipse.vertices[-1])
    assert len(marks(ax, "flagged")) == 49


def test_groups_get_a_marker_each(model, today):
    ax = plot.scatter(model, today, groups="班次")
    counts = [len(line.get_xdata()) for line in ax.lines]
    assert len({line.get_marker() for line in ax.lines}) == 3
    assert sorted(np.add(counts[::2], counts[1::2])) == sorted(today["班次"].unique_counts())


def test_the_strip_has_the_exact_limits():
    ax = plot.strip(ok.Hotelling(limit="chi2").fit(SETOSA[:, :1]), VERSICOLOR[:, :1])
    reach = 0.3489469873777391 * stats.norm.isf(0.005)
    assert levels(ax, "x") == pytest.approx([5.006 - reach, 5.006 + reach], abs=1e-3)


def test_blame_sets_the_observed_value_beside_the_expected(model, today):
    ax = plot.blame(model, today, 50)
    assert ax.get_title() == "L-50"
    assert ax.get_yticklabels()[0].get_text() == "cost $a^$ <b>"
    seen, expected = (float(text.get_text()) for text in ax.texts[2:4])
    assert seen == 1400
    assert expected == pytest.approx(model.expected(today)[50, "cost $a^$ <b>"], abs=0.5)


def test_a_wild_cell_does_not_spoil_what_is_expected_of_the_others(model, today):
    ax = plot.blame(model, today)
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names[0] == "温度"
    assert float(ax.texts[3 + 2 * names.index("압력")].get_text()) == pytest.approx(101, abs=1)


def test_sn_ratios_and_gains():
    model = ok.MahalanobisTaguchi().fit(SETOSA)
    widths = [bar.get_width() for bar in plot.sn_ratios(model, VERSICOLOR).patches]
    assert widths[:2] == pytest.approx([-21.336326, -6.348283])
    widths = [bar.get_width() for bar in plot.gains(model.select_features(VERSICOLOR)).patches]
    assert widths == pytest.approx([2.8026, -9.2274, 10.3381, 6.3888], abs=1e-4)
    assert "−∞" in drawn_texts(plot.sn_ratios(model, model.location_[None]))


@pytest.mark.parametrize("method", [ok.Hotelling, ok.MahalanobisTaguchi])
def test_normal_data_lie_along_the_qq_line(method):
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    x, y = marks(plot.qq(method().fit(X)), "not flagged").T
    assert x == pytest.approx(stats.chi2.ppf((np.arange(len(x)) + 0.5) / len(X), 3), abs=1e-3)
    assert y == pytest.approx(x, abs=0.4)


def test_roc_curves_enclose_the_areas_in_the_legend(comparison):
    ax = plot.roc(comparison)
    areas = [np.trapezoid(line.get_ydata(), line.get_xdata()) for line in ax.lines[1:]]
    assert areas == pytest.approx(comparison.summary["roc_auc"].to_list(), abs=0.01)
    assert any(text.startswith("_$a^$ <b> (") for text in drawn_texts(ax))


def test_loss_curves(good):
    network = ok.Autoencoder(epochs=3).fit(good)
    curves = [line.get_ydata() for line in plot.loss(network).lines]
    assert np.array_equal(curves, [network.loss_curve_, network.validation_loss_curve_])


@pytest.mark.parametrize("n_latent", [1, 4])
def test_the_latent_map_parts_two_kinds_of_row(n_latent):
    rng = np.random.default_rng(0)
    kind = np.arange(200) % 2
    table = pl.DataFrame(np.where((rng.random((200, 8)) < 0.05) ^ kind[:, None], "y", "n"))
    model = ok.LatentGaussian(n_latent=n_latent).fit(table)
    first, _, second, _ = plot.latent_map(model, table, groups=kind).lines
    assert abs(np.sign(first.get_xdata()).mean() - np.sign(second.get_xdata()).mean()) > 1.9
    assert np.array_equal(plot.loss(model).lines[0].get_ydata(), -model.bound_)


@pytest.mark.parametrize("name", NAMES)
def test_every_detector_can_be_drawn(name, good, today):
    model = maker(name)().fit(good[:150])
    flagged = model.predict(today) == -1
    axes = plt.subplots(5)[1]
    assert plot.score_distribution(model, today, ax=axes[3]) is axes[3]
    assert plot.blame(model, today, ax=axes[4]) is axes[4]
    for draw, ax in zip([plot.control_chart, plot.scatter, plot.strip], axes, strict=False):
        places = draw(model, today, ax=ax).transLimits.transform(
            ax.transScale.transform(marks(ax, "flagged"))
        )
        assert len(places) == flagged.sum()
        assert ((places >= 0) & (places <= 1)).all()


def test_names_are_drawn_as_written_and_no_setting_changes(model, today):
    before = dict(matplotlib.rcParams)
    ax = plot.scatter(model, today, ["cost $a^$ <b>", "압력"], groups=today["班次"])
    texts = drawn_texts(ax)
    assert {"cost $a^$ <b>", "압력"} <= texts
    assert {"_day", "$night^$"} <= {text.split()[0] for text in texts}
    ax.figure.savefig(BytesIO())  # would warn of a missing glyph
    assert {"温度", "班次", "<i>new</i>"} <= drawn_texts(plot.blame(model, today, 70))
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize(
    ("draw", "options", "message"),
    [
        (plot.scatter, {"columns": ["温度", "班次"]}, "'班次' is of the kind 'category'"),
        (plot.scatter, {"columns": ["温度", "温度"]}, "two different columns"),
        (plot.scatter, {"groups": "lot"}, "200 different labels"),
        (plot.scatter, {"groups": [1, 2]}, "2 values for 200 rows"),
        (plot.strip, {"column": "absent"}, "which the table lacks"),
        (plot.control_chart, {"time": "lot"}, "dates or numbers, not 'L-0'"),
        (plot.blame, {"row": 200}, "from 0 to 199"),
        (plot.sn_ratios, {}, "MahalanobisTaguchi objects, not Hotelling"),
    ],
)
def test_bad_input_is_refused_before_a_figure_is_opened(model, today, draw, options, message):
    with pytest.raises(ok.OffkilterError, match=message):
        draw(model, today, **options)
    assert not plt.get_fignums()
