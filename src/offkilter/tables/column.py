"""A column of the training table: what it holds, and what it is used for."""

from functools import cached_property
from typing import Literal

from offkilter.stored import Stored

type ColumnType = Literal["number", "category", "identifier", "time", "empty", "unread"]
type Role = Literal["watched", "context", "given", "group", "time", "set aside"]


class Column(Stored, tag="column"):
    """A method sees only watched columns. Context and given ones say what to expect of those.
    Rules still judge context, but nothing judges a given column."""

    name: str
    type: ColumnType
    role: Role = "watched"
    note: str = ""  # why it is not watched, or what deserves a look
    levels: tuple[str, ...] | None = None  # of a category; one alone makes it a constant
    value: float | None = None  # of a constant number
    blank_words: tuple[str, ...] = ()  # text so usual among its numbers that it counts as blank
    tolerance: float = 0.0  # of a constant that varies in its last bits
    unit: str = ""  # of a number, if its file gave one
    period: float = 0.0  # of an angle
    start: float = 0.0  # angles are counted from here, where few lie, up to one period more
    names_groups: bool = False  # so any mix of its levels is normal
    accepted: tuple[str, ...] = ()  # unseen levels that were confirmed as fine, and count as blank
    is_retired: bool = False  # so it is blank, whatever a table holds

    @classmethod
    def set_aside(cls, name: str, type: ColumnType, why: str) -> Column:
        return cls(name, type, "set aside", why)

    @property
    def watched(self) -> bool:
        return self.role == "watched"

    @property
    def is_context(self) -> bool:
        return self.role in ("context", "given") and self.type != "time"

    @property
    def is_constant(self) -> bool:
        return self.value is not None or len(self.levels or ()) == 1

    @property
    def kind(self) -> str:
        """Type and role in the one word that `columns_` shows."""
        if self.is_retired or (
            self.role == "set aside" and self.type in ("number", "category", "unread")
        ):
            return "ignored"
        return "constant" if self.is_constant else self.type

    @cached_property
    def code_of(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels or ())}
