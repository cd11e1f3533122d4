import datetime as dt

import openpyxl
import pytest

from offkilter.errors import OffkilterError, OffkilterWarning
from offkilter.tables.reading import open_table, read_table
from offkilter.tables.writing import write_table

pytestmark = pytest.mark.filterwarnings("error::offkilter.errors.OffkilterWarning")


@pytest.fixture
def save(tmp_path):
    def save(merge=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_cell_types_below_a_title(save):
    moment = dt.datetime(2024, 1, 2, 8, 30)
    rows = [
        ["検査記録"],
        [],
        [None, "id", "at", "clock", "x", "n", "ok"],
        [None, "007", moment, dt.time(8, 30), 0.1 + 0.2, 3, True],
        [None, "008", dt.datetime(2024, 1, 3), dt.time(9), " 1.5", "NA", False],
    ]
    read = open_table(save(data=rows))
    assert read.frame.rows() == [
        ("007", moment, dt.time(8, 30), pytest.approx(0.3), 3, True),
        ("008", dt.datetime(2024, 1, 3), dt.time(9), 1.5, None, False),
    ]
    assert (read.layout.header_row, read.layout.empty_columns) == (3, (1,))


def test_true_numbers_ignore_the_decimal_mark_of_text(save):
    path = save(data=[["x"], [1.234], ["2,5"], ["1.000"]])
    assert read_table(path, decimal=",")["x"].to_list() == [1.234, 2.5, 1000]
    assert open_table(save(data=[["x"], [1.234]])).as_written.rows() == [("1.234",)]


def test_an_error_cell_is_a_stray_and_not_a_blank(save):
    path = save(data=[["x", "y"], [1.5, 1], ["#DIV/0!", "#N/A"], [2, 3]])
    assert read_table(path).rows() == [("1.5", 1), ("#DIV/0!", None), ("2", 3)]


def test_formulas_without_values_are_reported(save):
    with pytest.warns(OffkilterWarning, match="formulas such as B2"):
        read_table(save(data=[["x", "y"], [1, "=A2*2"]]))


def test_a_merged_cell_belongs_to_each_row(save):
    path = save("A2:A3", data=[["lot", "x"], ["A", 1], [None, 2], ["B", 3]])
    assert read_table(path)["lot"].to_list() == ["A", "A", "B"]


def test_choice_of_sheet(save):
    rows = [["x", "y"], [1, 2], [3, 4]]
    path = save(cover=[["Read me"]], empty=[], May=rows, June=[*rows, [5, 6]])
    with pytest.warns(OffkilterWarning, match="sheet 'May' and not 'cover', 'June'"):
        assert read_table(path).height == 2
    assert read_table(path, sheet="june").height == 3
    assert read_table(path, sheet=4).height == 3
    with pytest.raises(OffkilterError, match=r"no sheet 'July'.*'May', 'June'"):
        read_table(path, sheet="July")
    with pytest.raises(OffkilterError, match="empty"):
        read_table(path, sheet="empty")


def test_durations_are_seconds_and_are_written_back_as_they_came(save, tmp_path):
    rows = [
        (dt.timedelta(minutes=5), dt.time(8, 30), True),
        (dt.timedelta(hours=30), dt.time(19), False),
        (dt.timedelta(seconds=0.25), dt.time(19, 0, 1, 500_000), False),
    ]
    read = open_table(save(data=[["wait", "clock", "ok"], *rows]))
    assert read.frame["wait"].to_list() == [300, 108_000, 0.25]
    write_table(read.as_written, tmp_path / "out.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[1:] == rows
