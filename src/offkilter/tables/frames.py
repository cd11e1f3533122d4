"""Callers' tables in, results out in the same kind of table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from offkilter.errors import OffkilterError
from offkilter.tables.formats.sparse import dense, is_sparse


@dataclass(frozen=True)
class Cells:
    """A caller's table: one numeric matrix where it is one, else each column by itself."""

    names: list[str] | None  # None for a plain array
    data: np.ndarray | Sequence[np.ndarray | pl.Series]
    n_rows: int
    numbered: bool = False  # a pandas frame whose labels are the default 0, 1, ...

    @property
    def n_columns(self) -> int:
        return self.data.shape[1] if isinstance(self.data, np.ndarray) else len(self.data)

    def column(self, position: int) -> np.ndarray | pl.Series:
        return self.data[:, position] if isinstance(self.data, np.ndarray) else self.data[position]

    @property
    def labels(self) -> list[str]:
        """The columns' names, which in a plain array are x0, x1 and so on."""
        return self.names or array_names(self.n_columns)

    def named(self, label: str) -> np.ndarray | pl.Series:
        return self.column(self.labels.index(label))

    def cell(self, row: int, position: int) -> Any:
        return self.column(position)[row]

    def copy(self, known: Mapping[int, np.ndarray]) -> Cells:
        """`known` are copies of some columns. Polars' columns cannot be changed in place."""

        def copied(at: int) -> np.ndarray | pl.Series:
            return own.copy() if isinstance(own := self.column(at), np.ndarray) else own

        return replace(
            self, data=[known[at] if at in known else copied(at) for at in range(self.n_columns)]
        )

    def take(self, rows: np.ndarray | slice) -> Cells:
        data = self.data[rows] if isinstance(self.data, np.ndarray) else _Taken(self.data, rows)
        count = len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows)
        return Cells(self.names, data, count, self.numbered)

    def gather(self, positions: list[int], rows: np.ndarray) -> list[pl.Series]:
        return [pl.Series(str(at), self.column(at)[rows]) for at in positions]


class _Taken(Sequence[Any]):
    """Some rows of each column, taken when it is first wanted. Often few are."""

    def __init__(self, columns: Sequence[Any], rows: np.ndarray | slice) -> None:
        def taken(at: int) -> Any:
            column = columns[at]
            if isinstance(rows, slice) and rows.step and isinstance(column, pl.Series):
                # polars steps through its query engine, which hangs after a fork.
                return column[np.arange(*rows.indices(len(column)))]
            return column[rows]

        self._length, self._column = len(columns), cache(taken)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, at: Any) -> Any:
        return self._column(at)


def as_cells(table: Any) -> Cells:
    """View an array, a pandas or polars frame or an Arrow table without copying its numbers."""
    if type(table) is np.ndarray:
        return _array_cells(table)
    if isinstance(table, str | PathLike):
        raise OffkilterError(f"Expected a table, not the text {table!r}. Use read_table(path).")
    if is_sparse(table):
        return _array_cells(dense(table))
    if nw.dependencies.is_dask_dataframe(table):
        raise OffkilterError(
            "Only fit, check and drift take a Dask DataFrame. Call .compute() first."
        )
    frame = _as_frame(table)
    if frame is None:
        return _array_cells(_as_array(table))
    if isinstance(frame, pl.DataFrame):
        return Cells(frame.columns, [*map(_unwrapped, frame.get_columns())], frame.height)
    if nw.dependencies.is_pandas_like_dataframe(frame):
        return _pandas_cells(frame)
    return as_cells(nw.from_native(frame, eager_only=True).to_polars())


def _unwrapped(column: pl.Series) -> np.ndarray | pl.Series:
    """NumPy is far quicker at small jobs, and shares the memory of plain floats."""
    is_plain = column.dtype == pl.Float64 and not column.has_nulls() and column.n_chunks() == 1
    return column.to_numpy() if is_plain else column


def as_polars(table: Any) -> pl.DataFrame:
    """Any supported table as a polars frame. An array's columns are named x0, x1, ..."""
    cells = as_cells(table)
    names = cells.labels
    return pl.DataFrame({name: cells.column(at) for at, name in enumerate(names)})


def array_names(n_columns: int) -> list[str]:
    return [f"x{position}" for position in range(n_columns)]


@dataclass(frozen=True)
class FrameStyle:
    """What it takes to answer in the caller's frame type: its library and its row index."""

    backend: Any = nw.Implementation.POLARS
    index: Any = None

    @classmethod
    def of(cls, table: Any) -> FrameStyle:
        frame = None if type(table) is np.ndarray or is_sparse(table) else _as_frame(table)
        if frame is None or isinstance(frame, pl.DataFrame):
            return cls()
        if nw.dependencies.is_pandas_like_dataframe(frame):
            return cls(nw.from_native(frame.iloc[:0, :0]).implementation, frame.index)
        return cls(nw.from_native(frame, eager_only=True).implementation)

    def unindexed(self) -> FrameStyle:
        """For answers whose rows are not the caller's."""
        return FrameStyle(self.backend)

    def frame(self, columns: Mapping[str, np.ndarray | pl.Series]) -> Any:
        if self.backend.is_polars():
            return pl.DataFrame(columns)
        arrays = {name: np.asarray(values) for name, values in columns.items()}
        if self.index is not None:
            return self.backend.to_native_namespace().DataFrame(arrays, index=self.index)
        return nw.from_dict(arrays, backend=self.backend).to_native()


def _as_frame(table: Any) -> Any:
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if isinstance(table, pl.Series) or nw.dependencies.is_pandas_like_series(table):
        return table.to_frame()
    if nw.dependencies.is_into_dataframe(table):
        return table
    is_records = isinstance(table, list) and bool(table) and isinstance(table[0], dict)
    if is_records or isinstance(table, dict) or hasattr(table, "__arrow_c_stream__"):
        return pl.DataFrame(table, strict=False, infer_schema_length=None)
    return None


def _as_array(table: Any) -> np.ndarray:
    if np.ma.isMaskedArray(table):
        return np.where(np.ma.getmaskarray(table), np.nan, table.data)
    try:
        array = np.asarray(table)
    except ValueError as error:
        raise OffkilterError("The rows differ in length. Give each the same columns.") from error
    # NumPy turns a list of mixed rows into text throughout, blanks included.
    return np.asarray(table, dtype=object) if array.dtype.kind in "US" else array


def _array_cells(array: np.ndarray) -> Cells:
    if array.dtype.names:
        return as_cells(pl.DataFrame(np.asarray(array)))
    if array.ndim != 2:
        raise OffkilterError(
            f"Expected a table of rows and columns, got an array of shape {array.shape}. Reshape "
            "your data: X.reshape(-1, 1) for one column, X.reshape(1, -1) for one row."
        )
    if array.dtype.kind in "fiub":
        return Cells(None, array, len(array))
    return Cells(None, [_series(column) for column in array.T], len(array))


def _pandas_cells(frame: Any) -> Cells:
    labels = frame.columns.tolist()
    names = None if labels == list(range(len(labels))) else [str(label) for label in labels]
    if names and len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise OffkilterError(f"Two columns are named {repeated!r}. Rename one of them.")
    dtypes = set(frame.dtypes.tolist())
    if len(dtypes) == 1 and _is_plain_number(dtypes.pop()):
        return Cells(names, frame.to_numpy(), len(frame), names is None)
    columns = [
        column.to_numpy() if _is_plain_number(column.dtype) else _pandas_series(column)
        for _, column in frame.items()
    ]
    return Cells(names, columns, len(frame), names is None)


def _is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu"


def _pandas_series(column: Any) -> pl.Series:
    """Converted by hand, because polars would need pyarrow, which pandas users may not have."""
    if column.dtype.name == "category":
        levels = as_text(_pandas_series(column.cat.categories.to_series()))
        with_blank = pl.Series([*levels.to_list(), None], dtype=pl.Categorical)
        return with_blank.gather(column.cat.codes.to_numpy().astype(np.int64) % len(with_blank))
    if column.dtype.name in ("str", "string") and column.dtype.storage == "pyarrow":
        return pl.Series(column.array.__arrow_array__())
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return _series(column.to_numpy())
    if column.dtype.kind in "iuf":
        return pl.Series(column.to_numpy(dtype=float, na_value=np.nan))
    return _series(column.to_numpy(dtype=object, na_value=None))


def _series(values: np.ndarray) -> pl.Series:
    if values.dtype.kind == "c":
        raise OffkilterError("Complex data not supported. Pass real and imaginary parts apart.")
    if values.dtype.kind in "mM":
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
    if values.dtype.kind != "O":
        return pl.Series(values)
    cells = values.tolist()
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str} or kinds == {bool}:
        return pl.Series(cells, dtype=pl.Boolean if bool in kinds else pl.String)
    if all(issubclass(kind, int | float | np.number) and kind is not bool for kind in kinds):
        return pl.Series(values.astype(float))
    return pl.Series([None if _is_blank(cell) else str(cell) for cell in cells], dtype=pl.String)


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float | np.floating) and np.isnan(cell))


def as_text(column: np.ndarray | pl.Series) -> pl.Series:
    """Cells as the text that names their level, with 3.0 spelt like 3."""
    series = pl.Series(column) if isinstance(column, np.ndarray) else column
    if series.dtype.is_float():
        values, places = np.unique(series.to_numpy(), return_inverse=True)
        texts = pl.Series(values + 0, nan_to_null=True).cast(pl.String).to_list()
        texts = [text and text.removesuffix(".0") for text in texts]
        return pl.Series(series.name, texts, pl.String).gather(places)
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series([None if cell is None else str(cell) for cell in series], dtype=pl.String)
    return series.cast(pl.String)
