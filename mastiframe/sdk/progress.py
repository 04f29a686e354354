"""A progress bar on standard error."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial


@contextmanager
def show_progress(title: str, total: float) -> Iterator[Callable[[float], None]]:
    """Show a bar named `title` while the context is open, if standard error is a terminal.

    Yields:
        A function that advances the bar by its argument. The bar is full at `total`.
    """
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        yield partial(bar.advance, bar.add_task(title, total=total))


def track_progress[Item](title: str, items: Sequence[Item]) -> Iterator[Item]:
    """Yield `items`, and advance a bar named `title` after each."""
    with show_progress(title, len(items)) as advance:
        for item in items:
            yield item
            advance(1)
