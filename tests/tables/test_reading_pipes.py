"""No line ends a pipe, and no row waits longer than it must."""

import io

import polars as pl
import pytest

from offkilter.errors import OffkilterError
from offkilter.tables.reading import open_batches, open_table, read_table
from offkilter.tables.writing import TableWriter

pytestmark = pytest.mark.filterwarnings("ignore::offkilter.errors.OffkilterWarning")

HEADER, ROW = b"id,at,x,y\n", b"r7,2025-03-14 06:00:00,1.5,2\n"
RECORD = b'{"id": "r7", "x": 1.5, "y": 2}\n'
FACTS = open_table(io.BytesIO(HEADER + ROW)).layout.facts()


class Pipe:
    def __init__(self, *pieces):
        self.pieces = list(pieces)

    def read(self, size=-1):
        piece = self.pieces.pop(0) if self.pieces else b""
        if len(piece) > size:
            self.pieces.insert(0, piece[size:])
        return piece[:size]


def answers(*pieces):
    """Each row's x, or else why its line is bad."""
    tables = open_batches(Pipe(*pieces), like=FACTS)
    return [table.faults.get(at, x) for table in tables for at, x in enumerate(table.frame["x"])]


@pytest.mark.parametrize("is_trickle", [True, False])
@pytest.mark.parametrize("place", [0, 2, 4])
@pytest.mark.parametrize(
    ("start", "good", "bad", "why"),
    [
        (HEADER, ROW, ROW.strip() + ROW, "has 7 cells but the header has 4"),
        (HEADER, ROW, b'r8,"2025,1.5,2\n', "opens a quote that is not closed"),
        (HEADER, ROW, b'r8,"' + b"x" * 140_000 + b",1\n", "past the limit"),
        (RECORD, RECORD, b'{"id": "r8", "x": 1.\n', "is not a valid JSON object"),
        (RECORD, RECORD, b"[1, 2]\n", "is not a valid JSON object"),
        (RECORD, RECORD, b"null\n", "is not a valid JSON object"),
        (RECORD, RECORD, b"\xff\xfe\x00\x81\n", "is not a valid JSON object"),
    ],
    ids=["joined", "quote", "long", "cut", "list", "null", "noise"],
)
def test_a_bad_line_keeps_its_place(start, good, bad, why, place, is_trickle):
    lines = [start, *[good] * place, bad, *[good] * (4 - place)]
    found = answers(*lines if is_trickle else [b"".join(lines)])[start == good :]
    assert why in found.pop(place) and found == [1.5] * 4


@pytest.mark.parametrize(
    "noise", [b"\xff\xfe\x00\x80", b"\x00\x01\x02\xff\x81", b"\x81\x8d\xff", b"rebooting", b"r8,20"]
)
def test_noise_spoils_only_its_own_line(noise):
    assert answers(HEADER, ROW, noise + b"\n", ROW, ROW) == [1.5, None, 1.5, 1.5]


def test_an_open_quote_holds_back_one_row_at_most():
    pipe = Pipe(HEADER + ROW, b'r8,"2025\n', ROW, ROW, ROW)
    batches = open_batches(pipe, like=FACTS)
    assert [next(batches).frame.height for _ in range(2)] == [1, 2] and len(pipe.pieces) == 2


def test_a_quoted_cell_may_span_lines_that_arrive_apart():
    assert answers(HEADER + ROW, b'"two\n', b"more\n", b'lines",,2.5,2\n') == [1.5, 2.5]


def test_other_names_do_not_end_a_pipe():
    other = b"\nSelf test\nfan,pump,lamp,door\n" + b"1,2,3,4\n" * 6
    assert answers(HEADER + ROW * 6 + other, ROW)[-1] == 1.5


def test_json_lines_may_be_joined_in_the_middle_of_a_line():
    assert answers(RECORD[9:] + RECORD)[1:] == [1.5]


def test_a_file_is_refused_by_the_number_of_its_bad_line():
    with pytest.raises(OffkilterError, match="row 2 is not a valid JSON object: 'oops'"):
        read_table(io.BytesIO(RECORD + b"oops\n" + RECORD))


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "csv.gz", "xlsx", "parquet"])
def test_a_live_writer_keeps_the_parts_before_an_error(suffix, tmp_path):
    path = tmp_path / f"result.{suffix}"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError), TableWriter(path, live=True) as writer:
        assert path.read_text() == "old"
        writer.write(pl.DataFrame({"x": [1.5]}))
        assert suffix not in ("csv", "jsonl") or read_table(path).rows() == [(1.5,)]
        raise ZeroDivisionError
    assert read_table(path).rows() == [(1.5,)] and list(tmp_path.iterdir()) == [path]
