"""Values and types survive the way from any input format to any result format.

Files are written and read back by other libraries, so that our own guesses cannot hide a change.
"""

import csv
import datetime as dt
import json
import random

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from offkilter.tables.reading import open_batches, open_table, read_table
from offkilter.tables.writing import TableWriter, write_table

FORMATS = ["csv", "tsv", "xlsx", "parquet", "jsonl"]
TEXT_FORMATS = ("csv", "tsv")
START = dt.datetime(2024, 1, 30, 8)
COLUMNS = {
    "mass": lambda rng: round(rng.gauss(0, 500), rng.randrange(1, 6)) + 0.25,
    "count": lambda rng: rng.randrange(-50, 10**9),
    "dose": lambda rng: rng.randrange(1, 99) * 10.0 ** rng.choice([-12, 16, 20]),
    "passed": lambda rng: rng.random() < 0.5,
    "at": lambda rng: START + dt.timedelta(seconds=rng.randrange(10**7)),
    "took": lambda rng: dt.timedelta(seconds=rng.randrange(10**6)),
    "lot": lambda rng: rng.choice(["007", "12", "0450", "12345678901234567890"]),
    "note": lambda rng: rng.choice(["良品", 'a, "b"', "two\nlines", "worn", "1.50", "Größe"]),
    "version": lambda rng: rng.choice(["1.1", "1.10", "1.20"]),
    "part": lambda rng: rng.choice(["1E3", "12E1"]),
    "zip": lambda rng: str(rng.randrange(10_000, 99_999)),
    "answer": lambda rng: rng.choice(["TRUE", "NA", " padded ", "2024-01-31"]),
}
# What a format has no way to state.
UNSTATED = {
    **dict.fromkeys(TEXT_FORMATS, ("passed", "took", "version", "part", "zip", "answer")),
    "jsonl": ("at", "took"),
}


def make_columns(seed, format):
    rng = random.Random(seed)
    names = [name for name in COLUMNS if name not in UNSTATED.get(format, ())]
    rng.shuffle(names)
    columns = {name: [COLUMNS[name](rng) for _ in range(30)] for name in names}
    for name in rng.sample(names, 3):
        columns[name][rng.randrange(30)] = None
    return columns


def save(columns, path, format):
    rows = list(zip(*columns.values(), strict=True))
    if format in TEXT_FORMATS:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="," if format == "csv" else "\t").writerows([columns, *rows])
    elif format == "xlsx":
        book = openpyxl.Workbook()
        for row in [list(columns), *rows]:
            book.active.append(row)
        book.save(path)
    elif format == "parquet":
        pq.write_table(pa.table(columns), path)
    else:
        records = (dict(zip(columns, row, strict=True)) for row in rows)
        path.write_text("".join(json.dumps(record) + "\n" for record in records))


def load(path, format):
    if format == "parquet":
        return pq.read_table(path).to_pydict()
    if format == "jsonl":
        records = [json.loads(line) for line in path.read_bytes().splitlines()]
        return {name: [record[name] for record in records] for name in records[0]}
    if format == "xlsx":
        rows = list(openpyxl.load_workbook(path).active.values)
    else:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.reader(file, delimiter="," if format == "csv" else "\t"))
    return {name: cells for name, *cells in zip(*rows, strict=True)}


def is_same(value, found, format):
    if format in TEXT_FORMATS and (value is None or isinstance(value, bool)):
        return found.lower() == ("" if value is None else str(value).lower())
    if isinstance(found, str) and isinstance(value, dt.datetime) and format in UNSTATED:
        return dt.datetime.fromisoformat(found) == value
    if isinstance(found, str) and isinstance(value, dt.timedelta) and format in UNSTATED:
        return pd.Timedelta(found) == value
    if type(value) in (int, float):
        is_number = format in TEXT_FORMATS or type(found) in (int, float)
        return is_number and float(found) == pytest.approx(value, rel=1e-15, abs=0)
    return type(found) is type(value) and found == value


@pytest.mark.parametrize("result", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
def test_every_cell_keeps_its_value_and_type(source, result, tmp_path):
    for seed in range(3):
        columns, path = make_columns(seed, source), tmp_path / f"input.{source}"
        save(columns, path, source)
        with TableWriter(tmp_path / f"result.{result}") as writer:
            for table in open_batches(path, rows_per_batch=7) if seed else [open_table(path)]:
                writer.write(table.for_format(result))
        found = load(tmp_path / f"result.{result}", result)
        assert list(found) == list(columns)
        for name, values in columns.items():
            for value, cell in zip(values, found[name], strict=True):
                assert is_same(value, cell, result), (seed, name, value, cell)


def test_text_becomes_what_it_was_read_as_in_a_sheet(tmp_path):
    path = tmp_path / "input.csv"
    path.write_text("day;mass;load\n30.01.2024;1.234,5;5 kg\n31.01.2024;broken;6 kg\n")
    with TableWriter(tmp_path / "result.xlsx") as writer:
        writer.write(open_table(path).for_format("xlsx"))
    assert load(tmp_path / "result.xlsx", "xlsx") == {
        "day": [dt.datetime(2024, 1, 30), dt.datetime(2024, 1, 31)],
        "mass": [1234.5, "broken"],
        "load": ["5 kg", "6 kg"],
    }


@pytest.mark.parametrize("format", ["xlsx", "parquet", "jsonl"])
def test_a_frame_keeps_text_that_numbers_would_change(format, tmp_path):
    frame = pl.DataFrame({"version": ["1.1", "1.10"], "part": ["1E3", "2E1"], "ok": [True, False]})
    write_table(frame, tmp_path / f"parts.{format}")
    assert read_table(tmp_path / f"parts.{format}").equals(frame)


def test_a_part_in_which_a_column_is_blank_does_not_make_it_text(tmp_path):
    with TableWriter(tmp_path / "result.parquet") as writer:
        writer.write(pl.DataFrame({"x": [None]}, {"x": pl.String}))
        writer.write(pl.DataFrame({"x": [1.5]}))
    assert load(tmp_path / "result.parquet", "parquet") == {"x": [None, 1.5]}
