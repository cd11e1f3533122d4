"""Input past a limit is refused, in a process that could not hold what it would grow into."""

import gzip
import io
import subprocess
import sys
import zipfile

import pytest
import xlsxwriter

from offkilter.tables.formats import limits
from offkilter.tables.reading import read_table

READ_UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
import offkilter
for path in sys.argv[1:]:
    try:
        print(offkilter.read_table(path).shape)
    except offkilter.OffkilterError as error:
        print(error)
"""


def workbook(last_row=1, last_column=0):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "x")
        sheet.write(last_row, last_column, 1)
    return file


def swollen_workbook():
    file = workbook()
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(limits.HARMLESS_SIZE + 1))
    return file.getvalue()


def header(width):
    return ",".join(f"x{column}" for column in range(width)).encode() + b"\n"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
def test_refusals_under_a_memory_cap(tmp_path):
    long_cell = b"x" * (limits.MAX_CELL_LENGTH + 1)
    cases = [
        (header(limits.MAX_COLUMNS + 1) * 2, "20,001 columns"),
        (b"a,b\n" + long_cell + b",1\n", "column 'a' has a cell past the limit"),
        (b"a,b\n" + b"x,1\n" * 3000 + long_cell + b",1\n", "column 'a' has a cell past the limit"),
        (b"x" * (limits.MAX_ROW_BYTES + 1), "longer than the limit"),
        (header(1000) + b"1\n" * 300_000, "nearly all empty"),
        (header(1000) + b"1\n" * 1_000_000, "nearly all empty"),
        (gzip.compress(b"1,2\n" * (1 << 20)) * 1000, "unpacks to more than"),
        (swollen_workbook(), "unpacks to more than"),
        (workbook(1_048_575, 16_383).getvalue(), "row 1,048,576 and column 16,384"),
        (workbook().getvalue(), "(1, 1)"),
    ]
    paths = [tmp_path / str(number) for number in range(len(cases))]
    for path, (data, _) in zip(paths, cases, strict=True):
        path.write_bytes(data)
    command = [sys.executable, "-c", READ_UNDER_A_CAP, *paths]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    for line, (_, message) in zip(done.stdout.splitlines(), cases, strict=True):
        assert message in line


def test_the_longest_cell_is_read():
    cell = "あ" * limits.MAX_CELL_LENGTH
    assert read_table(io.BytesIO(f"a,b\n{cell},1\n".encode())).row(0) == (cell, 1)
