"""Saving and loading a fitted detector: a zip of one JSON document and raw arrays."""

import json
import zipfile
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

import offkilter
from offkilter.errors import OffkilterError
from offkilter.storage.encoding import Decoder, Encoder, Record, rebuilt
from offkilter.storage.migrations import MIGRATIONS
from offkilter.storage.validation import check_fields, validate
from offkilter.stored import Stored
from offkilter.tables.formats.sources import TABLE_SUFFIX, as_path
from offkilter.tables.writing import atomic_write

FORMAT_VERSION = len(MIGRATIONS) + 1
MAX_ARRAY_BYTES = 4 << 30
MAX_DOCUMENT_BYTES = 256 << 20
_DOCUMENT = "offkilter-model.json"


class Saved(NamedTuple):
    name: str  # of a class that offkilter exports
    parameters: dict[str, Any]
    state: dict[str, Any]


def write(path: str | PathLike[str], saved: Saved) -> None:
    if TABLE_SUFFIX.search(str(path)):
        raise OffkilterError(f"{path} is the name of a table. End the model's with .okm.")
    encoder = Encoder()
    document = {
        "format_version": FORMAT_VERSION,
        "detector": saved.name,
        "parameters": encoder.encode({k: _plain(v) for k, v in saved.parameters.items()}),
        "state": encoder.encode(saved.state),
        "objects": encoder.objects,
    }
    text = json.dumps(document, allow_nan=False).encode()
    _require_size(path, len(text), sum(map(len, encoder.arrays)))
    members = {_DOCUMENT: text} | {f"arrays/{at}": data for at, data in enumerate(encoder.arrays)}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for member, data in members.items():
            # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED, 1)


def read[Result](path: str | PathLike[str], restore: Callable[[Saved], Result]) -> Result:
    """What `restore` makes of the file. Whatever it trips on counts as damage."""
    try:
        file = as_path(path).open("rb")
    except OSError as error:
        raise OffkilterError(f"{path}: {error.strerror}. Check the model's path.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
            _require_size(path, sizes[_DOCUMENT], sum(sizes.values()) - sizes[_DOCUMENT])
            return restore(_decoded(path, json.loads(_read(archive, _DOCUMENT)), archive))
    except OffkilterError:
        raise
    except Exception as error:  # damage shows as whatever the zip, JSON or array reader trips on
        raise OffkilterError(
            f"{path} is damaged, cut off or not an offkilter model ({type(error).__name__}: "
            f"{str(error)[:80]}). Restore it from a copy, or fit the model again."
        ) from error


def is_model_file(path: str | PathLike[str]) -> bool:
    """By its name or its first bytes, so that a cut-off model is not read as a table."""
    path = as_path(path)
    if path.suffix.lower() == ".okm":
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(64)[30:].startswith(_DOCUMENT.encode())


def _decoded(path: Any, document: dict[str, Any], archive: zipfile.ZipFile) -> Saved:
    if (version := document["format_version"]) > FORMAT_VERSION:
        raise OffkilterError(
            f"{path} has model format {version}, and this offkilter reads up to "
            f"{FORMAT_VERSION}. Upgrade offkilter."
        )
    decoder = Decoder(document["objects"], lambda at: _read(archive, f"arrays/{at}"))
    state = Record("state", decoder.decode(document["state"]))
    for migration in MIGRATIONS[version - 1 :]:
        state = rebuilt(state, migration, {})
    getattr(offkilter, document["detector"])  # importing a method registers its types
    built: dict[Record, Any] = {}
    fields = {name: rebuilt(part, _instance, built) for name, part in state.fields.items()}
    validate(fields)
    return Saved(document["detector"], decoder.decode(document["parameters"]), fields)


def _instance(record: Record) -> Stored:
    try:
        part = Stored.types[record.tag](**record.fields)
    except OffkilterError as error:  # its advice would be about fitting
        raise ValueError(f"{record.tag!r} is out of range") from error
    check_fields(part)
    return part


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    """Asking for the declared size bounds what a lying header can make us unpack."""
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size + 1)


def _require_size(path: Any, document: int, arrays: int) -> None:
    if document > MAX_DOCUMENT_BYTES or arrays > MAX_ARRAY_BYTES:
        raise OffkilterError(
            f"{path}: a model file may unpack to {MAX_ARRAY_BYTES >> 30} GiB of arrays and "
            f"{MAX_DOCUMENT_BYTES >> 20} MiB of JSON, and this one is larger. Fit on fewer rows."
        )


def _plain(parameter: Any) -> Any:
    if isinstance(parameter, np.random.RandomState | np.random.Generator):
        return None
    if isinstance(parameter, Mapping):
        return {str(key): value for key, value in parameter.items()}
    if isinstance(parameter, Iterable) and not isinstance(parameter, str | tuple):
        return list(parameter)
    return parameter
