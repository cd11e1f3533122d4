"""The pattern that a column's codes follow, with A for a letter and 9 for a digit."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from string import ascii_letters, digits

import numpy as np

from offkilter.arrays import Ints, Mask
from offkilter.stored import Stored

_FEWEST_CODES, _FEWEST_ROWS = 8, 30
_COMMON, _COVERED = 0.03, 0.9  # of the rows: by one pattern, and by all such
_MOST_PATTERNS = 4
_LONG_NUMBER = 5  # digits; a shorter counter soon gains one
_SPARSE = 4  # a counter uses at least one number in so many
_LAST_NUMBER = re.compile(r"[0-9]+(?=[^0-9]*$)")
_SHORT_NUMBER = re.compile(r"(?<!9)99(?=[^9]+999)")
_CLASSES = str.maketrans(ascii_letters + digits + "\0", "A" * 52 + "9" * 10 + "?")
# From the strictest. Each shortens runs in the pattern: none, of letters, of digits too, of both.
_RUNS = ((), (("A+", "A"),), (("A+", "A"), ("9+", "9")), (("[A9]+", "X"),))


class Pattern(Stored, tag="pattern"):
    usual: tuple[str, ...]
    leniency: int  # which of _RUNS
    may_grow: bool = False  # its number is a counter that will soon need another digit

    @classmethod
    def fit(cls, texts: Sequence[str], counts: Ints, is_identifier: bool) -> Pattern | None:
        """None unless the texts are codes, and a few patterns cover nearly all of them."""
        exact: Counter[str] = Counter()
        for pattern, count in zip(_patterns(texts), counts.tolist(), strict=True):
            exact[pattern] += count
        n_rows = exact.total()
        n_coded = sum(count for pattern, count in exact.items() if "9" in pattern)
        if len(texts) < _FEWEST_CODES or n_rows < _FEWEST_ROWS or n_coded < _COVERED * n_rows:
            return None
        if "@" in next(iter(exact)):  # addresses are no codes
            return None
        numbers = [found[0] for text in texts if (found := _LAST_NUMBER.search(text))]
        values = [int(number[:18]) for number in numbers]
        is_dense = max(values) - min(values) < _SPARSE * len(texts)
        is_padded = any(number.startswith("0") and len(number) > 1 for number in numbers)
        is_fixed = is_padded or len(numbers[0]) >= (_LONG_NUMBER if is_dense else 3)
        # A counter grows, and an identifier's prefix may be a month or a site.
        for leniency in range(int(is_identifier) if is_fixed else 2, len(_RUNS)):
            shares: Counter[str] = Counter()
            for pattern, count in exact.items():
                shares[_shortened(pattern, leniency)] += count
            usual = {p: n for p, n in shares.most_common(_MOST_PATTERNS) if n >= _COMMON * n_rows}
            others = shares.total() - sum(usual.values())
            # Several lengths of a number mean that it has no fixed length.
            is_one_length = len({_shortened(p, 2) for p in usual}) == len(usual)
            if others <= (1 - _COVERED) * n_rows and is_one_length:
                return cls(tuple(usual), leniency, is_dense and max(numbers)[0] >= "5")
        return None

    def misfits(self, texts: Sequence[str]) -> Mask:
        """A blank is none."""
        patterns = _patterns(texts)
        odd = {each for each in set(patterns) if self._key(each.strip()) not in self._allowed}
        if not odd:
            return np.zeros(len(texts), bool)
        return np.fromiter(map(odd.__contains__, patterns), bool, len(patterns))

    @cached_property
    def _allowed(self) -> set[str]:
        longer = [_LAST_NUMBER.sub(r"9\g<0>", each) for each in self.usual if self.may_grow]
        return set(map(self._key, ["", *self.usual, *longer]))

    def _key(self, pattern: str) -> str:
        """A month or a day within a code has one digit or two."""
        return _SHORT_NUMBER.sub("9", _shortened(pattern, self.leniency))

    @property
    def legend(self) -> str:
        return [
            "A is a letter, 9 a digit",
            "A is letters, 9 a digit",
            "A is letters, 9 digits",
            "X is letters and digits",
        ][self.leniency]


def _patterns(texts: Sequence[str]) -> list[str]:
    """One long text is translated several times as fast as many short ones."""
    patterns = "\n".join(texts).translate(_CLASSES).split("\n")
    return patterns if len(patterns) == len(texts) else [t.translate(_CLASSES) for t in texts]


def _shortened(pattern: str, leniency: int) -> str:
    for run, mark in _RUNS[leniency]:
        pattern = re.sub(run, mark, pattern)
    return pattern
