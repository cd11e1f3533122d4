"""The error and the warning that offkilter raises."""

import inspect
import warnings


class OffkilterError(ValueError):
    """Input that cannot be used. The message names the cause and the next step."""


class OffkilterWarning(UserWarning):
    """The work went ahead, but something in the input deserves a look."""


def warn(message: str) -> None:
    """Give an `OffkilterWarning` that points at the caller's line, not at ours."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("offkilter."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, OffkilterWarning, stacklevel=level)
