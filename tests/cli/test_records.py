import openpyxl
import polars as pl
import pytest
from command_line import run_here
from made_records import ledger, shops, turbine

import offkilter as ok


@pytest.fixture
def run(capfd, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: run_here(capfd, monkeypatch, *arguments)


def test_roles_reach_the_model_and_are_shown(run):
    turbine(300).with_columns(shop=shops(30, 10)["shop"]).write_csv("good.csv")
    roles = "--given", "air,humidity", "--by", "shop", "--circular", "humidity=100"
    assert run("fit", "good.csv", "-o", "m.okm", "--columns", "power", *roles).code == 0
    model = ok.load("m.okm")
    assert (model.given, model.by, model.circular) == (
        ["air", "humidity"],
        "shop",
        {"humidity": 100},
    )
    assert model.ignore == ["gas"]
    for shown in (run("inspect", "m.okm").out, run("inspect", "good.csv", *roles).out):
        assert "what to expect" in shown and "period of 100" in shown
    assert "--by was settled" in run("check", "m.okm", "good.csv", "--by", "shop").err


def test_suspect_cells_are_listed_and_highlighted(run):
    table = ledger(600, n_items=12)
    table[400, "region"], table[500, "invoice"] = "north", "IN-12"
    table.write_csv("all.csv")
    assert run("scan", "all.csv", "--cells", "cells.csv", "-o", "result.xlsx").code == 0
    cells = pl.read_csv("cells.csv").select("row", "column", "value").rows()
    assert {(401, "region", "north"), (501, "invoice", "IN-12")} <= set(cells)
    sheet = openpyxl.load_workbook("result.xlsx").active
    fills = [cell.fill.fgColor.rgb for cell in sheet[402]]
    assert fills.count(fills[table.columns.index("region")]) == 1


def test_cells_of_a_file_in_batches_are_those_of_the_whole(run, monkeypatch):
    shops().write_csv("good.csv")
    for day in (1, 2):
        shops(1, seed=day).with_columns(pl.col("volume") * 2).write_csv(f"day{day}.csv")
    monkeypatch.setattr("offkilter.batch.files.Files.is_small", False)
    assert run("check", "good.csv", "day*.csv", "--cells", "cells.csv").code == 0
    assert pl.read_csv("cells.csv").filter(column="volume")["row"].to_list() == list(range(1, 181))
    assert "the same file" in run("check", "good.csv", "--cells", "a.csv", "-o", "a.csv").err
