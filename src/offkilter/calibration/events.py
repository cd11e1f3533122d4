"""How surprising an event is: as much as it was rare among held-out rows."""

import numpy as np


def never(n_rows: int) -> float:
    """Ranks would stop at 1/(n+1), which no small table could turn into an alarm."""
    return 2 * float(np.log(n_rows + 1))


def surprisal(count: float, n_rows: int) -> float:
    return float(np.log((n_rows + 1) / count)) if count else never(n_rows)
