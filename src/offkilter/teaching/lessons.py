"""All that a model was taught. It keeps the rows, so that a later lesson adds to them."""

from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.logs.rows import FREEZE, SCATTER, Sequenced, Signal
from offkilter.stored import Stored
from offkilter.tables.rows import Block
from offkilter.teaching.allowances import Allowances
from offkilter.teaching.known_faults import KnownFaults

_ROOM = 1.5  # times the largest signal that was confirmed as fine


class Examples(Stored, tag="examples"):
    """Rows as the method sees them."""

    numbers: Annotated[Floats, "k P"]
    codes: Annotated[Ints, "k C"]

    @property
    def block(self) -> Block:
        return Block(self.numbers, self.codes.astype(np.int32, copy=False))


class AcceptedSignals(Stored, tag="accepted-signals"):
    """A log's shifts, scatter and freezes that are no alarm."""

    columns: Annotated[Ints, "k < P"]
    kinds: Annotated[Ints, "k"]
    sizes: Annotated[Floats, "k"]  # the largest, with its sign; or the value of a freeze

    @classmethod
    def of(
        cls, signal: Signal, rows: Sequenced, at: Ints, earlier: AcceptedSignals | None
    ) -> AcceptedSignals:
        found = np.column_stack([signal.columns, signal.kinds, _sizes(signal, rows)])[at].tolist()
        if earlier is not None:
            found += np.column_stack([earlier.columns, earlier.kinds, earlier.sizes]).tolist()
        largest = {
            (column, kind, size if kind == FREEZE else size > 0): (column, kind, size)
            for column, kind, size in sorted(found, key=lambda each: abs(each[2]))
        }
        columns, kinds, sizes = np.reshape([*largest.values()], (-1, 3)).T
        return cls(columns.astype(int), kinds.astype(int), sizes.copy())

    def quieted(self, signal: Signal, rows: Sequenced) -> Signal:
        sizes, surprisals = _sizes(signal, rows), signal.surprisals.copy()
        for column, kind, size in zip(self.columns, self.kinds, self.sizes, strict=True):
            if kind == FREEZE:
                is_like = (signal.kinds == FREEZE) & (sizes == size)
            else:  # a shift also shows as jumps and as scatter, at its start and its end
                is_alike = (signal.kinds == SCATTER) == (kind == SCATTER)
                is_like = (
                    is_alike
                    & (signal.kinds != FREEZE)
                    & (abs(sizes / size - _ROOM / 2) <= _ROOM / 2)
                )
            surprisals[is_like & (signal.columns == column)] = 0
        return signal._replace(surprisals=surprisals)


def _sizes(signal: Signal, rows: Sequenced) -> Floats:
    values = rows.written[np.arange(len(signal.columns)), signal.columns]
    return np.where(signal.kinds == FREEZE, values, signal.sizes)


class Lessons(Stored, tag="lessons"):
    bad: Examples
    fine: Examples
    allowances: Allowances | None = None
    faults: KnownFaults | None = None
    signals: AcceptedSignals | None = None
