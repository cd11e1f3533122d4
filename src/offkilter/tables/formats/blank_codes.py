"""Numbers such as -9999, which loggers write for no reading."""

import re
from collections import Counter
from collections.abc import Mapping

import polars as pl

from offkilter.errors import warn
from offkilter.tables.formats.options import option

_CODE = re.compile(r"-([6-9]?99+(\.9+|\.25)?|888+(\.8+)?|200|3276[78]|214748364[78])")
_SEARCHED_ROWS = 20_000
_SHARING_COLUMNS = 3


def find_blank_codes(frame: pl.DataFrame, name: str) -> dict[str, float]:
    """By column, a code that recurs far below all its values, or so in several columns."""
    suspects, far = {}, set()
    for cells in frame.head(_SEARCHED_ROWS):
        lowest = cells.min() if cells.dtype.is_numeric() else None
        if isinstance(lowest, int | float) and _CODE.fullmatch(f"{lowest:.10g}"):
            others = cells.filter(cells != lowest).to_numpy()
            if 0 < len(others) < cells.count() - 1 and others.min() > lowest / 4:
                suspects[cells.name] = lowest
                if others.min() - lowest > 2 * float(others.max() - others.min()):
                    far.add(lowest)
    shared = Counter(suspects.values())
    codes = {
        column: code
        for column, code in suspects.items()
        if code in far or shared[code] >= _SHARING_COLUMNS
    }
    for code in shared:
        columns = [repr(column) for column in suspects if suspects[column] == code]
        where = f"{code:.10g} recurs in column {columns[0]}"
        where += f" and {len(columns) - 1} more" * (len(columns) > 1)
        if code in codes.values():
            advice = f"so it is read as a blank. If it is a value, pass {option('missing', '')}"
        else:
            advice = f"but is kept. If it means missing, pass {option('missing', code)}"
        warn(f"{name}: {where}, far below the other values, {advice}.")
    return codes


def without_codes(frame: pl.DataFrame, codes: Mapping[str, float]) -> pl.DataFrame:
    def blanked(cells: pl.Series) -> pl.Series:
        is_code = cells.cast(pl.Float64, strict=False).eq_missing(codes[cells.name])
        return cells.set(is_code, None) if is_code.any() else cells

    return frame.with_columns(blanked(frame[name]) for name in codes) if codes else frame
