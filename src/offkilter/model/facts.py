"""Figures of the training rows that reasons quote, or must not contradict."""

from typing import Annotated

from offkilter.arrays import Floats
from offkilter.stats.level_counts import LevelCounts
from offkilter.stored import Stored


class Facts(Stored, tag="facts"):
    low: Annotated[Floats, "P"]  # each number's range, in the user's units
    high: Annotated[Floats, "P"]
    levels: LevelCounts  # of every row, even those set apart
    sometimes_blank: tuple[str, ...] = ()

    def share(self, category: int, code: int) -> float:
        """Among the rows that have a level."""
        return float(self.levels.column(category)[code] / max(self.levels.n_cells[category], 1))
