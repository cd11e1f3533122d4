"""What a column's name, or the look of its text, suggests."""

import re


def _words(pattern: str, anywhere: str) -> re.Pattern[str]:
    return re.compile(rf"(^|[\W_])({pattern})|{anywhere}", re.IGNORECASE)


ID = _words(r"(id|uuid|serial|key|s/n)([\W_]*(no|number))?\W*$", "シリアル")
COUNTER = _words(
    r"(no|nr|num|number|index|row|seq|run|sample|lot|batch|order)\W*$",
    "^unnamed|#|番号|連番|ロット|编号|序号|批号|번호",
)
# The whole name: "batch size" is a measurement.
LOT = re.compile(
    r"(lot|batch|ロット|批次|批号|로트)[\W_]*(no|nr|num|number|id|code|番号|번호)?\W*$", re.I
)
TIME = _words(r"(time|timestamp|date|datetime|epoch|ts)($|[\W_])", "日時|日付|時刻|时间|日期")
# With nothing but a unit beside it. "Cycle time" is a measurement.
ONLY_TIME = re.compile(r"(t|time|timestamp|date|datetime|日時|日付|時刻)\s*([(\[_].{1,5})?$", re.I)

DIGIT = re.compile(r"\d")
NUMBER_START = re.compile(r"[-+.]*\d")
CODE_TEXT = re.compile(r"0\d|\d{16,}$")  # 007 is a name, not seven
TIME_TEXT = re.compile(
    r"(?i)^(\d{4}[-/.年]\d{1,2}[-/.月]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.]\d{4}|\d{1,2}/\d{1,2}/\d{2}"
    r"|\d{1,2}[- ](jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ]\d{2,4}"
    r"|(19|20)\d\d[-/](0\d|1[0-2])|(19|20)\d\d[- ]?(w\d\d?|q[1-4])"
    r"|\d{1,2}:\d{2})($|[\sT:日])"
)


def spaced(name: str) -> str:
    """With the words of camelCase set apart."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).strip()
