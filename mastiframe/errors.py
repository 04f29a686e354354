"""Errors whose messages are for users. Any other exception type indicates a bug."""

from pathlib import Path


class MastiframeError(Exception):
    """An error that the user can correct, with a one-line message."""


class UsageError(MastiframeError):
    """An invalid argument or setting. Nothing has been processed."""


class ConflictError(MastiframeError):
    """Another user has changed the same record since it was read. Nothing has been written."""


class NotFoundError(MastiframeError):
    """The requested record does not exist, or no longer does."""


class InputError(MastiframeError):
    """One file cannot be used. `cause` says what was found and what to do next."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"
