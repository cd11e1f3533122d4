"""The base of every fitted object, which is what lets a model be saved as plain data."""

from dataclasses import dataclass
from typing import ClassVar, dataclass_transform


@dataclass_transform(frozen_default=True, eq_default=False)
class Stored:
    """A frozen dataclass whose fields are all that a model file keeps of it.

    A field holds a numeric array, a number, a string, None, another `Stored`, or a tuple of
    those. Anything derived, such as a search index, belongs in a `functools.cached_property`.

    A model file is checked against the fields' annotations. An array may name its axes, as in
    `Annotated[Floats, "n P"]`. P counts the numbers that reach the part, C its categories and L
    their levels, with an unseen one for each. Any other letter is a size that the part's arrays
    share, which is 1 or more unless it is j or k. `Annotated[Ints, "k < P"]` holds k indices of
    numbers.

    Parameters
    ----------
    tag : given in the class statement; the type's name in a model file. It and the field names
        are part of the format. A type without one cannot be saved.

    Examples
    --------
    >>> from offkilter.stored import Stored
    >>> class Interval(Stored):
    ...     low: float
    ...     high: float
    >>> Interval(1.0, 2.5).high
    2.5
    """

    types: ClassVar[dict[str, type[Stored]]] = {}
    tag: ClassVar[str | None] = None

    def __init_subclass__(cls, tag: str | None = None) -> None:
        dataclass(frozen=True, eq=False, repr=False)(cls)
        cls.tag = tag
        if tag is not None and Stored.types.setdefault(tag, cls) is not cls:
            raise TypeError(f"The tag {tag!r} already belongs to {Stored.types[tag].__name__}.")
