"""What every verb does with its `overrides` before it runs."""

__lazy_modules__ = ["mastiframe.config.mappings"]

from collections.abc import Callable, Collection, Mapping
from functools import wraps
from inspect import unwrap
from pathlib import Path

from mastiframe.config.mappings import expand_saved_config, format_overrides
from mastiframe.config.overrides import Override
from mastiframe.errors import UsageError

Overrides = Collection[str]
"""A list of `key=value` strings, or a dict such as `{"folds.count": 3}`."""


def expand_overrides[**P, R](verb: Callable[P, R]) -> Callable[P, R]:
    """Decorate `verb`, so that its keyword `overrides` arrives as a list of `key=value` strings.

    `config=PATH` is replaced by the settings saved there, and gives the default of `model`.
    """
    # `inspect.signature` would evaluate the annotations, and so resolve their lazy imports.
    takes_model = "model" in unwrap(verb).__kwdefaults__

    @wraps(verb)
    def run_expanded(*args: P.args, **kwargs: P.kwargs) -> R:
        overrides = kwargs.get("overrides") or ()
        if isinstance(overrides, Mapping):
            overrides = format_overrides(overrides, is_sweep=verb.__name__ == "sweep")
        if isinstance(overrides, str) or not isinstance(overrides, Collection):
            raise UsageError(f"overrides must be a list, such as [{overrides!r}], or a dict")
        paths = [o.value for o in map(Override.parse, overrides) if o.key == "config" and o.value]
        overrides = [text for text in overrides if Override.parse(text).key != "config"]
        if paths:
            overrides, model = expand_saved_config(Path(paths[-1]), overrides)
            if takes_model and kwargs.get("model") is None:
                kwargs["model"] = model
        kwargs["overrides"] = overrides
        return verb(*args, **kwargs)

    return run_expanded
