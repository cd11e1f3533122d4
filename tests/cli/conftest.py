from functools import partial

import numpy as np
import polars as pl
import pytest
from command_line import run_here


@pytest.fixture
def run(capfd, monkeypatch, tmp_path):
    """Runs offkilter in a folder that holds good.csv, and today.csv with a fault in row 4."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {
            "id": [f"{row:04}" for row in range(260)],
            "温度": (20 + rng.normal(size=260) + 30 * (np.arange(260) == 203)).round(2),
            "flow": (5 + rng.normal(size=260)).round(2),
            "line": rng.choice(["A", "B"], 260),
        }
    )
    table[:200].write_csv("good.csv")
    table[200:].write_csv("today.csv", float_precision=3)
    return partial(run_here, capfd, monkeypatch)
