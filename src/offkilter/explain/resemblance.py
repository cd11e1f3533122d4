"""Saying in which columns a row resembles the confirmed faults."""

from collections.abc import Iterator

import numpy as np

from offkilter.arrays import Floats
from offkilter.explain.phrases import Phrases, Reason
from offkilter.explain.shown import Shown
from offkilter.wording import listed

_MOST_TRIED, _MOST_NAMED = 16, 3
_LIKE = 0.25  # of the trees' votes


def fault_blame(shown: Shown) -> tuple[Floats, Floats, Floats]:
    """Each row's own surprisal, the votes that its cells win, and each cell's part in those."""
    fitted, faults, block = shown.fitted, shown.fitted.faults, shown.block
    assert faults is not None and fitted.lessons is not None
    own = fitted.surprisals(fitted.without_faults(block, shown.fields))
    x, owners = fitted.features(block, own), np.append(fitted.one_hot.owners, -1)
    votes, blame = faults.votes(x), np.zeros((block.n_rows, block.n_columns))
    is_split = faults.trees.left != np.arange(len(faults.trees.left))
    uses = np.bincount(
        owners[faults.trees.feature[is_split] % len(owners)] + 1, minlength=block.n_columns + 1
    )[1:]
    for j in np.argsort(-uses, kind="stable")[:_MOST_TRIED]:
        blame[:, j] = votes - faults.votes(np.where(owners == j, faults.usual, x))
    blame = np.where(block.blanks(), 0, blame.clip(0) + 1e-9 * uses)
    return own, votes - faults.votes(np.where(owners >= 0, faults.usual, x)), blame


def resemblances(phrases: Phrases) -> Iterator[tuple[int, Reason, bool]]:
    """With whether the row would be flagged anyway."""
    fitted = phrases.fitted
    if fitted.faults is None or fitted.lessons is None:
        return
    own, votes, blame = fault_blame(phrases.shown)
    is_odd, count = own > -np.log(fitted.alpha), len(fitted.lessons.bad.numbers)
    known = f"the {count:,} confirmed faults" if count > 1 else "the confirmed fault"
    for row in np.flatnonzero((~is_odd | (votes > _LIKE)) & blame.any(axis=1)).tolist():
        order = np.argsort(-blame[row])[:_MOST_NAMED]
        order = order[blame[row, order] >= 0.4 * blame[row, order[0]]].tolist()
        first, *others = (phrases.cell(row, j) for j in order)
        text = f"{first}{f', with {listed(others)},' if others else ''} resembles {known}"
        names = tuple(phrases.names[j] for j in order)
        yield row, Reason(names, text, "like a known fault"), bool(is_odd[row])
