"""Generated tables, saved in generated ways, must read back as they were made."""

import contextlib
import csv
import datetime as dt
import gzip
import io
import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from offkilter.errors import OffkilterError
from offkilter.tables.formats import sources
from offkilter.tables.formats.clean_csv import read_clean_csv
from offkilter.tables.reading import ReadOptions, open_batches, open_table, read_table
from offkilter.tables.writing import write_table

pytestmark = pytest.mark.filterwarnings("ignore::offkilter.errors.OffkilterWarning")

WORDS = {
    "cp932": ["番号", "測定日", "温度(℃)", "回転数", "判定", "合格", "不合格"],
    "cp949": ["번호", "측정일", "온도", "회전수", "판정", "합격", "불합격"],
    "gbk": ["编号", "测量日", "温度", "转速", "结果", "合格", "不合格"],
    "cp1252": ["Nummer", "Prüftag", "Temp °C", "Stück", "Qualität", "grün", "weiß"],
}
DATES = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"]


def make_table(rng, words, height):
    levels = [*words[5:], "a, b; c", 'say "hi"', "two\nlines"]
    start = dt.date(2024, 1, 13)
    columns = [
        [f"{row:04}" for row in range(height)],
        [start + dt.timedelta(row) for row in range(height)],
        [
            rng.randrange(-(10**6), 10**6) / 100 if row < 2 or rng.random() < 0.9 else None
            for row in range(height)
        ],
        [rng.randrange(10 ** rng.randrange(1, 8)) for _ in range(height)],
        [rng.choice(levels) for _ in range(height)],
    ]
    return pl.DataFrame(dict(zip(words[:5], columns, strict=True)))


def save(rng, frame, legacy_encoding):
    separator, decimal = rng.choice(",;\t|"), rng.choice(".,")
    group = rng.choice(["", " ", "." if decimal == "," else ","])
    date, blank = rng.choice(DATES), rng.choice(["", "NA", "-", "#N/A", "null"])

    def spell(value):
        if isinstance(value, float | int):
            text = f"{value:,.2f}" if isinstance(value, float) else f"{value:,}"
            return text.translate({ord(","): group, ord("."): decimal})
        return (
            blank
            if value is None
            else value.strftime(date)
            if isinstance(value, dt.date)
            else value
        )

    title = rng.choice([[], [["Line 3"], []], [["Operator", "Kim"], ["Lot", "12"], []]])
    rows = [[spell(value) for value in row] for row in frame.rows()]
    rows.insert(rng.randrange(1, len(rows) + 1), rng.choice([[], [""] * 5]))
    footer = rng.choice([[], [["Total", "", "1", "2", ""]], [[], ["Source: the lab"]]])
    lines = [*title, [name + rng.choice(["", " "]) for name in frame.columns], *rows, *footer]
    if rng.random() < 0.3:
        lines = [line + [""] * (7 - len(line)) for line in lines]
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=separator,
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows(lines)
    encoding = rng.choice([legacy_encoding, legacy_encoding, "utf-8", "utf-8-sig", "utf-16"])
    data = text.getvalue().encode(encoding)
    return gzip.compress(data) if rng.random() < 0.2 else data


@pytest.mark.parametrize("seed", range(40))
def test_any_spelling_gives_the_same_table(seed, monkeypatch):
    rng = random.Random(seed)
    encoding = rng.choice(list(WORDS))
    frame = make_table(rng, WORDS[encoding], rng.choice([2, 5, 40]))
    data = save(rng, frame, encoding)
    assert_frame_equal(read_table(io.BytesIO(data)), frame, check_exact=True)

    monkeypatch.setattr(sources, "BLOCK_BYTES", rng.randrange(500, 1500))
    batches = [batch.frame for batch in open_batches(io.BytesIO(data), rows_per_batch=7)]
    assert max(batch.height for batch in batches) <= 7
    assert_frame_equal(pl.concat(batches), frame, check_exact=True)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "xlsx", "parquet", "jsonl"])
def test_damaged_files_give_a_table_or_our_error(suffix, tmp_path):
    rng = random.Random(0)
    path = tmp_path / f"table.{suffix}"
    write_table(make_table(rng, WORDS["cp932"], 8), path)
    whole = path.read_bytes()
    for _ in range(25):
        at, junk = rng.randrange(len(whole)), rng.randbytes(rng.randrange(1, 5))
        data = rng.choice([whole[:at], whole[:at] + junk + whole[at + len(junk) :]])
        with contextlib.suppress(OffkilterError):
            read = open_table(io.BytesIO(data))
            assert read.as_written.shape == read.frame.shape


def test_random_text_gives_a_table_or_our_error():
    rng = random.Random(0)
    pieces = [
        *',,,;\t\n\n\n\r" #-%',
        "1",
        "2.5",
        "1,234",
        "007",
        "a",
        "é",
        "NA",
        "Total",
        "1/2/24",
        "9:30",
    ]
    for _ in range(80):
        data = "".join(rng.choices(pieces, k=rng.randrange(1, 25))).encode()
        with contextlib.suppress(OffkilterError):
            read = open_table(io.BytesIO(data))
            assert read.as_written.shape == read.frame.shape


@pytest.mark.parametrize(
    "late_row",
    [
        "1.5,2,3,x",
        "1.5,2.7,3,x",
        "1.5,007,3,x",
        f"1.5,{10**17},3,x",
        "broken,2,3,x",
        "NA,2,3,NA",
        "nan,2,, x ",
        '"1,234.5",2,3,x',
        "",
        "1.5",
        "a,b,c,d",
    ],
)
def test_the_short_way_through_large_files_changes_nothing(late_row, tmp_path):
    rows = "".join(f"{row / 8},{row},{row % 7},{'level' * 40}\r\n" for row in range(5200))
    data = f"\ufeffTitle\r\na,b,c,d\r\n{rows}{late_row}\r\n2.50,1,1,y\r\n".encode()
    path = tmp_path / "large [1].csv"
    path.write_bytes(data)
    quick, general = open_table(path), open_table(io.BytesIO(data))
    assert_frame_equal(quick.frame, general.frame, check_exact=True)
    assert_frame_equal(quick.as_written, general.as_written)
    assert quick.layout == general.layout


def test_a_large_clean_file_takes_the_short_way(tmp_path):
    path = tmp_path / "clean.csv"
    path.write_bytes(b"x,n,level\r\n" + b"1.50,120,a\r\n" * 100_000)
    cells = read_clean_csv(path, ReadOptions(), {})
    assert cells.frame.dtypes == [pl.Float64, pl.Int64, pl.String]


def test_cells_as_written_are_never_taken_from_a_changed_file(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("x,y\n" + "1.50,2.50\n" * 120_000)
    grown, replaced = open_table(path), open_table(path)
    with path.open("a") as file:
        file.write("3,4\n")
    assert grown.as_written.shape == (120_000, 2)
    path.write_text("x,y\n9,9\n")
    with pytest.raises(OffkilterError, match="changed"):
        _ = replaced.as_written
