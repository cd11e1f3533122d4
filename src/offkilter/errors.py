"""The error and the warning that offkilter raises."""


class OffkilterError(ValueError):
    """Input that cannot be used. The message names the cause and the next step."""


class OffkilterWarning(UserWarning):
    """The work went ahead, but something in the input deserves a look."""
