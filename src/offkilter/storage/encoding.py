"""Fitted objects as a JSON tree and a list of arrays, and back. Nothing in either is run."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from offkilter.stored import Stored

_NUMERIC_KINDS = "biuf"


@dataclass(eq=False)
class Record:
    """A stored object as plain data, which a migration may change."""

    tag: str
    fields: dict[str, Any]


class Encoder:
    """An object or array that is held twice is written once."""

    def __init__(self) -> None:
        self.arrays: list[bytes] = []
        self.objects: list[dict[str, Any]] = []
        self._written: dict[int, tuple[Any, Any]] = {}  # holds each, so that its id stays its own

    def encode(self, value: Any) -> Any:
        if isinstance(value, Stored | np.ndarray):
            if id(value) not in self._written:
                write = self._object if isinstance(value, Stored) else self._array
                self._written[id(value)] = value, write(value)
            return self._written[id(value)][1]
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if isinstance(value, tuple):
            return [self.encode(item) for item in value]
        if isinstance(value, list):
            return {"list": [self.encode(item) for item in value]}
        if isinstance(value, dict):
            return {"dict": {key: self.encode(item) for key, item in value.items()}}
        if value is None or isinstance(value, str | int | float):
            return value
        raise TypeError(f"A model file cannot hold a {type(value).__name__}.")

    def _object(self, value: Any) -> dict[str, int]:
        parts = {field.name: self.encode(getattr(value, field.name)) for field in fields(value)}
        if value.tag is None:
            raise TypeError(f"{type(value).__name__} has no tag, so a model file cannot hold it.")
        self.objects.append({"class": value.tag, "fields": parts})
        return {"object": len(self.objects) - 1}

    def _array(self, value: Any) -> dict[str, Any]:
        if value.dtype.kind not in _NUMERIC_KINDS:
            raise TypeError(f"A model file cannot hold an array of {value.dtype}.")
        # The order is kept because BLAS rounds differently in each.
        order = "F" if value.flags.f_contiguous and not value.flags.c_contiguous else "C"
        dtype = value.dtype.newbyteorder("<")
        self.arrays.append(value.astype(dtype, copy=False).tobytes(order))
        at = len(self.arrays) - 1
        return {"array": at, "dtype": dtype.str, "shape": list(value.shape), "order": order}


class Decoder:
    """Gives records. Objects are listed after all that they hold, so they are read in order."""

    def __init__(self, objects: list[dict[str, Any]], read_array: Callable[[int], bytes]) -> None:
        self._read_array = read_array
        self._arrays: dict[int, np.ndarray] = {}
        self._objects: list[Record] = []
        for entry in objects:
            parts = {name: self.decode(value) for name, value in entry["fields"].items()}
            self._objects.append(Record(entry["class"], parts))

    def decode(self, value: Any) -> Any:
        match value:
            case list():
                return tuple(self.decode(item) for item in value)
            case {"object": int(at)}:
                return self._objects[at]
            case {"array": int(at), "dtype": str(dtype), "shape": shape, "order": order}:
                if at not in self._arrays:
                    self._arrays[at] = self._array(at, np.dtype(dtype), shape, order)
                return self._arrays[at]
            case {"float": str(text)}:
                return float(text)
            case {"list": items}:
                return [self.decode(item) for item in items]
            case {"dict": items}:
                return {key: self.decode(item) for key, item in items.items()}
            case dict():
                raise ValueError(f"unknown entry {sorted(value)}")
        return value

    def _array(self, at: int, dtype: np.dtype, shape: list[int], order: Any) -> np.ndarray:
        if dtype.kind not in _NUMERIC_KINDS:
            raise ValueError(f"an array of {dtype}")
        flat = np.frombuffer(self._read_array(at), dtype)
        return flat.astype(dtype.newbyteorder("=")).reshape(shape, order=order)


def rebuilt(value: Any, build: Callable[[Record], Any], done: dict[Record, Any]) -> Any:
    """With `build` applied once to each record, the innermost first."""
    if isinstance(value, tuple):
        return tuple(rebuilt(item, build, done) for item in value)
    if not isinstance(value, Record):
        return value
    if value not in done:
        parts = {name: rebuilt(part, build, done) for name, part in value.fields.items()}
        done[value] = build(Record(value.tag, parts))
    return done[value]
