import datetime as dt
import gzip
import io
import json
import subprocess
import sys
from dataclasses import asdict

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from shared_data import shared

from offkilter.errors import OffkilterError, OffkilterWarning
from offkilter.tables.reading import ReadOptions, open_table, read_table

pytestmark = pytest.mark.filterwarnings("error::offkilter.errors.OffkilterWarning")


def table(text, like=None, **options):
    data = text.encode() if isinstance(text, str) else text
    return open_table(io.BytesIO(data), ReadOptions(**options), like)


def columns(text, like=None, **options):
    return table(text, like, **options).frame.to_dict(as_series=False)


def column(cells, like=None, **options):
    text = "x,n\n" + "".join(f'"{cell}",1\n' for cell in cells)
    return columns(text, like, **options)["x"]


def facts(text):
    return json.loads(json.dumps(table(text).layout.facts()))


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,2\n3,4",
        "x,y\r1.5,2\r3,4\r",
        "x|y\n1.5|2\n3|4\n",
        "x y\n1.5   2\n 3.0  4\n",
        "sep=;\nx;y\n1,5;2\n3;4\n",
        'x, y\n1.5, "2"\n3, "4"\n',
        "x,y\n1.5,2,\n3,4,\n",
        ",,\n,x,y\n,1.5,2\n,,\n  \n,3,4\n",
        "Line 3, May\n\nx,y\n1.5,2\n3,4\n",
        "Operator,Kim\nDate,2024-01-01\n\nx,y\n1.5,2\n3,4\n",
        "Operator:,Kim\nx,y\n1.5,2\n3,4\n",
        "# one, two, three, four, five\nx,y\n1.5,2\n3,4\n",
        "# x,y\n1.5,2\n3,4\n",
        "x,y\nmm,[kg]\n1.5,2\n3,4\n",
        "x,y\n,-\n1.5,2\n3,4\n",
        "x,y\n---,---\n1.5,2\n3,4\n",
        "Size,Size\nx,y\n1.5,2\n3,4\n",
        "x,y\n1.5,2\nx,y\n3,4\n",
        '{"x": 1.5, "y": 2}\n\n{"y": 4, "x": 3}',
    ],
)
def test_layouts(text):
    assert columns(text) == {"x": [1.5, 3], "y": [2, 4]}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a,a,A, a ,a_2\n1,2,3,4,5\n", ["a", "a_3", "A", "a_4", "a_2"]),
        (",a,b\n0,1.5,2\n1,2.5,3\n", ["column_1", "a", "b"]),
        ('"Mass\n(g)",b\n1,2\n', ["Mass (g)", "b"]),
        ("*,^a$\nx,y\n", ["*_", "^a$_"]),
        ("0,1,2\n1.5,2,3\n", ["0", "1", "2"]),
        ("id,400,410,420\na,0.1,0.5,0.2\nb,0.3,0.1,0.2\n", ["id", "400", "410", "420"]),
        ("1.5,2.5\n3.5,1.0\n", ["column_1", "column_2"]),
        ("id,L,,W,\n,lo,hi,lo,hi\na,1,2,3,4\nb,1,2,3,4\n", ["id", "L lo", "L hi", "W lo", "W hi"]),
        (",L,,W,\nid,lo,hi,lo,hi\na,1,2,3,4\nb,1,2,3,4\n", ["id", "L lo", "L hi", "W lo", "W hi"]),
        ("a,a,b\nu,v,w\nx,y,z\n", ["a", "a_2", "b"]),
        ("Survey\na,b\nu,v\nw,z\n", ["a", "b"]),
    ],
)
def test_names(text, names):
    assert list(columns(text)) == names


@pytest.mark.parametrize(
    "rows",
    [
        ["r1,ERR,ERR", "r2,1,2", "r3,3,4"],
        ["r1,ERR,FAIL", "r2,1,2", "r3,3,4"],
        ["M,h,h", "F,1,2", "M,3,4"],
        ["r1,NA,NA", "r2,1,2"],
        ["r1,,", "r2,1,2", "r3,,"],
        ["r1,1,", "r2,ERR,FAIL", "r3,3,4", "r4,5,6"],
        ["r1,1,2", "r2,3,4", "", "r3,,"],
        ["r1,1,2", "r2,3,4", "r3"],
        ["Ann,1,2", "Bob,3,4", "Max,5,6"],
        ["total,1,2", "part,3,4", "total,5,6"],
        ['2" pipe,1,2', "rod,3,4", '3" pipe,5,6'],
    ],
)
def test_odd_rows_are_data(rows):
    expected = [row.split(",")[0] for row in rows if row]
    assert columns("\n".join(["id,a,b", *rows]))["id"] == expected


def test_what_is_skipped_is_listed_and_can_be_kept():
    text = "Report\nid,a,b\nr1,1,2\nr2,2,3\nMean,1.5,2.5\n合計,3,5\n\nSource: the lab\n"
    with pytest.warns(OffkilterWarning, match=r"3 footer row.*footer_rows=0 \(--footer-rows 0\)"):
        read = table(text)
    assert read.frame["id"].to_list() == ["r1", "r2"]
    assert [row[:2] for row in read.layout.skipped_rows] == [
        (1, "title"),
        (5, "footer"),
        (6, "footer"),
        (8, "footer"),
    ]
    assert ("Skipped row 8", "footer: 'Source: the lab'") in read.layout.describe()
    assert table(text, footer_rows=0).frame.height == 5
    assert table(text, footer_rows=1).frame.height == 4


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12,34,567", "1 234", "1'234"], [1234.5, 1234567, 1234, 1234]),
        (["1.234,5", "0,5", "2.000"], [1234.5, 0.5, 2000]),
        (["1,234", "15"], [1234, 15]),
        (["１２．５", "−3", "(4)", "5-", "▲6", "+7", "1e2"], [12.5, -3, -4, -5, -6, 7, 100]),
        (["12.3%", "45 %"], [0.123, 0.45]),
        (["$1.50", "-$1,200"], [1.5, -1200]),
        (["5 kg", "6.5 kg"], [5, 6.5]),
        (["1", "NA", "None", "-", "?", "#N/A", " ", "nan"], [1, *[None] * 7]),
        (["1,234.50", "broken", "2", "n/a"], ["1234.50", "broken", "2", None]),
        (["1.234", "2.345", "3.456", "2,5"], ["1.234", "2.345", "3.456", "2,5"]),
        (["5 kg", "6 g", "7 kg"], ["5 kg", "6 g", "7 kg"]),
        (["007", "12"], ["007", "12"]),
        (["007.5", "012.0"], [7.5, 12]),
        (["12345678901234567", "1"], ["12345678901234567", "1"]),
        (["1" * 25, "1"], ["1" * 25, "1"]),
        (["192.168.100.200"], ["192.168.100.200"]),
        (["1.2.3", "1.2.10"], ["1.2.3", "1.2.10"]),
        (["1st", "2nd"], ["1st", "2nd"]),
        (["y", "?", "-", "None", "NA", "null"], ["y", "?", "-", "None", None, None]),
        (["EU", "NA"], ["EU", "NA"]),
        ([" e\u0301 ", "é\0", "TRUE"], ["é", "é", "true"]),
    ],
)
def test_cells(cells, expected):
    assert column(cells) == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2024/1/5", "2024年1月6日", "NA"], ["2024-01-05", "2024-01-06", "None"]),
        (["Jan 5, 2024", "6-Feb-24", "7 March 2024"], ["2024-01-05", "2024-02-06", "2024-03-07"]),
        (["01/02/2024", "13/02/2024"], ["2024-02-01", "2024-02-13"]),
        (["01.02.2024"], ["2024-02-01"]),
        (["24/01/30", "24/01/31"], ["2024-01-30", "2024-01-31"]),
        (["1/13/2024 12:00:01 AM"], ["2024-01-13 00:00:01"]),
        (["2024. 1. 2. 오후 3:04:05"], ["2024-01-02 15:04:05"]),
        (["2024-01-02 24:00"], ["2024-01-03 00:00:00"]),
        (["2024-01-02T03:04:05-03:30"], ["2024-01-02 06:34:05+00:00"]),
        (["18.00.00", "9:05"], ["18:00:00", "09:05:00"]),
    ],
)
def test_dates(cells, expected):
    read = column(cells)
    assert isinstance(read[0], dt.date | dt.time)
    assert list(map(str, read)) == expected


def test_stray_cells_among_dates_are_kept():
    cells = ["2024/1/5", "2024/2/30", "2024/1/7", "soon"]
    assert column(cells) == ["2024-01-05", "2024/2/30", "2024-01-07", "soon"]


def test_day_numbers_are_dates_only_by_name_or_precedent():
    day = dt.date(2024, 1, 2)
    assert columns("date,mass\n45293,45293\n") == {"date": [day], "mass": [45293]}
    assert column(["45293"], facts("x,n\n2024-01-01,1\n")) == [day]


@pytest.mark.parametrize(
    ("text", "message", "options", "earlier", "expected"),
    [
        ("x;n\n1,234;1\n", "--decimal", {"decimal": ","}, "x;n\n1,5;1\n", 1.234),
        ("x;n\n1.234;1\n", "--decimal", {"decimal": ","}, "x;n\n1,5;1\n", 1234),
        ("x\tn\n1,234\t1\n", "--decimal", {"decimal": "."}, "x\tn\n1.5\t1\n", 1234),
        (
            "x,n\n01/02/2024,1\n",
            r"date_order='mdy' \(--date-order mdy\)",
            {"date_order": "mdy"},
            "x,n\n01/31/2024,1\n",
            dt.date(2024, 1, 2),
        ),
    ],
)
def test_a_toss_up_needs_an_option_or_an_earlier_file(text, message, options, earlier, expected):
    with pytest.raises(OffkilterError, match=f"column 'x'.*{message}"):
        table(text)
    assert columns(text, **options)["x"] == [expected]
    assert columns(text, facts(earlier))["x"] == [expected]


def test_a_later_file_keeps_the_earlier_kinds():
    like = facts("Lot,level,size,region,mass\n007,A,1.5,EU,5 kg\n012,B,2.5,JP,6 kg\n")
    assert columns("lot,level,size,region,mass\n123,1.50,-,NA,7 g\n", like) == {
        "lot": ["123"],
        "level": ["1.50"],
        "size": [None],
        "region": ["NA"],
        "mass": ["7 g"],
    }


def test_the_earlier_decimal_mark_is_not_forced_on_another_dialect():
    assert columns("x,n\n1.234,1\n", facts("x;n\n1,5;1\n"))["x"] == [1.234]


def test_one_column_settles_the_decimal_mark_of_another():
    assert columns("x;y\n1.234;2.5\n", facts("x;y\n1,5;2,5\n")) == {"x": [1.234], "y": [2.5]}
    assert columns("x;y\n1.234;2,5\n") == {"x": [1234], "y": [2.5]}


def test_as_written():
    read = table("Title\nid,a,b\n007,1.50,-200\n\n008,NA, 3\n", missing=-200)
    assert read.frame.rows() == [("007", 1.5, None), ("008", None, 3)]
    assert read.as_written.rows() == [("007", "1.50", "-200"), ("008", "NA", " 3")]


def test_options():
    text = "a;b;c\nd;e;f\n-200,0;x;1\n1,5;void;2\n"
    options = ReadOptions(header_row=2, missing=[-200, "void"], columns=["D", "e", "f"], ignore="F")
    assert ReadOptions(**json.loads(json.dumps(asdict(options)))) == options
    assert columns(text, **asdict(options)) == {"d": [None, 1.5], "e": ["x", None]}
    assert columns("a,b\nc,d\n", header_row=0) == {"column_1": ["a", "c"], "column_2": ["b", "d"]}
    assert columns("a;b\n1;2\n", separator="tab") == {"a;b": ["1;2"]}
    assert columns("имя,x\nя,1\n".encode("cp1251"), encoding="cp1251") == {"имя": ["я"], "x": [1]}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "empty"),
        ("\ufeff", {}, "empty"),
        ("a,b\n", {}, "no rows"),
        ("a,b\n1,2\nx,y,1\n", {}, "row 3 has 3 cells"),
        ('a,b\n1,2\n"x,1\ny,2\n', {}, "row 3 opens a quote"),
        ('[{"a": 1}]', {}, "format"),
        ('{"a": 1}\n{"a": ', {}, "row 2 is not a valid JSON object"),
        (bytes(range(256)) * 9, {}, "not a table"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0)[:-9], {}, "cut off"),
        ("a,b\n1,é\n".encode("cp1252"), {"encoding": "utf8"}, "not valid utf-8"),
        ("a,b\n1,2\n", {"header_row": 9}, r"header_row=9 \(--header-row 9\)"),
        ("mass,b\n1,2\n", {"columns": "mas"}, "no column 'mas'.*'mass'"),
        ("a,b\n1,2\n", {"ignore": ["a", "b"]}, "no column is left"),
        ("a,b\n1,2\n", {"encoding": "hex"}, "--encoding hex"),
        ("a,b\n1,2\n", {"separator": "::"}, "one character"),
    ],
)
def test_refusals(text, options, message):
    with pytest.raises(OffkilterError, match=message):
        table(text, **options)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(OffkilterError, match=r"absent\.csv: cannot be read"):
        read_table(tmp_path / "absent.csv")


def test_json_lines():
    text = '{"a": NaN, "b": {"c": 2}}\n{"a": 1.5, "d": "2024-01-02"}\n'
    expected = {"a": [None, 1.5], "b.c": [2, None], "d": [None, dt.date(2024, 1, 2)]}
    assert columns(text) == expected
    wide = {f"key {number}": number for number in range(50)}
    assert list(columns(json.dumps(wide))) == list(wide)


def test_parquet_keeps_types_and_empty_rows(tmp_path):
    frame = pl.DataFrame(
        {"x": pl.Series([0.1, None, -9.9], dtype=pl.Float32), "ok": [True, None, False]}
    )
    path = tmp_path / "line [3].parquet"
    frame.write_parquet(path)
    assert_frame_equal(read_table(path), frame)
    assert read_table(path, missing=-9.9)["x"].null_count() == 2


def test_standard_input_needs_no_heavy_library():
    script = (
        "import sys, offkilter; print(offkilter.read_table('-').rows(),"
        "{'numba', 'sklearn'} & set(sys.modules))"
    )
    data = gzip.compress(b"a;b\n1,5;2\n", mtime=0)
    done = subprocess.run([sys.executable, "-c", script], input=data, capture_output=True)
    assert done.stdout.strip() == b"[(1.5, 2)] set()"


def test_weather_file():
    read = open_table(shared("as-saved/jma_tokyo_daily.csv"))
    frame = read.frame
    assert (frame.shape, read.layout.encoding, read.layout.header_row) == ((365, 96), "cp932", 4)
    assert frame.columns[:4:3] == ["年月日", "日照時間(時間) 品質情報"]
    assert frame["年月日"][-1] == dt.date(2023, 10, 19)
    assert frame["日照時間(時間)"].null_count() == 2
    dtypes = dict(enumerate(frame.dtypes, 1))
    measured = (2, 6, 13, 16, 19, 22, 25, 28, 31, 34, 37, 41, 45, 50, 58, 65, 72, 77, 84)
    assert all(dtypes[place].is_numeric() for place in measured)
    assert all(dtypes[place] == pl.String for place in (55, 62, 88, 91, 94))
    assert all(dtypes[place] == pl.Datetime for place in (47, 52, 60, 68, 74, 80, 86))


def test_air_quality_file():
    path = shared("as-saved/air_quality_uci.csv")
    frame = read_table(path, missing=-200)
    with pytest.warns(OffkilterWarning, match="-200 recurs.*read as a blank"):
        assert_frame_equal(read_table(path), frame)
    assert frame.shape == (3000, 15)
    assert frame.row(0)[:3] == (dt.date(2004, 3, 10), dt.time(18), 2.6)
    assert all(dtype.is_numeric() for dtype in frame.dtypes[2:])
    assert (frame["NMHC(GT)"].null_count(), frame["T"].null_count()) == (2086, 79)


def test_penguin_file():
    frame = read_table(shared("as-saved/penguins_raw.csv"))
    assert frame.shape == (344, 17)
    assert frame["Date Egg"].dtype == pl.Date
    assert frame.null_count().row(0)[9:16] == (2, 2, 2, 2, 11, 14, 13)


@pytest.mark.parametrize("name", ["anomaly-free", "valve1_0", "valve2_0", "other_7"])
def test_pump_files(name):
    path = shared(f"skab/{name}.csv")
    assert_frame_equal(read_table(path), pl.read_csv(path, separator=";", try_parse_dates=True))


def test_question_marks_in_categories_are_levels():
    assert (read_table(shared("categorical/mushroom.csv"))["stalk-root"] == "?").sum() == 2480


_PARTS = "".join(f"P{row},10.{row},5.{row}\n" for row in range(8))


@pytest.mark.parametrize("last", ["Cpk,1.3,1.2", "Out of spec,0,1\nYield,1,0.9"])
def test_a_block_of_statistics_is_a_footer_whatever_it_ends_with(last):
    with pytest.warns(OffkilterWarning, match="footer"):
        read = columns(f"part,a,b\n{_PARTS}Mean,10,5\nStd Dev,0.1,0.1\n{last}\n")
    assert read == columns(f"part,a,b\n{_PARTS}")


def test_specification_rows_below_the_header_are_not_data():
    with pytest.warns(OffkilterWarning, match="3 specification rows from row 2"):
        read = table(f"part,a,b\nNominal,10,5\nUSL,11,6\nLSL,9,4\n{_PARTS}")
    assert read.frame.to_dict(as_series=False) == columns(f"part,a,b\n{_PARTS}")
    assert [row.role for row in read.layout.skipped_rows] == ["specification"] * 3
    assert len(columns("side,a\nUpper,1\nLower,2\nMiddle,2\nUpper,3\nLower,1\n")["a"]) == 5


def test_wavelengths_are_names_even_above_a_rising_spectrum():
    read = columns("sample,400,410,420\nS0,0.1,0.2,0.3\nS1,0.2,0.3,0.4\n")
    assert list(read) == ["sample", "400", "410", "420"]


def test_specification_rows_above_the_header_are_not_its_names():
    read = columns(f"Nominal,10,5\nUSL,11,6\nLSL,9,4\npart,a,b\n{_PARTS}")
    assert read == columns(f"part,a,b\n{_PARTS}")


@pytest.mark.parametrize(
    "labels",
    [
        ["Upper", "Lower", "Middle", "Side"],
        ["Upper", "Lower"] * 50,
        ["Min", "Nominal", "Max"] * 14,
        ["Ann", "Bo", "Ann", "Bo", "Max", "Max", "Max", "Max"],
        ["1", "2", "Mean", "SD", "P3", "P4"],
    ],
)
def test_levels_that_sound_like_statistics_are_data(labels):
    rows = "".join(f"{label},10.{row},5\n" for row, label in enumerate(labels))
    assert columns(f"where,a,b\n{rows}")["where"] == labels


@pytest.mark.parametrize("names", ["400.5,401.0,401.5", "4.75,2.36,1.18", "08:00,12:00,16:00"])
def test_values_can_be_names_above_a_column_of_identifiers(names):
    rows = "".join(f"S{row},10.{row},5.1,20.{row}\n" for row in range(6))
    assert list(columns(f"Sample,{names}\n{rows}")) == ["Sample", *names.split(",")]


def test_durations_follow_a_training_workbook():
    read = columns("wait,n\n1:00:42,1\n0:00:01.234,2\n,3\n", {"kinds": {"wait": "number"}})
    assert read["wait"] == [3642, 1.234, None]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("温度,判定", "cp932"),
        ("압력,판정", "cp949"),
        ("转速,结果", "gbk"),
        ("Café,x", "cp1252"),
        ("Temp °C,x", "cp1252"),
        ("温度,判定", "utf-16"),
        ("x,y", "utf-16-be"),
        ("é,x", "utf-8"),
    ],
)
@pytest.mark.parametrize("height", [1, 3000])
def test_a_word_or_two_among_numbers_show_the_encoding(name, encoding, height):
    assert list(columns((f"{name}\r\n" + "1.25,2\r\n" * height).encode(encoding))) == name.split(
        ","
    )
