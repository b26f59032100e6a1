"""The errors that a user can cause. Each message names the cause and, where there is one, the fix."""


class StreamlearnError(Exception):
    """A failure that one line explains; the command line prints it without a traceback."""


class SettingsError(StreamlearnError, ValueError):
    """A setting or an option is wrong."""


class InputError(StreamlearnError, ValueError):
    """A file or an array cannot be read as rounds."""


class Rejected(StreamlearnError, ValueError):
    """A message was refused and changed nothing. `reason` is a short fixed code."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"


class StoreError(StreamlearnError):
    """The state directory cannot be used."""


class BrokerError(StreamlearnError):
    """The broker cannot be reached, or refused something."""


class NotYet(Exception):
    """A stream cannot take this now, and nothing has changed. Try again when the cause is over."""


class Compiling(NotYet):
    """A rule is being compiled elsewhere."""


class Rebuilding(NotYet):
    """The stream is learning again from a revised outcome, a slice at a time."""
