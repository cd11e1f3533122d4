"""Paths, pipes and file objects as streams of bytes."""

import glob
import gzip
import io
import os
import re
import select
import signal
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from offkilter.errors import OffkilterError
from offkilter.tables.formats import limits, stopping

Source = str | os.PathLike[str] | IO[bytes]

BLOCK_BYTES = 8 << 20
TABLE_SUFFIX = re.compile(r"\.(csv|tsv|parquet|pq|jsonl|ndjson|xls[xm]?)(\.gz)?$", re.IGNORECASE)


def name_of(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return "standard input" if source == "-" else os.fspath(source)
    name = getattr(source, "name", None)
    return name if isinstance(name, str) else "the input"


def as_path(name: str | os.PathLike[str]) -> Path:
    """With ~ for the home folder. Excel's ~$book.xlsx, or ~old.csv, is no user's name."""
    path = Path(name)
    return path if len(path.parts) == 1 and path.suffix else Path(os.path.expanduser(path))  # noqa: PTH111


def is_seekable(file: Any) -> bool:
    """On Windows a pipe or the console may claim to be seekable, so the system is asked too."""
    try:
        is_stream = not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
    except OSError, AttributeError, ValueError:  # it is no file of the system's
        is_stream = False
    return not is_stream and getattr(file, "seekable", bool)()


def expand(source: Source) -> list[Source]:
    """The files that a folder or a pattern stands for, in natural order; else the source itself."""
    if not isinstance(source, str | os.PathLike) or source == "-":
        return [source]
    path = as_path(source)
    if path.is_dir():
        found = [
            file
            for file in path.rglob("*")
            if TABLE_SUFFIX.search(file.name)
            and not any(part.startswith((".", "_", "~$")) for part in file.relative_to(path).parts)
        ]
    elif not path.exists() and re.search(r"[*?\[]", str(path).removeprefix(path.drive)):
        # Brackets are more often part of a name, as in "line [2]/*.csv", than a set of letters.
        found = _matches(str(path).replace("[", "[[]")) or _matches(str(path))
    else:
        return [source]
    found = [file for file in found if file.is_file()]
    if not found:
        raise OffkilterError(f"{source}: no table files are there. Check the folder or pattern.")
    return sorted(found, key=natural_key)


def natural_key(file: object) -> str:
    """Puts day2 before day10."""
    return re.sub(r"\d+", lambda n: n[0].zfill(20), str(file))


def name_within(source: Source, file: Source) -> str:
    """A file's path below the folder, or the fixed start of the pattern, that stands for it."""
    start, path = as_path(name_of(source)), Path(name_of(file))
    folder = next(each for each in (start, *start.parents) if each in path.parents)
    return as_unicode(path.relative_to(folder).as_posix())


def as_unicode(name: str) -> str:
    """A file's name may hold bytes of another encoding, which no table can."""
    return name.encode(errors="replace").decode()


def _matches(pattern: str) -> list[Path]:
    """Without the lock file that Excel keeps beside an open workbook."""
    paths = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207
    return [path for path in paths if not path.name.startswith("~$")]


@dataclass(frozen=True)
class Opened:
    stream: io.BufferedReader[Any]
    path: Path | None  # set if the bytes of the stream are those of a regular file
    live: IO[bytes] | None  # set if rows are answered as they arrive, from a pipe

    def blocks(self) -> Iterator[bytes]:
        """Blocks of bounded size. From a pipe, a block is whatever has arrived."""
        while block := self._arrived() if self.live else self.stream.read(BLOCK_BYTES):
            yield block

    def _arrived(self) -> bytes:
        block = bytearray(self.stream.read1(BLOCK_BYTES))
        while len(block) < BLOCK_BYTES and _has_more(self.live):
            if not (more := self.stream.read1(BLOCK_BYTES)):
                break
            block += more
        return bytes(block)


def _has_more(pipe: Any) -> bool:
    try:
        return bool(select.select([pipe], [], [], 0.005)[0])
    except OSError, ValueError, TypeError:  # Windows pipes and plain objects cannot be asked
        return False


class _Borrowed(io.RawIOBase):
    """Any binary file object as a raw stream that can be buffered and is never closed."""

    def __init__(self, file: Any, is_live: bool = False) -> None:
        self._file, self._read = file, getattr(file, "read1", file.read)
        if is_live:
            self._read = partial(stopping.until_stopped, self._read)

    def readable(self) -> bool:
        return True

    def readall(self) -> bytes:
        return self._file.read()

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def opened(source: Source, *, whole: bool) -> Iterator[Opened]:
    """The source's bytes, unpacked. Errors raised within are given the source's name."""
    try:
        with ExitStack() as stack:
            yield _open(source, stack, whole)
    except OffkilterError as error:
        raise OffkilterError(f"{name_of(source)}: {error}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise OffkilterError(
            f"{name_of(source)}: the packed data is damaged or cut off. Copy or export it again."
        ) from error
    except OSError as error:
        is_locked = isinstance(error, PermissionError)  # what Windows says of a file in use
        step = (
            "Close it in other programs, or check who may read it"
            if is_locked
            else "Check the path"
        )
        raise OffkilterError(
            f"{name_of(source)}: cannot be read ({error.strerror or error}). {step}."
        ) from error


def _open(source: Source, stack: ExitStack, whole: bool) -> Opened:
    path = None
    file: IO[bytes]
    if source == "-":
        file = sys.stdin.buffer
    elif isinstance(source, str | os.PathLike):
        path = as_path(source).absolute()
        file = stack.enter_context(path.open("rb"))
        path = path if path.is_file() else None
    elif isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
        raise OffkilterError("give a path, '-', or a file opened in binary mode ('rb').")
    else:
        file = source
    if path is None and hasattr(signal, "siginterrupt"):
        # polars asks for interrupted reads to resume, which makes a silent pipe deaf to Ctrl-C.
        signal.siginterrupt(signal.SIGINT, True)
    live = None if whole or is_seekable(file) else file
    stream = io.BufferedReader(_Borrowed(file, live is not None), 1 << 16)
    if stream.peek(2)[:2] != b"\x1f\x8b":
        return Opened(stream, path, live)
    packed: IO[bytes] = io.BytesIO(_within_limits(stream.read())) if whole else stream
    return Opened(io.BufferedReader(_Borrowed(gzip.GzipFile(fileobj=packed)), 1 << 16), None, None)


def _within_limits(packed: bytes) -> bytes:
    """Measure before keeping anything, since gzip's own record of the size cannot be trusted."""
    size = 0
    with gzip.GzipFile(fileobj=io.BytesIO(packed)) as file:
        while block := file.read(BLOCK_BYTES):
            size += len(block)
            limits.check_unpacked(size, len(packed))
    return packed
