import io

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import offkilter as ok
from offkilter.cli.app import app


@pytest.fixture
def data(tmp_path):
    faulty = np.arange(130) >= 110
    values = np.random.default_rng(0).normal(size=(130, 3)) + 2 * faulty[:, None]
    labels = pl.Series("判定", np.where(faulty, "不良", "良品")).scatter(0, None)
    table = pl.DataFrame(values, list("abc")).with_columns(labels).with_row_index("no")
    table.write_csv(tmp_path / "data.csv")
    return tmp_path / "data.csv"


def run(data, *options):
    return CliRunner().invoke(app, ["compare", str(data), "--label", "判定", *map(str, options)])


def test_the_summary_says_how_the_labels_were_read_and_ranks_the_methods(data):
    result = run(data, "-m", "pca,naive-bayes", "--draws", 2)
    assert result.exit_code == 0
    assert "20 abnormal rows (labelled '不良'), 109 normal, and 1 left out" in result.stdout
    assert "Set aside no: it is a running number." in result.stdout
    summary = ok.compare(
        ok.read_table(data), "判定", [ok.PCA(), ok.NaiveBayes()], n_draws=2
    ).summary
    shown = [line.split()[:2] for line in result.stdout.splitlines()[-2:]]
    assert shown == [[name, f"{auc:.3f}"] for name, auc in summary["method", "roc_auc"].rows()]


def test_options_reach_the_library_and_data_goes_to_standard_output(data):
    options = "-m pca -o - --abnormal 不良 --train-size 30 --seed 4 --alpha 0.2 --columns a,b"
    written = pl.read_csv(io.StringIO(run(data, *options.split()).stdout))
    expected = ok.evaluate(
        ok.PCA(alpha=0.2, ignore="c"), ok.read_table(data), "判定", train_size=30, random_state=4
    )
    assert written.drop("seconds").equals(expected.draws.drop("seconds"))


def test_a_failing_method_is_a_warning_unless_all_fail(data):
    result = run(data, "-m", "abod,naive-bayes", "--train-size", 3, "--draws", 1)
    assert result.exit_code == 0
    assert "ABOD failed" in result.stderr and "NaiveBayes" in result.stdout
    assert "every method failed" in str(run(data, "-m", "abod", "--train-size", 3).exception)


def test_bad_input_names_the_file_and_the_input_is_never_overwritten(data):
    error = run(data, "-m", "pca", "--abnormal", "NG").exception
    assert isinstance(error, ok.OffkilterError)
    assert "data.csv" in str(error) and "but not 'NG'" in str(error)
    before = data.read_bytes()
    assert isinstance(run(data, "-m", "pca", "-o", data).exception, ok.OffkilterError)
    assert data.read_bytes() == before


def test_the_first_line_names_the_best_method_or_says_that_none_beats_chance(data):
    assert run(data, "-m", "pca").stdout.startswith("PCA has a ROC AUC of 0.9")
    pl.read_csv(data).with_columns(pl.col("判定").shuffle(0)).write_csv(data)
    assert run(data, "-m", "pca,knn").stdout.startswith("No method beats chance.")
