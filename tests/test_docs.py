"""Runs the manual: each page's Python and its offkilter commands, top to bottom."""

import re
import shlex
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl
import pytest
from command_line import run_here

import offkilter as ok

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def write_the_files_that_pages_name():
    rng = np.random.default_rng(0)
    anomaly = np.arange(300) >= 280
    table = pl.DataFrame(rng.normal(size=(300, 3)) + 4 * anomaly[:, None], ["a", "b", "c"])
    for suffix in ("csv", "xlsx", "parquet"):
        ok.write_table(table[:200], f"good.{suffix}")
        ok.write_table(table[200:], f"today.{suffix}")
    ok.write_table(table.with_columns(anomaly=anomaly.astype(int)), "data.csv")


@every_page
def test_code_and_commands_run(page, tmp_path, monkeypatch, capfd):
    blocks = re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    write_the_files_that_pages_name()
    namespace = {"__name__": __name__}
    for language, code in blocks:
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        for command in re.findall(r"^offkilter (.*)", code, re.M):
            run = run_here(capfd, monkeypatch, *shlex.split(command, comments=True))
            assert run.code == 0, run.err


@every_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
