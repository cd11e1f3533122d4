"""The error and the warning that offkilter raises."""

import inspect
import warnings


class OffkilterError(ValueError):
    """Input that cannot be used. The message names the cause and the next step.

    Example
    -------
    >>> try:
    ...     ok.Auto().fit(good).check(today.drop("width"))
    ... except ok.OffkilterError as error:
    ...     print("width" in str(error))
    True
    """


class OffkilterWarning(UserWarning):
    """The work went ahead, but something in the input deserves a look.

    Example
    -------
    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=ok.OffkilterWarning):
    ...     model = ok.Hotelling().fit(good)  # would stop at anything doubtful
    """


def warn(message: str) -> None:
    """Give an `OffkilterWarning` that points at the caller's line, not at ours."""
    frame, level = inspect.currentframe(), 1
    ours = ("offkilter.", "numpy.")  # np.errstate wraps some of our methods
    while frame is not None and frame.f_globals.get("__name__", "").startswith(ours):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, OffkilterWarning, stacklevel=level)
