"""Made-up exports in the layouts that loggers, testers, laboratories and banks use."""

import io
import random

import polars as pl
import pytest

from offkilter.errors import OffkilterError, OffkilterWarning
from offkilter.tables.formats import sources
from offkilter.tables.reading import ReadOptions, open_batches, open_table

pytestmark = pytest.mark.filterwarnings("ignore::offkilter.errors.OffkilterWarning")

_RNG = random.Random(0)
A = [round(_RNG.gauss(10, 0.3), 2) for _ in range(24)]
B = [round(_RNG.gauss(55, 2), 2) for _ in range(24)]
WORDS = [
    first + last
    for first in ("Al", "Be", "Ca", "Do")
    for last in ["n", "ra", "mi", "lo", "t", "sk"]
]


def rows(form="P{n},{a},{b}", part=slice(None), comma=False):
    lines = [form.format(n=n, a=A[n], b=B[n], word=WORDS[n]) + "\n" for n in range(24)[part]]
    return "".join(lines).replace(".", "," if comma else ".")


def sums(label, part=slice(None), of=sum):
    return f"{label},{of(A[part]):.2f},{of(B[part]):.2f}\n"


def mean(values):
    return sum(values) / len(values)


def read(text, like=None, **options):
    return open_table(io.BytesIO(text.encode()), ReadOptions(**options), like)


FIRST, SECOND = slice(12), slice(12, None)
PARTS = "id,a,b\n" + rows()
TIMED = "2025-03-14 06:{n:02}:00,{a},{b}"
NAMED = "{word},{a},{b}"
SETTINGS = "".join(f"{word} setting,{n}\n" for n, word in enumerate(WORDS))

EXPORTS = {
    "a form that is longer than the table": 3 * SETTINGS + PARTS,
    "a form of several hundred lines": 15 * SETTINGS + "\n" + PARTS,
    "a form right above two columns": "Operator,Kim\nPoints,24\nMode,Fast\na,b\n" + rows("{a},{b}"),
    "a form with commas above tabs": "Site: Oslo, hall 2\nBy: Kim, Lee\nOn: May 3, 2025\n"
    + "a\tb\n"
    + rows("{a}\t{b}"),
    "a form wider than the table": "Lot,A7,Shift,Early,Line,3\nBy,Kim,Room,4,Day,Mon\n" + PARTS,
    "sections in brackets": "[Header]\nModel,XR\nPoints,24\n\n[Data]\n" + PARTS + "[End]\n",
    "a table of channels first": "CH,Input,Range,Max,Min\n"
    + "".join(f"CH{n},DC,10V,5.0,-5.0\n" for n in range(4))
    + "Data\nNo.,Time,a,b\nNo.,Time,V,V\n"
    + rows("{n}," + TIMED),
    "a station line as wide as the names": '"T5","Hill","1042"\n"at","a","b"\n"TS","m/s","NTU"\n'
    + '"","Avg","Smp"\n'
    + rows(TIMED),
    "units that no list has": "at,a,b\n,NTU,Brix\n" + rows(TIMED),
    "units after an empty row": "at,a,b\n\nTime,mm,kg\n\n" + rows(TIMED),
    "limits between names and units": "id,a,b\nHi,12,70\nLo,8,40\nUnit,V,nA\n" + rows(),
    "limits in words that no list has": "id,a,b\nOben,12,70\nUnten,8,40\n" + rows(),
    "limits on one side": "id,a,b\nOben,12,\nUnten,,40\n" + rows(),
    "limits with no label": "id,a,b\n,12,70\n,8,40\n" + rows(),
    "limits labelled in a later column": "id,site,a,b\n,Hi,12,70\n,Lo,8,40\n"
    + rows("{n},1,{a},{b}"),
    "limits above names in words": "who,a,b\nUSL,12,70\nLSL,8,40\n" + rows(NAMED),
    "statistics below the names": "at,a,b\n"
    + sums("Max", of=max)
    + sums("Min", of=min)
    + sums("Average", of=mean)
    + rows(TIMED),
    "an empty row after each": PARTS.replace("\n", "\n\n"),
    "doubled carriage returns": ("Report\n" + PARTS + sums("Total")).replace("\n", "\r\r\n"),
    "a total in an unknown word": PARTS + sums("Yhteensä"),
    "a total with no label": PARTS + sums(""),
    "a total among names": "who,a,b\n" + rows(NAMED) + sums("Razem"),
    "a mean in an unknown word": PARTS + sums("Keskiarvo", of=mean) + sums("Suurin", of=max),
    "subtotals in unknown words": "id,a,b\n"
    + rows(part=FIRST)
    + sums("Nord", FIRST)
    + rows(part=SECOND)
    + sums("Syd", SECOND)
    + sums("Alla"),
    "subtotals beside their group": "group,id,a,b\n"
    + rows("North,P{n},{a},{b}", FIRST)
    + sums("North Total,", FIRST)
    + rows("South,P{n},{a},{b}", SECOND)
    + sums("South Total,", SECOND)
    + sums("Grand Total,"),
    "means of groups": "id,a,b\n"
    + rows(part=FIRST)
    + sums("Mean", FIRST, mean)
    + rows(part=SECOND)
    + sums("Mean", SECOND, mean),
    "headings of groups": f"id,a,b\nNorth\n{rows(part=FIRST)}South\n{rows(part=SECOND)}",
    "pages": f"Report,Page 1\nid,a,b\n,mm,g\n{rows(part=FIRST)}\nReport,Page 2\nid,a,b\n,mm,g\n"
    + rows(part=SECOND),
    "files joined with their forms": f"Model,XR\nBy,Kim\nDay,1\nat,a,b\n{rows(TIMED, FIRST)}"
    f"Model,XR\nBy,Lee\nDay,2\nat,a,b\n{rows(TIMED, SECOND)}",
    "comments among the rows": f"at,a,b\n{rows(TIMED, FIRST)}# restarted\n{rows(TIMED, SECOND)}",
    "a note with commas": PARTS + "\nMeasured at 20 C, 50% RH, by Kim, Lee, and Ito\n",
    "settings after a spacer": "id,a,b,c\nHigh,12V,70mA,9V\n\nBias,1.5mA,5.0V,100uA\n"
    + rows("{n},{a},{b},{a}"),
    "a count of rows": PARTS + "(24 rows affected)\n",
    "a form below": PARTS + "\nOperator,Kim\nPassed,24\nFinished,2025-03-14\n",
    "a wider summary below": PARTS + "\nColumn,N,Mean,SD,Cpk\na,24,10.0,0.3,1.2\nb,24,55,2,1.4\n",
    "a bank's statement": "Konto;DE12 3456\nZeitraum;März\n\nTag;Text;a;b\n"
    + rows("2025-03-1{n!s:.1};{word};{a};{b}", comma=True)
    + "\nEndsaldo;;;1.234,56\n",
    "aligned under a rule": "Run 7, bench 2\n\n  No       a       b\n----  ------  ------\n"
    + rows("{n:4}{a:8.2f}{b:8.2f}"),
    "aligned with words and stamps": "Started              Part name       a       b\n"
    + rows("2025-03-14 06:{n:02}:00  {word:<4} bolt {a:8.2f}{b:8.2f}"),
    "aligned with decimal commas": "       a       b\n" + rows("{a:8.2f}{b:8.2f}", comma=True),
    "aligned with units and a footer": "Bench 2\n       a       b\n    [mm]     [g]\n"
    + rows("{a:8.2f}{b:8.2f}")
    + "\nEnd of the run, 24 parts\n",
    "single spaces": "Bench two\nday time a b\n" + rows("2025-03-14 06:{n:02} {a} {b}"),
    "single spaces below comments": "# Bench 2, left\n# a b\n" + rows("{a} {b}"),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_the_table_is_found(export):
    frame = read(EXPORTS[export]).frame
    assert (frame["a"].to_list(), frame["b"].to_list()) == (A, B)


@pytest.mark.parametrize("export", EXPORTS)
def test_a_later_file_is_read_alike(export):
    first = read(EXPORTS[export])
    assert read(EXPORTS[export], first.layout.facts()).frame.equals(first.frame)


@pytest.mark.parametrize("export", [name for name in EXPORTS if "aligned" not in name])
def test_every_row_is_data_or_is_named(export):
    text = EXPORTS[export].replace("\r", "")
    table = read(text)
    n_filled = sum(bool(line.strip(",;")) for line in text.splitlines())
    others = [row for row, role, _ in table.layout.skipped_rows if role == "another table"]
    n_in_others = len(text.splitlines()) - others[-1] if others else 0
    assert table.frame.height + len(table.layout.skipped_rows) + 1 + n_in_others == n_filled


@pytest.mark.parametrize("form", ["P{n},{a},{b}", TIMED, NAMED, "{b},{a},{b}"])
@pytest.mark.parametrize(
    "line", ["sensor failed,,", "ERR,ERR,ERR", "Error: no reply", "x,10.1,54", ",10.1,54", "*,*,*"]
)
@pytest.mark.parametrize("place", [0, 12, 24])
def test_a_line_that_could_be_a_failed_reading_is_data(form, line, place):
    text = f"id,a,b\n{rows(form, slice(place))}{line}\n{rows(form, slice(place, None))}"
    frame = read(text).frame
    assert (frame.columns, frame.height) == (["id", "a", "b"], 25)


def test_first_parts_with_other_names_are_no_limits():
    assert read(f"id,a,b\nGolden,10.1,55\nRetest,9.9,54\n{rows()}").frame.height == 26


def test_units_are_kept_and_wrapped_names_are_joined():
    logger = read(f"at,a,b\nTS,Deg C,[kg]\n,Avg,Max\n{rows(TIMED)}")
    assert logger.layout.units == {"a": "Deg C", "b": "kg"}
    wrapped = read(f"Jar,Whole,Mean size\n,grains,(microns)\n{rows()}")
    assert wrapped.frame.columns == ["Jar", "Whole grains", "Mean size (microns)"]


def test_headings_in_a_column_of_their_own_belong_to_their_rows(monkeypatch):
    form = ",{a},{b}"
    text = f"pass,a,b\nFirst,,\n{rows(form, FIRST) * 20}Second,,\n{rows(form, SECOND) * 20}"
    expected = ["First"] * 240 + ["Second"] * 240
    assert read(text).as_written["pass"].to_list() == expected
    monkeypatch.setattr(sources, "BLOCK_BYTES", 500)
    parts = [batch.frame for batch in open_batches(io.BytesIO(text.encode()))]
    assert pl.concat(parts)["pass"].to_list() == expected


def test_an_aligned_blank_stays_in_its_column():
    text = (
        "       a       b       c\n" + rows("{a:8.2f}{b:8.2f}{n:8}") + "   10.00              24\n"
    )
    assert read(text).frame.row(-1) == (10, None, 24)


@pytest.mark.parametrize("names", ["id,a,b", "id,c,d", "id,a2,b2"])
def test_stacked_tables_are_named_and_one_can_be_picked(names):
    text = f"Height\nid,a,b\n{rows(part=FIRST)}\nWidth\n{names}\n{rows(part=SECOND)}"
    with pytest.raises(OffkilterError, match=r"row 2 \('Height'\), row 17 \('Width'\).*row=17"):
        read(text)
    with pytest.warns(OffkilterWarning, match="not the one at row 17"):
        assert read(text, header_row=2).frame["a"].to_list() == A[FIRST]
    assert read(text, header_row=17).frame[:, 1].to_list() == A[SECOND]


@pytest.mark.parametrize("is_path", [True, False])
def test_subtotals_in_a_long_table(is_path, tmp_path, monkeypatch):
    text = "id,a,b\n" + (rows() * 10 + sums("Subtotal", of=lambda x: 10 * sum(x))) * 400
    path = tmp_path / "long.csv"
    path.write_text(text)
    monkeypatch.setattr(sources, "BLOCK_BYTES", 100_000)
    tables = [open_table(path)] if is_path else list(open_batches(path))
    assert pl.concat(table.frame for table in tables)["a"].to_list() == A * 4000
    assert sum(table.as_written.height for table in tables) == 96_000


def test_a_code_for_a_blank_is_one_only_if_the_training_rows_had_it():
    with pytest.warns(OffkilterWarning, match="-7999 recurs in column 'b'.*read as a blank"):
        training = read(PARTS + "P24,10,-7999\nP25,10,-7999\n")
    assert training.frame["b"].to_list() == [*B, None, None]
    assert training.as_written["b"][-1] == "-7999"
    today = "id,a,b\nP1,-7999,-7999\n"
    assert read(today, training.layout.facts()).frame.row(0) == ("P1", -7999, None)
    assert read(PARTS + "P24,10,-7999\nP25,10,-7999\n", missing="").frame["b"][-1] == -7999


def test_a_recurring_refund_is_no_code():
    with pytest.warns(OffkilterWarning, match="is kept"):
        assert read("n,sum\n1,-99\n2,500\n3,-99\n4,20\n5,130\n").frame["sum"].null_count() == 0


@pytest.mark.parametrize(
    ("stamps", "days"),
    [
        (["04/03/2025 06:00", "04/03/2025 06:10"], [4, 4]),
        (["04/03/2025 6:00 AM", "04/03/2025 6:10 PM"], [3, 3]),
        (["04/03/2025 23:50", "04/04/2025 00:00"], [3, 4]),
        (["04/03/2025 23:50", "05/03/2025 00:00"], [4, 5]),
    ],
)
def test_the_order_of_day_and_month_is_not_asked_of_a_log(stamps, days):
    frame = read("at,x\n" + "".join(f"{stamp},1\n" for stamp in stamps)).frame
    assert frame["at"].dt.day().to_list() == days


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["0 days 00:04:50", "1 day, 2:00:00", "-1 days +23:59:00"], [290, 93_600, -60]),
        (["0\xa0days\xa000:04:50", "1\xa0day\xa000:00:00"], [290, 86_400]),
        (["04:50.2", "12:00.0"], [290.2, 720]),
        (["26:00:00", "1:00:00", "-0:00:30"], [93_600, 3600, -30]),
        ([f"00:00:{n}" for n in (42, 44, 41, 43, 40)], [42, 44, 41, 43, 40]),
    ],
)
def test_durations_are_seconds(cells, seconds):
    table = read("took,x\n" + "".join(f'"{cell}",1\n' for cell in cells))
    assert (table.frame["took"].to_list(), table.layout.units) == (seconds, {"took": "s"})


def test_a_log_that_starts_at_midnight_has_times_of_day():
    assert read("at,a,b\n" + rows("00:{n:02}:00,{a},{b}")).frame["at"].dtype == pl.Time
