"""Giving each column its type and role, as the user chose or else as its values suggest."""

from dataclasses import dataclass, replace

import numpy as np

from offkilter.errors import OffkilterError
from offkilter.tables import kinds
from offkilter.tables.column import Column
from offkilter.tables.formats import added_columns
from offkilter.tables.frames import Cells
from offkilter.tables.schema import Schema, Selection, select
from offkilter.tables.values import as_numbers

_FLOAT, _ROWS_TO_TELL = np.dtype(float), 10


@dataclass(frozen=True)
class ColumnChoice:
    """What the user said about the columns."""

    numeric: Selection = None
    categorical: Selection = None
    ignore: Selection = None
    subgroup: str | int | None = None
    settled: Schema | None = None  # an earlier fit's columns, for training that continues

    def infer(self, cells: Cells) -> Schema:
        if self.settled is not None:
            return self.settled
        names = cells.labels
        given, plain = self._options(names), np.zeros(len(names), bool)
        if cells.names is None and isinstance(cells.data, np.ndarray):
            plain = kinds.plain_measurements(cells.data)
        elif floats := [at for at in range(len(names)) if cells.column(at).dtype is _FLOAT]:
            head = np.array([cells.column(at)[:_ROWS_TO_TELL] for at in floats]).T
            is_fine = (np.floor(head) < head).any(axis=0) & (len(head) == _ROWS_TO_TELL)
            plain[floats] = kinds.plain_measurements(head) & is_fine & np.isfinite(head).all(axis=0)

        earlier = added_columns.added(cells.names or ())

        def column(position: int, name: str) -> Column:
            match given.get(position):
                case "ignore":
                    return Column.set_aside(name, "unread", "you asked to ignore it")
                case "numeric":
                    return kinds.number_column(name, as_numbers(cells.column(position)))
                case "categorical":
                    return kinds.category_column(name, cells.column(position))
            if name in earlier:
                return Column.set_aside(name, "unread", added_columns.NOTE)
            if plain[position]:
                return Column(name, "number")
            return kinds.infer_column(name, cells.column(position), cells.names is not None)

        columns = tuple(column(*each) for each in enumerate(names))
        schema = Schema(columns, cells.names is not None, cells.numbered)
        if self.subgroup is None:
            return schema
        return _for_subgroups(schema, select(self.subgroup, names, "subgroup")[0])

    def _options(self, names: list[str]) -> dict[int, str]:
        given: dict[int, str] = {}
        for option in ("numeric", "categorical", "ignore"):
            for position in select(getattr(self, option), names, option):
                if given.setdefault(position, option) != option:
                    raise OffkilterError(
                        f"Column {names[position]!r} is in both {given[position]} and {option}. "
                        "Keep it in one."
                    )
        return given


def _for_subgroups(schema: Schema, subgroup: int) -> Schema:
    def column(at: int, column: Column) -> Column:
        if at == subgroup:
            return Column(column.name, "identifier", "group", "it names the subgroups")
        if column.levels:
            return Column.set_aside(column.name, "category", "a subgroup has no mean level")
        return column

    return replace(schema, columns=tuple(column(*each) for each in enumerate(schema.columns)))
