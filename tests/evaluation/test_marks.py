import numpy as np
import polars as pl
import pytest

from offkilter import OffkilterError
from offkilter.evaluation.marks import read_marks


def read(name, values, flagged=None, **words):
    """B for bad, F for fine, and a dot for a row that was not reviewed."""
    marks = read_marks(pl.Series(name, values), flagged and np.array(flagged), **words)
    return "".join(np.where(marks.bad, "B", np.where(marks.fine, "F", ".")))


@pytest.mark.parametrize("name", ["verdict", "OK?", "false alarm", "checked"])
@pytest.mark.parametrize(
    ("bad", "fine"),
    [("NG", "ok"), ("ｎｇ", " ＯＫ　"), ("Fault", "False-Alarm"), ("not ok", "no fault"),
     ("FAIL", "pass"), ("bad", "Good."), ("TP", "FP"), ("異常あり", "異常なし"), ("不良", "誤報"),
     ("불량", "이상 없음"), ("비정상", "정상"), ("异常", "误报"), ("不合格", "合格"),
     ("n.i.O.", "i.O.")],
)  # fmt: skip
def test_words_that_describe_the_row_hold_under_any_name(name, bad, fine):
    assert read(name, [bad, None, fine, " ", "?"]) == "B.F.."


@pytest.mark.parametrize(
    "answers",
    [["yes", "No"], [1, 0], [1.0, 0.0], ["１", "０"], [True, False], ["WAHR", "FALSCH"],
     ["はい", "いいえ"], ["예", "아니오"], ["是", "否"]],
)  # fmt: skip
@pytest.mark.parametrize(
    ("name", "expected"),
    [("label", "BF"), ("判定", "BF"), ("Real fault?", "BF"), ("is_anomaly", "BF"),
     ("是否异常", "BF"), ("불량 여부", "BF"), ("OK?", "FB"), ("isFalseAlarm", "FB"), ("誤報", "FB"),
     ("no fault", "FB"), ("合格", "FB"), ("不合格", "BF"), ("異常有無", "BF")],
)  # fmt: skip
def test_yes_and_no_answer_the_name_of_their_column(answers, name, expected):
    assert read(name, answers) == expected


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("判定", ["○", "×"], "FB"),
        ("良否", ["〇", "✕"], "FB"),
        ("review", ["✔️", "❌"], "FB"),
        ("review", ["x", None], "B."),
        ("불량", ["O", "X"], "BF"),
        ("誤報", ["○", None], "F."),
    ],
)
def test_a_circle_is_a_good_part_unless_the_name_asks_otherwise(name, values, expected):
    assert read(name, values) == expected


def test_a_result_that_is_called_correct_is_read_by_its_flag():
    answers = ["yes", "no", "yes", "no"]
    assert read("Alarm correct?", answers, [True, True, False, False]) == "BFFB"
    with pytest.raises(OffkilterError, match="'flagged' is gone"):
        read("correct", answers)


@pytest.mark.parametrize(
    ("name", "values"),
    [("checked", ["yes"]), ("OK/NG", [1, 0]), ("alarm ok", ["y", "n"]), ("false alarm", ["x"]),
     ("review", ["✓"]), ("not defective", ["○", "×"]), ("良否", [1, 0])],
)  # fmt: skip
def test_answers_that_could_go_either_way_are_refused(name, values):
    with pytest.raises(OffkilterError, match=r"could mean a fault or a normal row.*--bad"):
        read(name, values)


def test_ones_on_most_unflagged_rows_are_doubted_until_they_are_named():
    values, flagged = [1] * 20 + [0], [False] * 20 + [True]
    with pytest.raises(OffkilterError, match=r"If '1'.*may mean the opposite"):
        read("status", values, flagged)
    assert read("status", values, flagged, fine=["1"]) == "F" * 20 + "B"


@pytest.mark.parametrize(
    ("values", "words", "expected"),
    [
        (["leak", "Jam", "ok", "later"], {"bad": ["leak,jam"], "skip": ["later"]}, "BBF."),
        (["a, b", "ok"], {"bad": ["a, b"]}, "BF"),
        (["no", "yes", "TRUE"], {"bad": ["no"]}, "BFF"),
        ([-1, 1], {"bad": ["-1"], "fine": ["1"]}, "BF"),
        (["ok", "ng"], {"bad": ["ok"], "fine": ["ng"]}, "BF"),
    ],
)
def test_words_can_be_named(values, words, expected):
    assert read("label", values, **words) == expected


@pytest.mark.parametrize(
    ("values", "words", "message"),
    [
        (
            ["ok", "leek", "hm"],
            {},
            r"'label', 'hm' \(data row 3\) and 'leek' \(data row 2\) cannot",
        ),
        ([-1, 1], {"bad": ["-1"]}, "'1' .* could mean"),
        (["ok", "ng"], {"bad": ["ok"]}, "'ng' .* cannot be understood"),
        (["ok"], {"bad": ["a"], "fine": ["A"]}, "named in two"),
        (["ng", None], {"fine": [""]}, "blank cell"),
        ([None, "?"], {}, "No row is marked"),
    ],
)
def test_what_cannot_be_understood_is_refused_by_name(values, words, message):
    with pytest.raises(OffkilterError, match=message):
        read("label", values, **words)
