"""What teaching gains, measured on rows that were not taught."""

import numpy as np
import polars as pl
import pytest
from command_line import run_here

import offkilter as ok
from offkilter.evaluation.splits import one_class_split, split_by_time, with_earlier_faults

FAULTY = np.arange(660) >= 600


def one_kind_of_fault():
    values = np.random.default_rng(0).normal(size=(660, 8))
    values[FAULTY, 0] += 3
    return pl.DataFrame(values).with_columns(state=np.where(FAULTY, "NG", "OK"))


def test_taught_rows_are_never_tested():
    split = one_class_split(FAULTY, 0, teach=10)
    assert len(split.taught) == 10 and FAULTY[split.taught].all()
    assert sorted(np.concatenate(split)) == list(range(660))


def test_a_log_is_tested_after_the_taught_faults_have_ended():
    rows = np.arange(100)
    labels = np.isin(rows, [*range(10, 13), *range(60, 70), *range(90, 95)])[::-1]
    order = rows[::-1]
    split = with_earlier_faults(split_by_time(labels, order), labels, order, 5, 0)
    assert split.test.tolist() == order[70:].tolist()
    assert len(split.taught) == 5 and labels[split.taught].all() and split.taught.min() >= 30
    with pytest.raises(ok.OffkilterError, match="leaves no later fault"):
        with_earlier_faults(split, labels, order, 14, 0)


def test_gains_are_the_taught_models_lead():
    result = ok.compare(one_kind_of_fault(), "state", [ok.Hotelling()], n_draws=2, teach=10)
    precision = dict(result.summary.select("method", "average_precision").rows())
    gain = result.gains["average_precision"].item()
    assert gain == pytest.approx(precision["Hotelling, taught"] - precision["Hotelling"])
    assert gain > 0.03 and result.best == "Hotelling, taught"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"teach": 60}, "leaves none"),
        ({"teach": 0}, "teach"),
        ({"teach": 5, "fit_on": "all"}, "one of"),
    ],
)
def test_a_lesson_that_cannot_be_tested_is_refused(options, message):
    with pytest.raises(ok.OffkilterError, match=message):
        ok.compare(one_kind_of_fault(), "state", [ok.Hotelling()], **options)


def test_the_command_and_its_report_tell_the_gain(capfd, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    one_kind_of_fault().write_csv("data.csv")
    command = "compare data.csv --label state -m hotelling --draws 1 --teach 10 --report r.html"
    line = "Hotelling, taught 10 abnormal rows: average precision goes from"
    assert line in run_here(capfd, monkeypatch, *command.split()).out
    assert line in (tmp_path / "r.html").read_text("utf-8")
