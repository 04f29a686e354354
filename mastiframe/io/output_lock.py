"""Exclusive use of an output directory by one run.

The lock is the operating system's, so it ends with its process and a killed run blocks nothing.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any

from mastiframe.errors import UsageError
from mastiframe.io.writers import (
    DEFAULT_ROOT,
    LOCK_FILE,
    check_output_paths,
    remove_temporary_files,
)

# A verb may call another verb with the same directory, as `demo` calls `screen`.
_locked_directories: ContextVar[frozenset[Path]] = ContextVar("locked", default=frozenset())


@contextmanager
def _hold_lock(lock_path: Path, output_directory: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(lock_path, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        advice = "wait for it to finish, or choose another --out"
        raise UsageError(f"another run is writing to {output_directory}; {advice}") from None
    try:
        yield
    finally:
        # Unlinked before the release, so that no other run can hold a lock on the removed inode.
        with suppress(OSError):
            lock_path.unlink()
        lock.release()


def _remove_if_empty(directories: list[Path]) -> None:
    for directory in directories:
        with suppress(OSError):
            directory.rmdir()


@contextmanager
def lock_output_directory(output_directory: Path, *, staged: bool = False) -> Iterator[None]:
    """Raise `UsageError` if another run holds `output_directory`, and otherwise hold it.

    A `staged` directory is built elsewhere and renamed when complete, so its lock file is beside
    it. Directories that were created for the run are removed if they stay empty.
    """
    resolved = output_directory.resolve()
    if resolved in _locked_directories.get():
        yield
        return
    check_output_paths(output_directory, (), overwrite=False)
    inner, sibling = resolved / LOCK_FILE, resolved.parent / f".{resolved.name}.lock"
    lock_path, other_lock_path = (sibling, inner) if staged else (inner, sibling)
    created = [path for path in lock_path.parents if not path.exists()]
    if output_directory.parent == DEFAULT_ROOT:  # reserved by `create_run_directory`
        created += [output_directory, DEFAULT_ROOT]
    with ExitStack() as stack:
        stack.callback(_remove_if_empty, created)
        lock_path.parent.mkdir(parents=True, exist_ok=True)
        stack.enter_context(_hold_lock(lock_path, output_directory))
        if other_lock_path.exists():
            with _hold_lock(other_lock_path, output_directory):
                pass
        remove_temporary_files(resolved)
        token = _locked_directories.set(_locked_directories.get() | {resolved})
        stack.callback(_locked_directories.reset, token)
        yield


def lock_output[**P, R](verb: Callable[P, R]) -> Callable[P, R]:
    """Decorate `verb` to hold the directory in its `out` parameter, unless that is None."""
    # `inspect.signature` would evaluate the annotations, and so resolve their lazy imports.
    index = verb.__code__.co_varnames.index("out")

    @wraps(verb)
    def run_locked(*args: P.args, **kwargs: P.kwargs) -> R:
        out: Any = args[index] if index < len(args) else kwargs.get("out")
        with nullcontext() if out is None else lock_output_directory(Path(out)):
            return verb(*args, **kwargs)

    return run_locked
