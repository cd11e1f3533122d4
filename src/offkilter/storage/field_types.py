"""What a field's annotation asks of a value from a model file."""

from functools import cache
from typing import (
    Annotated,
    Any,
    Literal,
    TypeAliasType,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np
from numpy.typing import NDArray


@cache
def annotations_of(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def axes_of(annotation: Any) -> str | None:
    """The "n P" of `Annotated[Floats, "n P"]`, optional or not."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Union:
        return next(filter(None, map(axes_of, arguments)), None)
    return arguments[1] if origin is Annotated else None


def conforms(value: Any, annotation: Any) -> bool:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        return conforms(value, annotation.__value__)
    if isinstance(annotation, TypeVar):
        return conforms(value, annotation.__bound__ or Any)
    if origin is Annotated:
        return conforms(value, arguments[0])
    if origin is NDArray:
        return isinstance(value, np.ndarray) and np.issubdtype(value.dtype, arguments[0])
    if origin is Union:
        return any(conforms(value, each) for each in arguments)
    if origin is Literal:
        return isinstance(value, str | int) and value in arguments
    if origin is tuple and isinstance(value, tuple):
        kinds = arguments[:1] * len(value) if ... in arguments else arguments
        return len(kinds) == len(value) and all(map(conforms, value, kinds, strict=True))
    if origin is not None:
        return conforms(value, origin)
    if annotation in (int, float) and isinstance(value, int):
        return abs(value) < 2**63
    return annotation is Any or isinstance(value, annotation)
