"""A table split into its features and its labels, so that no method can see the answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from offkilter.arrays import Ints
from offkilter.errors import OffkilterError, warn
from offkilter.evaluation.labels import Labels, read_labels
from offkilter.tables.clock import find_clock
from offkilter.tables.frames import as_cells, as_polars, as_text
from offkilter.tables.inference import ColumnChoice
from offkilter.tables.schema import select


@dataclass(frozen=True)
class Labelled:
    """The rows that have a label."""

    features: pl.DataFrame
    labels: Labels
    set_aside: dict[str, str]  # by column, the reason
    order: Ints | None = None  # of the rows by time, if they are a log

    @classmethod
    def of(cls, table: Any, label: Any, abnormal: Any, kinds: dict[str, Any]) -> Labelled:
        """`kinds` holds the caller's `numeric`, `categorical`, `ignore` and `time`."""
        features = as_polars(table)
        if np.ndim(label) == 0:
            column = features.to_series(select([label], features.columns, "label")[0])
            set_aside = {column.name: "it is the label"}
        else:
            column = _label_column(label, features.height)
            set_aside = {each.name: "it is the label" for each in features if _same(each, column)}
        labels = read_labels(column, abnormal)
        # Running numbers and times show only in the whole table, and often give the label away.
        choice = ColumnChoice(kinds["numeric"], kinds["categorical"], kinds["ignore"])
        schema = choice.infer(cells := as_cells(table))
        clock = find_clock(kinds["time"], cells, schema)
        instants = None if clock is None else clock.stamps(cells).instants[labels.rows]
        order = None if instants is None else np.argsort(instants, kind="stable")
        for each in schema.columns:
            is_clock = clock is not None and each.name in clock.columns
            if each.kind in ("identifier", "time", "ignored") and not is_clock:
                set_aside.setdefault(each.name, each.note)
        # Emptied and not dropped, so that options which give columns by position still hold.
        emptied = [pl.repeat(None, pl.len(), dtype=pl.Float64).alias(name) for name in set_aside]
        features = features.with_columns(emptied)[labels.rows]
        _warn_of_giveaways(features, labels.is_abnormal)
        return cls(features, labels, set_aside, order)


def _label_column(label: Any, n_rows: int) -> pl.Series:
    values = label if hasattr(label, "to_frame") else np.asarray(label, object).reshape(-1, 1)
    column = as_polars(values).to_series().rename("label")
    if len(column) != n_rows:
        raise OffkilterError(
            f"There are {len(column):,} labels for {n_rows:,} rows. Give one for each row, or "
            "the name of the column that holds them."
        )
    return column


def _same(first: pl.Series, second: pl.Series) -> bool:
    def text(column: pl.Series) -> pl.Series:
        return as_text(column.cast(pl.Int8) if column.dtype == pl.Boolean else column)

    return text(first[:50]).equals(text(second[:50])) and text(first).equals(text(second))


def _warn_of_giveaways(features: pl.DataFrame, is_abnormal: np.ndarray) -> None:
    """Warn of a column, such as the kind of fault, that by itself gives the label exactly."""
    normal, abnormal = np.flatnonzero(~is_abnormal), np.flatnonzero(is_abnormal)
    for column in features:
        if as_text(column[normal[:50]]).n_unique() > 1:
            continue
        text = as_text(column)
        usual = text[normal].unique()
        if len(usual) == 1 and text[abnormal].ne_missing(usual[0]).all():
            warn(
                f"Column {column.name!r} has one value in every normal row, and in no abnormal "
                f"one. If it records the outcome, leave it out with ignore=[{column.name!r}] "
                "(--ignore)."
            )
