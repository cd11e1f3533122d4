"""A table that is never in memory at once, but whose parts can be visited again and again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol, Self

lazy from dask import delayed

from offkilter.native import threads
from offkilter.tables.frames import Cells, as_cells

_MERGED_AT_ONCE = 8


class Mergeable(Protocol):
    def merge(self, later: Self) -> Self: ...


type Work[Result] = Callable[[int, Cells], Result]


class Partitions(Protocol):
    def fold[Result: Mergeable](self, work: Work[Result], label: str) -> Result:
        """`work(number, cells)` on every part, merged in order. It may run in another process."""
        ...


@dataclass(frozen=True)
class DaskPartitions:
    """Each visit is one computation on the caller's scheduler, with a task for each partition."""

    frame: Any

    def fold[Result: Mergeable](self, work: Work[Result], label: str) -> Result:

        shared = delayed(work, traverse=False)
        parts = enumerate(self.frame.to_delayed())
        results = [delayed(visit)(shared, number, part) for number, part in parts]
        while len(results) > 1:
            groups = threads.slices(len(results), _MERGED_AT_ONCE)
            results = [delayed(_merged)(*results[group]) for group in groups]
        return results[0].compute()


def visit[Result: Mergeable](work: Work[Result], number: int, part: Any) -> Result:
    """As one task among many, it keeps to one thread."""
    with threads.using(1):
        return work(number, as_cells(part))


def merge[Result: Mergeable](earlier: Result, later: Result) -> Result:
    return earlier.merge(later)


def _merged[Result: Mergeable](*results: Result) -> Result:
    return reduce(merge, results)
