import gzip
import io
import os
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from offkilter.errors import OffkilterError
from offkilter.tables.formats import records, sources
from offkilter.tables.reading import open_batches, open_table


def rows_of(batches):
    return [row for batch in batches for row in batch.frame.rows()]


def test_later_blocks_are_read_like_the_first(monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 64)
    text = (
        "id;x;level\n007;0,5;y\n008;0,25;n\n" + "123;1,234;?\n" * 20 + "124;;\n" * 20 + "125;2;温度"
    )
    data = text.encode()
    batches, whole = list(open_batches(io.BytesIO(data))), open_table(io.BytesIO(data))
    assert len(batches) > 4
    assert rows_of(batches) == whole.frame.rows()
    assert_frame_equal(pl.concat(batch.as_written for batch in batches), whole.as_written)


def test_what_only_looked_like_a_footer_at_the_end_of_a_block_is_not_lost(monkeypatch):
    start = b"id,x\nAnn,1\nBo,2\nTotal,7\n"
    monkeypatch.setattr(sources, "BLOCK_BYTES", len(start))
    assert len(rows_of(open_batches(io.BytesIO(start + b"Cy,4\n")))) == 4


def test_input_is_read_only_as_far_as_needed(monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 1 << 16)
    file = io.BytesIO(b"x,y\n" + b"1.5,2\n" * 500_000)
    next(open_batches(file))
    assert file.tell() < 1 << 18


def test_folders_and_patterns(tmp_path):
    (tmp_path / "part10.csv.gz").write_bytes(gzip.compress(b"x;y\n1,234;3\n"))
    (tmp_path / "part2.csv").write_text("x;y\n")
    (tmp_path / "part1.csv").write_text("x;y\n0,5;1\n")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "~$lock.xlsx").touch()
    for source in (tmp_path, tmp_path / "part*"):
        assert rows_of(open_batches(source)) == [(0.5, 1), (1.234, 3)]
    with pytest.raises(OffkilterError, match="no table files"):
        next(open_batches(tmp_path / "*.parquet"))


@pytest.mark.parametrize("write", [pl.DataFrame.write_parquet, pl.DataFrame.write_ndjson])
def test_parquet_and_json_lines(write, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 300)
    monkeypatch.setattr(records, "_CELLS_PER_SLICE", 30)
    monkeypatch.setattr(records, "_CELLS_LOADED", 1)
    frame = pl.DataFrame({"x": range(100), "level": ["a", "b"] * 50})
    write(frame, tmp_path / "table")
    assert rows_of(open_batches(tmp_path / "table", rows_per_batch=10)) == frame.rows()


@pytest.mark.parametrize(
    "parts",
    [
        ["Line 3\n", "x,note\r", "\n1.5,a\n2.5,", '"b\n', 'c"\n'],
        ["", "", '{"x": 1.5, "note": "a"}\n{"x"', ": 2.5,", ' "note": "b\\nc"}\n'],
    ],
)
def test_a_pipe_gives_rows_as_they_arrive(parts):
    read_end, write_end = os.pipe()
    with (
        ThreadPoolExecutor(1) as pool,
        os.fdopen(read_end, "rb") as pipe,
        os.fdopen(write_end, "wb", 0) as feed,
    ):
        batches = open_batches(pipe)
        for arriving, row in ((parts[:3], (1.5, "a")), (parts[3:], (2.5, "b\nc"))):
            waiting = pool.submit(next, batches)
            for part in arriving:
                feed.write(part.encode())
            assert waiting.result(timeout=60).frame.rows() == [row]
