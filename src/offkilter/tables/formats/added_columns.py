"""The columns that a result file adds to its input: naming them, and knowing them again."""

from collections.abc import Iterable, Sequence

VERDICT = ("score", "p_value", "flagged", "reason")
ORIGIN = ("source_file", "source_row")
NOTE = "an earlier check added it"

_PREFIX = "offkilter_"


def free_names(ours: Sequence[str], taken: Iterable[str]) -> list[str]:
    """Prefixed as often as it takes to clash with none, in any case, as Excel's tables demand."""
    names, lowered = list(ours), {name.lower() for name in taken}
    while not lowered.isdisjoint(names):
        names = [_PREFIX + name for name in names]
    return names


def _sets(ours: Sequence[str], names: Sequence[str]) -> list[list[str]]:
    """Only a whole set is ours: a lone `score` is the user's. The latest check's comes last."""
    prefixes = (_PREFIX * n for n in range(1 + max((n.count(_PREFIX) for n in names), default=0)))
    candidates = ([prefix + name for name in ours] for prefix in prefixes)
    return [each for each in candidates if set(each) <= set(names)]


def latest(ours: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """What a table calls each of `ours`. Empty if it lacks them."""
    found = _sets(ours, names)
    return dict(zip(ours, found[-1], strict=True)) if found else {}


def added(names: Sequence[str]) -> list[str]:
    """Those of a table's columns that any earlier check added."""
    return [name for ours in (VERDICT, ORIGIN) for each in _sets(ours, names) for name in each]
