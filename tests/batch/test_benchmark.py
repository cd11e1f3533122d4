import sys

import pytest

import offkilter as ok
from benchmarks import streaming


def test_the_generated_file_has_the_asked_shape(tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "_ROWS_AT_ONCE", 40)
    streaming.write_rows(tmp_path / "rows.csv", 100, 3)
    assert ok.read_table(tmp_path / "rows.csv").unique().shape == (100, 3)


@pytest.mark.skipif(sys.platform == "win32", reason="the benchmark is for Unix")
def test_a_command_that_fails_is_not_measured():
    assert streaming.measured("--help")[2] > 5
    with pytest.raises(SystemExit, match="No such command"):
        streaming.measured("nonsense")
