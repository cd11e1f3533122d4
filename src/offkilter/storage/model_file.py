"""Saving and loading a fitted detector: a zip of one JSON document and raw arrays."""

import json
import zipfile
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import offkilter
from offkilter.errors import OffkilterError
from offkilter.storage.encoding import Decoder, Encoder
from offkilter.tables.formats.sources import TABLE_SUFFIX
from offkilter.tables.writing import atomic_write

if TYPE_CHECKING:
    from offkilter.detectors.base import Detector

FORMAT_VERSION = 1
MAX_ARRAY_BYTES = 4 << 30
MAX_DOCUMENT_BYTES = 256 << 20
# Scoring more fitted rows than this would make saving slower than fitting.
MAX_TRAINING_SCORES = 100_000
_DOCUMENT = "offkilter-model.json"


def save(model: Detector, path: str | PathLike[str]) -> None:
    name = type(model).__name__
    if name == "Wrapped" or getattr(offkilter, name, None) is not type(model):
        raise OffkilterError(
            f"{name} cannot be saved as a model file, which holds only data and could not bring "
            "another library's or your own code back. Pickle it, or fit one of offkilter's methods."
        )
    if TABLE_SUFFIX.search(str(path)):
        raise OffkilterError(f"{path} is the name of a table. End the model's with .okm.")
    encoder = Encoder()
    document = {
        "format_version": FORMAT_VERSION,
        "detector": name,
        "parameters": encoder.encode({k: _plain(v) for k, v in model.get_params().items()}),
        "state": encoder.encode(model._saved_state(MAX_TRAINING_SCORES)),
        "objects": encoder.objects,
    }
    text = json.dumps(document, allow_nan=False).encode()
    _require_size(path, len(text), sum(map(len, encoder.arrays)))
    members = {_DOCUMENT: text} | {f"arrays/{at}": data for at, data in enumerate(encoder.arrays)}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for member, data in members.items():
            # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED, 1)


def load(path: str | PathLike[str]) -> Detector:
    """Open a model that `save` wrote, in this version or any earlier one. It runs no code."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise OffkilterError(f"{path}: {error.strerror}. Check the model's path.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
            _require_size(path, sizes[_DOCUMENT], sum(sizes.values()) - sizes[_DOCUMENT])
            return _build(path, json.loads(_read(archive, _DOCUMENT)), archive)
    except OffkilterError:
        raise
    except Exception as error:  # damage shows as whatever the zip, JSON or array reader trips on
        raise OffkilterError(
            f"{path} is damaged, cut off or not an offkilter model ({type(error).__name__}: "
            f"{str(error)[:80]}). Restore it from a copy, or fit the model again."
        ) from error


def is_model_file(path: str | PathLike[str]) -> bool:
    """By its name or its first bytes, so that a cut-off model is not read as a table."""
    path = Path(path)
    if path.suffix.lower() == ".okm":
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(64)[30:].startswith(_DOCUMENT.encode())


def _build(path: Any, document: dict[str, Any], archive: zipfile.ZipFile) -> Detector:
    from offkilter.detectors.base import Detector

    if document["format_version"] > FORMAT_VERSION:
        raise OffkilterError(
            f"{path} has model format {document['format_version']}, and this offkilter reads up "
            f"to {FORMAT_VERSION}. Upgrade offkilter."
        )
    kind = getattr(offkilter, document["detector"])
    if not issubclass(kind, Detector):
        raise TypeError(f"{document['detector']!r} is not a detector")
    decoder = Decoder(document["objects"], lambda at: _read(archive, f"arrays/{at}"))
    model = kind(**decoder.decode(document["parameters"]))
    model._restore_state(decoder.decode(document["state"]))
    return model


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
    if isinstance(parameter, Iterable) and not isinstance(parameter, str | tuple):
        return list(parameter)
    return parameter
