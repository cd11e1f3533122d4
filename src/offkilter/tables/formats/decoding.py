"""Bytes in any usual encoding as UTF-8."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice

lazy import chardet

from offkilter.errors import OffkilterError
from offkilter.tables.formats import limits
from offkilter.tables.formats.options import option

BOM = codecs.BOM_UTF8
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_EAST_ASIAN = ("cp932", "cp949", "gb18030")


class Transcoder:
    """Turns blocks into UTF-8. The encoding is settled by the first lines that are not ASCII."""

    def __init__(self, given: str | None, earlier: str | None, is_live: bool = False) -> None:
        self.encoding = given and codecs.lookup(given).name
        self._is_live = is_live  # noise on a pipe spoils its own line, and no other
        # A word or two may fit several East Asian encodings; the earlier file's is the likely one.
        self._likely = [
            *_UNICODE,
            *([earlier] if earlier in _EAST_ASIAN else _EAST_ASIAN),
            "cp1252",
        ]

    def __call__(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        blocks, rest = iter(blocks), b""
        while self.encoding is None:
            block = next(blocks, b"")
            rest += block
            end = max(rest.rfind(b"\n"), rest.rfind(b"\r")) + 1 if block else len(rest)
            lines = rest[:end]
            if sample := _beyond_ascii(lines):
                self.encoding = chardet.detect(
                    sample, include_encodings=self._likely, compat_names=False
                )["encoding"]
                if self.encoding is None and not self._is_live:
                    raise _undecodable("it is not a table in any usual format or text encoding")
                break
            rest = rest[end:]
            limits.check_row_bytes(len(rest))
            if lines:  # which rule out UTF-16
                self._likely = [name for name in self._likely if "16" not in name]
            yield lines
            if not block:
                return
        errors = "backslashreplace" if self._is_live else "strict"
        decoder = codecs.getincrementaldecoder(self.encoding or "utf-8")(errors)
        try:
            yield decoder.decode(rest).encode()
            for block in blocks:
                yield decoder.decode(block).encode()
            yield decoder.decode(b"", final=True).encode()
        except UnicodeError as error:
            raise _undecodable(f"it is not valid {self.encoding} throughout") from error


def _beyond_ascii(text: bytes) -> bytes:
    """The cells that are not ASCII. Digits would drown the few words that show an encoding."""
    start = text[:2000]
    if start.startswith((b"\xff\xfe", b"\xfe\xff")) or 8 * start.count(0) > len(start):  # UTF-16
        return text[: 1 << 16]
    lines = () if text.isascii() else (line for line in io.BytesIO(text) if not line.isascii())
    cells = re.split(rb"[,;\t\r\n]", b"".join(islice(lines, 2000)))
    words = b"".join(dict.fromkeys(cell for cell in cells if not cell.isascii()))
    return b" " + words if words.startswith((b"\xff", b"\xfe")) else words  # no byte-order mark


def _undecodable(cause: str) -> OffkilterError:
    return OffkilterError(f"{cause}. Name its encoding, as in {option('encoding', 'cp932')}.")
