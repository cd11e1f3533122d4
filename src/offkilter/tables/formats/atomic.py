"""Writing a file so that it is either whole or as it was."""

import errno
import ntpath
import os
import secrets
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from offkilter.errors import OffkilterError
from offkilter.tables.formats.sources import as_path

Destination = str | os.PathLike[str]

_IS_WINDOWS = os.name == "nt"
_PAUSES = (0.05, 0.1, 0.25, 0.5, 1)  # seconds


def check_path(destination: Destination, protect: Iterable[Destination] = ()) -> None:
    """Refuse a path that cannot be written, or that is one of the inputs in `protect`."""
    if destination != "-":
        with _naming(destination):
            _check_path(destination, protect)


def _check_path(destination: Destination, protect: Iterable[Destination]) -> None:
    path = _resolved(destination)
    with suppress(FileNotFoundError, NotADirectoryError):
        path.stat()  # `exists` and `is_dir` would hide a name that the system refuses
    if path.is_dir():
        raise OffkilterError(f"{destination} is a folder. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise OffkilterError(f"{destination}: the folder {path.parent} does not exist. Create it.")
    if _is_special(path):
        return
    if _IS_WINDOWS and ntpath.isreserved(path.name):  # 12:30.csv would be hidden within a file 12
        raise OffkilterError(
            f'{destination}: Windows allows no name with : * ? " < > or |, nor one such as CON or '
            "AUX. Give another name."
        )
    for source in [protect] if isinstance(protect, str | os.PathLike) else protect:
        if path.exists() and _is_same(path, source):
            raise OffkilterError(
                f"{destination} is also an input, and an input is never overwritten. "
                "Give another name for the output."
            )
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise OffkilterError(f"{destination} may not be written. Give another name or folder.")
    if _IS_WINDOWS and path.exists():
        path.open("r+b").close()  # a file that is open in Excel cannot be replaced either


@contextmanager
def atomic_write(
    destination: Destination, protect: Iterable[Destination] = (), *, in_place: bool = False
) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `destination` only if the block ends without error.

    Standard output ("-"), devices and named pipes are written directly, and so is a file
    `in_place`. A link is followed.
    """
    check_path(destination, protect)
    with _naming(destination):
        if destination == "-":
            sys.stdout.flush()
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif _is_special(path := _resolved(destination)):
            with path.open("ab") as file:
                yield file
        else:
            with path.open("wb") if in_place else _replacing(path) as file:
                yield file


@contextmanager
def _naming(destination: Destination) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # the reader has had enough, which is no fault
        raise
    except OSError as error:
        if _IS_WINDOWS and destination == "-" and error.errno == errno.EINVAL:  # its word for that
            raise BrokenPipeError from error
        raise OffkilterError(
            f"{destination} could not be written ({error.strerror or error}). "
            "Check the name, that the disk has room, and that no other program has the file open."
        ) from error


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    draft = path.with_name(f".{path.name[:40]}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                with suppress(PermissionError):  # some network and USB drives have no modes
                    draft.chmod(stat.S_IMODE(path.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        _rename(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _rename(draft: Path, path: Path) -> None:
    """Windows renames nothing that is open, as a new file briefly is in a virus scanner."""
    for pause in _PAUSES if _IS_WINDOWS else ():
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    draft.replace(path)


def _resolved(destination: Destination) -> Path:
    path = as_path(destination)
    return path if _is_special(path) else Path(os.path.realpath(path))


def _is_special(path: Path) -> bool:
    is_descriptor = str(path).startswith(("/dev/std", "/dev/fd/"))
    return is_descriptor or (path.exists() and not path.is_file() and not path.is_dir())


def _is_same(path: Path, source: Destination) -> bool:
    try:
        status = os.fstat(0) if source == "-" else as_path(source).stat()
    except OSError:
        return False
    if not status.st_ino:  # some network drives do not number their files
        return source != "-" and _resolved(source) == path
    return os.path.samestat(path.stat(), status)
