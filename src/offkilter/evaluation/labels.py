"""Reading a column of labels, however it is spelled."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offkilter.errors import OffkilterError
from offkilter.tables.formats.layout import name_key
from offkilter.wording import listed

NORMAL_WORDS = {
    *("normal", "ok", "good", "pass", "passed", "inlier", "healthy", "benign"),
    *("正常", "良", "良品", "合格", "정상", "양품", "합격"),
}
ABNORMAL_WORDS = {
    *("abnormal", "anomaly", "anomalous", "outlier", "ng", "nok", "bad", "fail", "failed"),
    *("fault", "faulty", "defect", "defective", "fraud", "attack"),
    *("異常", "异常", "不良", "不良品", "不合格", "이상", "비정상", "불량", "불합격"),
}


class Labels(NamedTuple):
    rows: np.ndarray  # the rows that have a label
    is_abnormal: np.ndarray  # for each of those
    abnormal_values: tuple[str, ...]


def read_labels(column: pl.Series, abnormal: Any = None) -> Labels:
    """Split labels in two. `abnormal` is a value or several; without it the spelling decides."""
    text = column.cast(pl.String)
    spellings = {value: plain(value) for value in text.drop_nulls().unique().sort()}
    spellings = {value: word for value, word in spellings.items() if word not in ("", "nan")}
    words = text.replace_strict(spellings, default=None, return_dtype=pl.String)
    counts: dict[str, int] = dict(words.drop_nulls().value_counts().iter_rows())
    shown = listed([*map(repr, spellings)], 9) if spellings else "no values"
    holds = f"The label {column.name!r} holds {shown}"

    if abnormal is None:
        chosen = _guess(counts)
        if chosen is None and len(counts) > 1:
            raise OffkilterError(
                f"{holds}. Say which of these mark abnormal rows, with abnormal= or --abnormal."
            )
    else:
        named = list(abnormal) if isinstance(abnormal, set) else np.ravel(abnormal).tolist()
        if absent := [repr(str(value)) for value in named if plain(value) not in counts]:
            raise OffkilterError(f"{holds}, but not {listed(absent, 9)}. Name one that it holds.")
        chosen = {plain(value) for value in named}
    if not chosen or len(chosen) == len(counts):
        raise OffkilterError(f"{holds}. Evaluation needs both normal and abnormal rows.")
    return Labels(
        np.flatnonzero(words.is_not_null().to_numpy()),
        words.drop_nulls().is_in(list(chosen)).to_numpy(),
        tuple(value for value, spelling in spellings.items() if spelling in chosen),
    )


def plain(value: Any) -> str:
    """One spelling for 1, 1.0, "1" and True, and for "NG" and " ng" in any width."""
    text = name_key(str(value))
    try:
        return f"{float(text) + 0.0:.17g}"
    except ValueError:
        return {"true": "1", "false": "0"}.get(text, text)


def _guess(counts: dict[str, int]) -> set[str] | None:
    values = set(counts)
    if normal := values & {"0", "no", *NORMAL_WORDS}:
        others = values - normal
        # Many numbers with a 0 among them are a measurement, and not kinds of fault.
        return others if normal != {"0"} or len(others) == 1 else None
    if len(values) != 2:
        return None
    if len(abnormal := values & {"yes", *ABNORMAL_WORDS}) == 1:
        return abnormal
    rarer, commoner = sorted(values, key=counts.__getitem__)
    return {rarer} if counts[rarer] < counts[commoner] else None
