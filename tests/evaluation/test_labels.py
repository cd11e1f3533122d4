import polars as pl
import pytest

from offkilter import OffkilterError
from offkilter.evaluation.labels import read_labels


@pytest.mark.parametrize(
    ("normal", "abnormal"),
    [(0, 1), (0.0, 1.0), (False, True), ("FALSE", "TRUE"), ("OK", "NG"), ("no", "yes"),
     ("正常", "異常"), ("양품", "불량"), ("fine", "Anomaly"), ("normal", "smurf"), (0, -1)],
)  # fmt: skip
def test_known_spellings_hold_even_where_abnormal_rows_are_the_majority(normal, abnormal):
    labels = read_labels(pl.Series([abnormal, normal, abnormal]))
    assert labels.is_abnormal.tolist() == [True, False, True]


@pytest.mark.parametrize(("common", "rare"), [("e", "p"), (1, -1), (-1, 1), (2, 4)])
def test_otherwise_the_rarer_of_two_values_is_abnormal(common, rare):
    labels = read_labels(pl.Series([common, rare, common]))
    assert labels.is_abnormal.tolist() == [False, True, False]
    assert labels.abnormal_values == (str(rare),)


@pytest.mark.parametrize(
    ("values", "abnormal", "expected"),
    [
        ([0.0, 1.0, 1.0], "0", [True, False, False]),
        ([True, False, True], "false", [False, True, False]),
        (["a", "B ", "c"], ["b", "c"], [False, True, True]),
        (["a", "b", "c"], {"a"}, [True, False, False]),
        (["Normal", "dos", "probe"], None, [False, True, True]),
    ],
)
def test_abnormal_values_can_be_named(values, abnormal, expected):
    assert read_labels(pl.Series(values), abnormal).is_abnormal.tolist() == expected


@pytest.mark.parametrize("values", [["ok", None, " ", "ng"], [0.0, None, float("nan"), 1.0]])
def test_rows_without_a_label_are_left_out(values):
    labels = read_labels(pl.Series(values))
    assert labels.rows.tolist() == [0, 3]
    assert labels.is_abnormal.tolist() == [False, True]


@pytest.mark.parametrize(
    ("values", "abnormal", "message"),
    [
        (["a", "b"], None, "Say which"),
        (list(range(20)), None, "and 12 others. Say which"),
        ([0, 0], None, "both normal and abnormal"),
        ([None, None], None, "no values"),
        (["a", "b"], ["a", "b"], "both normal and abnormal"),
        (["a", "b"], "z", "'a' and 'b', but not 'z'"),
    ],
)
def test_labels_that_cannot_be_split_are_refused(values, abnormal, message):
    with pytest.raises(OffkilterError, match=message):
        read_labels(pl.Series("state", values), abnormal)
