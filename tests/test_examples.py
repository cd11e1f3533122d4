"""Each example runs, prints what it promises and draws its figure. See also test_serving.py."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
PRINTED = {
    "iris": ["alone flags 24 of 50", "together flag 49 of 50", "keeps sepal length, petal length"],
    "tokyo": ["low and high: p = 0.138 as a new row, 0.059 as a fitted one", "expected 10.4"],
    "two_clusters": ["FastABOD flags 20 rows; 18 are scattered"],
    "breast_cancer": ["Autoencoder", "One-class SVM", "SVDD", "Isolation forest"],
    "breast_cancer_classic": ["Autoencoder", "cubic kernel: 52 of 569", "SVDD", "Isolation forest"],
    "categorical": ["20 abnormal rows", "Latent Gaussian", "Naive Bayes, Dirichlet"],
}


def write_votes(path):
    rng = np.random.default_rng(0)
    is_odd, party = np.arange(140) < 20, rng.integers(2, size=(140, 1))
    defects = rng.random((140, 8)) < np.where(is_odd, 0.5, 0.05)[:, None]
    pl.DataFrame(np.where(party ^ defects, "y", "n")).with_columns(odd=is_odd).write_csv(path)


@pytest.mark.parametrize("name", sorted({path.stem for path in EXAMPLES.glob("*.py")} - {"serve"}))
def test_example(name, tmp_path, monkeypatch, capsys):
    plt.switch_backend("agg")
    monkeypatch.chdir(tmp_path)
    if name == "categorical":
        write_votes("votes.csv")
        monkeypatch.setattr("sys.argv", [name, "votes.csv", "--label", "odd"])
    figure = runpy.run_path(str(EXAMPLES / f"{name}.py"))["figure"]
    plt.close(figure)
    printed = capsys.readouterr().out
    assert [part for part in PRINTED[name] if part not in printed] == []
    assert all(ax.has_data() for ax in figure.axes)
    assert (tmp_path / f"{name}.png").exists()
