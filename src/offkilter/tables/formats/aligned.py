"""Text whose columns are set apart by spaces."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_GROUPED_DIGITS = re.compile(r"\s*-?\d{1,3}( \d{3})+([.,]\d+)?\s*")
# A unit in brackets stays with its name.
_WORDS = re.compile(r'"[^"]*+"|[(\[]\S*+|\S++(?: [(\[][^)\]]{1,20}[)\]])?')
_PHRASES = re.compile(r"\S++(?: \S++)*+")


def is_aligned(line: str) -> bool:
    """Whether the line has numbers with only spaces between them."""
    tokens = line.split()
    n_numbers = sum(bool(_NUMBER.fullmatch(token)) for token in tokens)
    is_padded = "  " in line.strip()
    if re.search(r"[\t;|]|,(?!\d)|\D,|[^\W\d] ?[:=]", line) or _GROUPED_DIGITS.fullmatch(line):
        return False
    return n_numbers >= 2 - is_padded and (is_padded or 2 * n_numbers >= len(tokens))


@dataclass(frozen=True)
class Alignment:
    pattern: re.Pattern[str]  # of a cell
    width: int
    spans: tuple[tuple[int, int], ...]  # of the columns, if they line up

    @classmethod
    def of(cls, lines: list[str]) -> Alignment:
        lines = [line for line in lines if line.strip()]
        body = [line for line in lines if is_aligned(line)] or lines or [""]
        words, phrases = (cls._by(pattern, body) for pattern in (_WORDS, _PHRASES))
        cells = [cell for line in body[-20:] for cell in _PHRASES.findall(line) if " " in cell]
        if phrases.width < 2 or any(all(map(_NUMBER.fullmatch, cell.split())) for cell in cells):
            return words
        # "Date  Time" stands above two cells, and "Started" above one.
        above = lines[: lines.index(body[0])][-3:]
        is_named = any(len(_PHRASES.findall(line)) == words.width for line in above)
        return words if is_named else phrases

    @classmethod
    def _by(cls, pattern: re.Pattern[str], body: list[str]) -> Alignment:
        rows = [[cell.span() for cell in pattern.finditer(line)] for line in body]
        width = Counter(map(len, rows)).most_common(1)[0][0]
        columns = zip(*(row for row in rows if len(row) == width), strict=True)
        spans = [(min(cells)[0], max(end for _, end in cells)) for cells in columns]
        line_up = all(left[1] < right[0] for left, right in pairwise(spans))
        return cls(pattern, width, tuple(spans) if line_up else ())

    def split(self, line: str) -> list[str]:
        """By counting cells, or else by where they stand. A line that fits neither is one cell."""
        line = " " + line[1:] if line.startswith("# ") else line
        for pattern in (self.pattern, _PHRASES, _WORDS):
            if len(cells := pattern.findall(line)) == self.width:
                return [cell.strip('"') for cell in cells]
        if not self.spans:
            return [cell.strip('"') for cell in self.pattern.findall(line)]
        cells, is_numbers = [""] * self.width, all(map(_NUMBER.fullmatch, line.split()))
        for word in _WORDS.finditer(line):
            gaps = [max(start - word.end(), word.start() - end) for start, end in self.spans]
            column = gaps.index(min(gaps))
            if sum(gap < 0 for gap in gaps) > 1 or (is_numbers and cells[column]):
                return line.split() if is_numbers else [line.strip()]
            cells[column] = f"{cells[column]} {word[0]}".lstrip()
        return cells
