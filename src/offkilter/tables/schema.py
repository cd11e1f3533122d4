"""The columns that a model was fitted on, and the encoding of later tables to match them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cache, cached_property
from typing import Any

import numpy as np

from offkilter.arrays import Ints, Mask
from offkilter.errors import OffkilterError
from offkilter.stored import Stored
from offkilter.tables import angles, kinds
from offkilter.tables.column import Column, Role
from offkilter.tables.formats.layout import name_key
from offkilter.tables.frames import Cells
from offkilter.tables.rows import Rows
from offkilter.tables.values import BLANK, as_codes, as_numbers, count_levels
from offkilter.wording import listed

Selection = str | int | Iterable[str | int] | None
type Written = Callable[[int, int], Any]  # a cell as it came, by row and the model's column


class Schema(Stored, tag="schema"):
    columns: tuple[Column, ...]
    named: bool  # false if fitted on a plain array
    numbered: bool = False  # true if fitted on a frame with the default labels 0, 1, ...

    @cached_property
    def order(self) -> list[int]:
        """Where the watched columns stand in the table: the numbers, then the categories."""
        watched = [at for at, column in enumerate(self.columns) if column.watched]
        return sorted(watched, key=lambda at: self.columns[at].levels is not None)

    @cached_property
    def watched(self) -> list[Column]:
        return [self.columns[at] for at in self.order]

    @cached_property
    def n_levels(self) -> tuple[int, ...]:
        return tuple(len(column.levels) for column in self.watched if column.levels)

    @cached_property
    def n_numbers(self) -> int:
        return len(self.watched) - len(self.n_levels)

    @cached_property
    def varying(self) -> Mask:
        return np.array([not (column.is_constant or column.is_retired) for column in self.watched])

    @cached_property
    def alters_numbers(self) -> bool:
        return any(c.tolerance or c.period or c.is_retired for c in self.watched)

    @cached_property
    def angles(self) -> list[int]:
        """Among the watched columns."""
        return [j for j, column in enumerate(self.watched) if column.period]

    @cached_property
    def context(self) -> Schema:
        """With the context columns as the watched ones, so that they are encoded alike."""
        columns = (
            replace(c, role="watched" if c.is_context else "set aside") for c in self.columns
        )
        return replace(self, columns=tuple(columns))

    def changing(self, changed: dict[int, Column]) -> Schema:
        columns = tuple(changed.get(*each) for each in enumerate(self.columns))
        return replace(self, columns=columns) if changed else self

    def find(self, cells: Cells, position: int) -> int | None:
        """Where any column stands in `cells`, which need not have one that is set aside."""
        if self.columns[position].is_retired:
            return None
        if self._names and cells.names is not None:
            return match_names([self._names[position]], cells.names)[0]
        if cells.n_columns == len(self.columns) - len(self.retired):
            return position - sum(at < position for at in self.retired)
        return position if cells.n_columns == len(self.columns) else None

    @cached_property
    def retired(self) -> list[int]:
        return [at for at, column in enumerate(self.columns) if column.is_retired]

    def written(self, cells: Cells) -> Written:
        @cache
        def place(position: int) -> int | None:
            if position in self.order:
                return self.locate(cells)[self.order.index(position)]
            return self.find(cells, position)

        return lambda row, position: (
            None if (at := place(position)) is None else cells.cell(row, at)
        )

    @cached_property
    def positions(self) -> dict[str, int]:
        return {column.name: at for at, column in enumerate(self.columns)}

    def with_role(self, role: Role) -> int | None:
        """The position of the one column that has it."""
        return next((at for at, column in enumerate(self.columns) if column.role == role), None)

    @cached_property
    def _names(self) -> list[str] | None:
        return [column.name for column in self.columns] if self.named else None

    def encode(self, cells: Cells, model_name: str = "the model") -> Rows:
        at = self.locate(cells, model_name)
        codes = np.empty((cells.n_rows, len(self.n_levels)), np.int32)
        for place, position in enumerate(at[self.n_numbers :]):
            codes[:, place] = _codes(cells, position, self.watched[self.n_numbers + place])
        is_plain = self.n_numbers == cells.n_columns and not self.alters_numbers
        if (
            is_plain
            and isinstance(cells.data, np.ndarray)
            and (at is self.order or at == [*range(len(at))])
        ):
            return Rows(cells.data, codes)
        numbers = zip(at[: self.n_numbers], self.watched, strict=False)
        return Rows([_numbers(cells, j, own) for j, own in numbers], codes)

    def locate(self, cells: Cells, model_name: str = "the model") -> Sequence[int | None]:
        """Where the watched columns stand in `cells`: by name if both tables have names. A
        retired one stands nowhere."""
        own, given = self._names, cells.names
        # Default labels count as names only beside the same labels in another order.
        if (cells.numbered or self.numbered) and cells.n_columns == len(self.columns):
            default = [str(at) for at in range(cells.n_columns)]
            if set(own or given or ()) == set(default):
                own, given = own or default, given or default
        if own and given is not None:
            wanted = [own[at] for at in self.order]
            found = match_names(wanted, given)
            missing = [name for name, at in zip(wanted, found, strict=True) if at is None]
            if self.retired:
                retired = {own[at] for at in self.retired}
                missing = [name for name in missing if name not in retired]
                found = [
                    None if name in retired else at for name, at in zip(wanted, found, strict=True)
                ]
            if missing:
                raise OffkilterError(
                    f"The table lacks {_the_columns(missing)}, which the model was fitted on."
                    f"{_hint(missing[0], set(given) - set(wanted))} Add what is missing, "
                    f"or go without: ignore={missing[:8]!r} (--ignore) at the fit, or in revised()."
                )
            return found
        if self.retired and len(self.columns) - cells.n_columns in (0, len(self.retired)):
            return [self.find(cells, position) for position in self.order]
        if cells.n_columns != len(self.columns):
            hint = " A Series counts as a column, so pass one row as frame.iloc[[i]]."
            raise OffkilterError(
                f"X has {cells.n_columns} features, but {model_name} is expecting "
                f"{len(self.columns)} features as input. Pass the training table's columns."
                f"{hint if cells.n_columns == 1 else ''}"
            )
        return self.order

    def extended(self, cells: Cells, model_name: str = "the model") -> Schema:
        """With the levels of a later batch added, and constants that moved in it released."""
        columns = list(self.columns)
        for own, position in zip(self.order, self.locate(cells, model_name), strict=True):
            assert position is not None
            column, values = columns[own], cells.column(position)
            if column.levels:
                unseen = as_codes(values, column.code_of) == len(column.levels)
                if unseen.any():
                    added = tuple(count_levels(values[np.flatnonzero(unseen)]))
                    columns[own] = kinds.with_levels(column.name, column.levels + added)
            elif column.value is not None:
                so_far = np.append(column.value, as_numbers(values))
                now = kinds.number_column(column.name, so_far)
                columns[own] = replace(now, blank_words=column.blank_words)
        return replace(self, columns=tuple(columns))


def select(chosen: Any, names: list[str], option: str) -> list[int]:
    """The positions of columns that an option gives by name or by position."""
    if chosen is None:
        return []
    positions = []
    for key in [chosen] if np.ndim(chosen) == 0 and not isinstance(chosen, set) else chosen:
        at = match_names([str(key)], names)[0]
        if at is None and isinstance(key, int | np.integer) and -len(names) <= key < len(names):
            at = int(key) % len(names)
        if at is None:
            raise OffkilterError(
                f"{option} names the column {key!r}, which the table lacks."
                f"{_hint(str(key), names)} It has {_the_columns(names)}."
            )
        positions.append(at)
    return positions


def _codes(cells: Cells, position: int | None, column: Column) -> Ints | int:
    if position is None:
        return BLANK
    codes = as_codes(own := cells.column(position), column.code_of)
    if column.accepted and len(new := np.flatnonzero(codes == len(column.code_of))):
        accepted = {level: at for at, level in enumerate(column.accepted)}
        codes[new[as_codes(own[new], accepted) < len(accepted)]] = BLANK
    return codes


def _numbers(cells: Cells, position: int | None, column: Column) -> np.ndarray:
    if position is None:
        return np.full(cells.n_rows, np.nan)
    numbers = as_numbers(cells.column(position), column.blank_words)
    if column.period:
        return angles.unwrapped(numbers, column)
    if not column.tolerance:
        return numbers
    constant = np.float64(column.value)
    return np.where(abs(numbers - constant) <= column.tolerance, constant, numbers)


def match_names(wanted: list[str], names: list[str]) -> list[int | None]:
    """Exact names first; then names that differ only in case, padding or character width."""
    exact = {name: at for at, name in enumerate(names)}
    if all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    spare: dict[str, list[int]] = {}
    for name in exact.keys() - set(wanted):
        spare.setdefault(name_key(name), []).append(exact[name])

    def loosely(name: str) -> int | None:
        alike = spare.pop(name_key(name), [])
        return alike[0] if len(alike) == 1 else None

    return [exact[name] if name in exact else loosely(name) for name in wanted]


def _hint(name: str, candidates: Iterable[str]) -> str:
    close = get_close_matches(name, sorted(candidates), n=1)
    return f" Is it {close[0]!r}?" if close else ""


def _the_columns(names: list[str]) -> str:
    return f"the column{'s' * (len(names) > 1)} {listed([*map(repr, names)], 9)}"
