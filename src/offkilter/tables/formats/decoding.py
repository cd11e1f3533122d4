"""Bytes in any usual encoding as UTF-8."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from offkilter.errors import OffkilterError
from offkilter.tables.formats import limits
from offkilter.tables.formats.options import option

BOM = codecs.BOM_UTF8
_ENCODINGS = [
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "cp932",
    "cp949",
    "gb18030",
    "cp1252",
]
_NON_ASCII_WORD = re.compile(rb"[\x80-\xff][^\0-\x2f;]*")


class Decoder:
    """Turns blocks into UTF-8. The encoding is settled by the first lines that are not ASCII."""

    def __init__(self, given: str | None, earlier: str | None) -> None:
        self.encoding, self._earlier = given and codecs.lookup(given).name, earlier

    def __call__(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        blocks, rest = iter(blocks), b""
        while self.encoding is None:
            block = next(blocks, b"")
            rest += block
            end = max(rest.rfind(b"\n"), rest.rfind(b"\r")) + 1 if block else len(rest)
            lines = rest[:end]
            if not lines.isascii() or _is_wide(lines):
                self.encoding = _detect(lines, self._earlier)
                break
            rest = rest[end:]
            limits.check_row_bytes(len(rest))
            yield lines
            if not block:
                return
        decoder = codecs.getincrementaldecoder(self.encoding)()
        try:
            yield decoder.decode(rest).encode()
            for block in blocks:
                yield decoder.decode(block).encode()
            yield decoder.decode(b"", final=True).encode()
        except UnicodeError as error:
            raise _undecodable(f"it is not valid {self.encoding} throughout") from error


def _is_wide(data: bytes) -> bool:
    return data.count(b"\0", 0, 2000) > len(data[:2000]) / 8


def _detect(data: bytes, earlier: str | None) -> str:
    import chardet  # late, since ASCII files need not wait for it

    if data.startswith((BOM, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or _is_wide(data):
        sample = data[: 1 << 16]
    else:  # digits say nothing about an encoding, and would drown the few words that do
        words = islice(_NON_ASCII_WORD.finditer(data), 5000)
        sample = b"".join(dict.fromkeys(word[0] for word in words)) + b"\n"
    found = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_ENCODINGS)
    fitting = [codecs.lookup(guess["encoding"]).name for guess in found if guess["encoding"]]
    fitting = [name for name in fitting if _decodes(data[: 1 << 20], name)]
    if not fitting:
        raise _undecodable("it is not a table in any usual format or text encoding")
    # A word or two may fit several East Asian encodings; the earlier file's is the likely one.
    is_likely = earlier in fitting and earlier != "cp1252" and not fitting[0].startswith("utf")
    return earlier if earlier and is_likely else fitting[0]


def _decodes(start: bytes, encoding: str) -> bool:
    try:
        codecs.getincrementaldecoder(encoding)().decode(start)
    except UnicodeError:
        return False
    return True


def _undecodable(cause: str) -> OffkilterError:
    return OffkilterError(f"{cause}. Name its encoding, as in {option('encoding', 'cp932')}.")
