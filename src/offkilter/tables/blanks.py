"""The words that stand for a blank, in a file or in a caller's frame."""

# What programs write for a blank, in a column of any kind.
BLANK_TEXT = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N")
# These are blanks only among numbers and dates, since they may be levels of a text column.
_AMONG_VALUES = (
    r"#?n[/.]?a\.?|-nan|none|nil|missing|k\.a\.|\?+|\.+|[-−–—―ー－]+|/+|欠測|欠損|なし|없음|无|缺失"
)
BLANK_PATTERN = f"(?i)^({'|'.join(BLANK_TEXT).replace('\\', r'\\')}|{_AMONG_VALUES})$"
