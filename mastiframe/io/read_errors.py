"""Translation of decoder, operating-system and limit errors into `InputError`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mastiframe.errors import InputError
from mastiframe.limits import LimitExceededError


class DecodeError(Exception):
    """Invalid content, raised by code that has bytes but no path. `advice` is the remedy."""

    def __init__(self, cause: str, advice: str = "copy it from the camera again") -> None:
        super().__init__(f"{cause}; {advice}")


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Raise `InputError` for `path` on a `DecodeError`, an exceeded limit or an `OSError`."""
    try:
        yield
    except (DecodeError, LimitExceededError) as error:
        raise InputError(path, str(error)) from None
    except OSError as error:
        cause = f"cannot be read ({error.strerror or error}); check that it is there and readable"
        raise InputError(Path(error.filename or path), cause) from error


@contextmanager
def translate_decoder_errors(cause: str, *advice: str) -> Iterator[None]:
    """Raise `DecodeError(cause, advice)` on any error of a library that decodes untrusted bytes."""
    try:
        yield
    except (DecodeError, LimitExceededError):
        raise
    except Exception as error:  # decoders raise every exception type, and document none
        raise DecodeError(cause, *advice) from error
