"""The base of every fitted object, which is what lets a model be saved as plain data."""

from dataclasses import dataclass
from typing import ClassVar, dataclass_transform


@dataclass_transform(frozen_default=True, eq_default=False)
class Stored:
    """A frozen dataclass whose fields are all that a model file keeps of it.

    A field holds a numeric array, a number, a string, None, another `Stored`, or a tuple of
    those. Anything derived, such as a search index, belongs in a `functools.cached_property`.
    Class and field names are part of the file format.
    """

    classes: ClassVar[dict[str, type[Stored]]] = {}

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False, repr=False)(cls)
        if cls.__module__.startswith("offkilter."):
            Stored.classes[cls.__name__] = cls
