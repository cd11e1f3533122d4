import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from offkilter.batch import files
from offkilter.cli.app import app
from offkilter.model import partitioned
from offkilter.tables.formats import records, sources


def _plant(n, seed, faults=0):
    """A process log with an ID, a lot of five rows, blanks, a constant and a category."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3))
    x[:, 1] += 2 * x[:, 0]
    x[rng.choice(n, faults, replace=False), 2] += rng.uniform(3, 9, faults)
    x[rng.random(n) < 0.01, 0] = np.nan
    return pl.DataFrame(
        {
            "id": [f"R{seed}-{row}" for row in range(n)],
            "lot": [f"L{row // 5}" for row in range(n)],
            "a": x[:, 0].round(4),
            "b": x[:, 1].round(4),
            "c": x[:, 2].round(4),
            "setpoint": np.full(n, 7),
            "line": rng.choice(["north", "south", "west"], n, p=[0.2, 0.5, 0.3]),
        },
        nan_to_null=True,
    )


@pytest.fixture(scope="session")
def plant():
    return _plant


@pytest.fixture
def few_held(monkeypatch):
    """A table of 24,000 rows is then larger than what a fit holds."""
    monkeypatch.setattr(partitioned, "MOST_HELD_ROWS", 23_000)


@pytest.fixture
def stream(monkeypatch):
    """Once this is called, every file counts as large and comes in small batches."""

    def start(block_bytes=20_000):
        monkeypatch.setattr(files, "SMALL_BYTES", 0)
        monkeypatch.setattr(files, "FITTED_WHOLE_BYTES", 0)
        monkeypatch.setattr(sources, "BLOCK_BYTES", block_bytes)
        monkeypatch.setattr(records, "_CELLS_PER_SLICE", block_bytes // 8)

    return start


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, **options):
        return CliRunner().invoke(app, command.split(), catch_exceptions=False, **options)

    return run
