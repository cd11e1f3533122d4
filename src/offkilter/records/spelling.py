"""Levels that nearly spell a far commoner one."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from offkilter.arrays import Ints
from offkilter.stored import Stored

NONE = -1
_MOST_COMMON = 256  # levels that others are held against, which keeps the cost linear
_FEWEST_ROWS, _RARER, _RARER_IN_CASE = 5, 5, 2
_MOST_SLIPS = 0.01  # of the rows, for any one misspelling
_SHORTEST_WORD = 4
_NOT_A_LETTER = re.compile(r"[\s_.,']|-(?=.)")
# Of an alphabet. One Chinese character is a word of its own, and a capital begins another.
_WORD = re.compile(r"[A-ZÀ-Þ]?[a-zß-ɏͰ-ԯ]+|[A-ZÀ-Þ]{2,}")


class Speller(Stored, tag="speller"):
    """The common levels of one category. A level differs from its right spelling in case, spaces
    and punctuation, or by slips in words of four letters or more. Digits are never slips."""

    words: tuple[str, ...]
    forgives_slips: bool  # false where common levels lie that near to each other

    @classmethod
    def fit(cls, levels: Sequence[str], counts: Ints) -> tuple[Speller, Ints]:
        """With the word that each level misspells."""
        common = np.argsort(-counts, kind="stable")[:_MOST_COMMON]
        common = common[counts[common] >= _FEWEST_ROWS]
        speller = cls(tuple(levels[at] for at in common), True)
        own = speller._of_rare(speller.words, counts[common], counts[common])
        common = common[own == NONE]  # a slip that is often made is still no word
        speller = cls(tuple(levels[at] for at in common), True)
        if np.count_nonzero(speller.meant(speller.words) >= 0) > 0.1 * len(common):
            speller = cls(speller.words, False)
        return speller, speller._of_rare(levels, counts, counts[common])

    def _of_rare(self, texts: Sequence[str], counts: Ints, word_counts: Ints) -> Ints:
        meant, often = self.meant(texts), max(3, _MOST_SLIPS * word_counts.sum())
        for at in np.flatnonzero(meant >= 0).tolist():
            is_case = _key(texts[at]) == _key(self.words[meant[at]])
            is_case &= len(texts[at]) > 2  # mW is not MW
            # Nitrite is not nitrate, if it comes again and again.
            most = (
                word_counts[meant[at]] / _RARER_IN_CASE
                if is_case
                else min(word_counts[meant[at]] / _RARER, often)
            )
            if counts[at] > most:
                meant[at] = NONE
        return meant

    def meant(self, texts: Sequence[str]) -> Ints:
        """For each text, the commonest other word that it nearly spells."""
        return np.array([self._meant(text) for text in texts], np.int32)

    def _meant(self, text: str) -> int:
        found = [self._by_key.get(_key(text), NONE)] if len(text) > 1 else []
        if self.forgives_slips and len(text) >= _SHORTEST_WORD - 1:
            low = text.casefold()
            alike = {at for part in _parts(low) for at in self._by_part.get(part, ())}
            found += [at for at in alike if _has_slips(text, self.words[at])]
        return min((at for at in found if at >= 0 and self.words[at] != text), default=NONE)

    @cached_property
    def _by_key(self) -> dict[str, int]:
        return {_key(word): at for at, word in reversed(list(enumerate(self.words)))}

    @cached_property
    def _by_part(self) -> dict[tuple[int, str], list[int]]:
        found: dict[tuple[int, str], list[int]] = {}
        for at, word in enumerate(self.words):
            if any(len(each) >= _SHORTEST_WORD for each in _WORD.findall(word)):
                for part in _parts(word.casefold()):
                    found.setdefault(part, []).append(at)
        return found


def _key(text: str) -> str:
    """Between digits, a point or a dash has a meaning."""
    return (
        text.casefold() if any(map(str.isdigit, text)) else _NOT_A_LETTER.sub("", text.casefold())
    )


def _parts(text: str) -> list[tuple[int, str]]:
    """Pieces, one of which a text shares with any misspelling but a thorough one."""
    size, third = len(text), max(len(text) // 3, 1)
    ends = [(-1, text[: min(third, 4)]), (-2, text[-min(third, 4) :]), (-3, "".join(sorted(text)))]
    if size <= 12:  # one letter more or fewer may change the length of a third
        ends += [(-4, text[:at] + text[at + 1 :]) for at in range(size)] + [(-4, text)]
    return [*ends, (size, text[size // 2 :][:4])]


def _has_slips(text: str, word: str) -> bool:
    places = {
        at for m in _WORD.finditer(word) if len(m[0]) >= _SHORTEST_WORD for at in range(*m.span())
    }
    text, word = text.lower(), word.lower()
    if abs(len(text) - len(word)) > 1:
        return False
    wrong = [at for at, (a, b) in enumerate(zip(text, word, strict=False)) if a != b]
    first = wrong[0] if wrong else min(len(text), len(word))
    if len(text) != len(word):
        short, long = sorted((text, word), key=len)
        is_slip = short[first:] == long[first + 1 :] and long[first].isalpha()
        return is_slip and min(first, len(word) - 1) in places
    if wrong == [first, first + 1] and text[first : first + 2] == word[first : first + 2][::-1]:
        return {first, first + 1} <= places
    # Changes close together make another word: East and West, North and South.
    are_lone = all(b - a > 2 for a, b in pairwise(wrong)) and 0 < 4 * len(wrong) <= len(word)
    return are_lone and all(word[at] == " " or at in places for at in wrong)
