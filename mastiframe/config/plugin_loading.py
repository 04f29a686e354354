"""Load the installed plugins, and call their hooks so that a faulty one affects no other."""

import logging
from collections.abc import Iterator
from functools import cache
from importlib.metadata import entry_points
from types import SimpleNamespace
from typing import Any

import pluggy

from mastiframe.domain.validation import suggest_choice
from mastiframe.sdk import hookspecs
from mastiframe.sdk.hookspecs import Component

PROJECT_NAME = "mastiframe"
_HOOK_NAMES = [name for name in vars(hookspecs) if name.startswith(f"{PROJECT_NAME}_")]

log = logging.getLogger("mastiframe")


class _PluginManager(pluggy.PluginManager):
    def register(self, plugin: object, name: str | None = None) -> str | None:
        registered_name = super().register(plugin, name)
        for error in self.find_hook_errors(plugin):
            log.warning("In the plugin %s, %s", registered_name, error)
        return registered_name

    def find_hook_errors(self, plugin: object) -> Iterator[str]:
        """Describe each function of `plugin` that is meant as a hook, but will never be called."""
        callers = {caller.name: caller for caller in self.get_hookcallers(plugin) or ()}
        for name, caller in callers.items():
            hooks = (hook for hook in caller.get_hookimpls() if hook.plugin is plugin)
            if name not in _HOOK_NAMES and not all(hook.optionalhook for hook in hooks):
                yield f"{name} is not a hook; {suggest_choice(name, _HOOK_NAMES)}"
        for name in _HOOK_NAMES:
            if name not in callers and callable(getattr(plugin, name, None)):
                yield f"{name} is never called; decorate it with @mastiframe.hookimpl"


@cache
def get_plugin_manager() -> _PluginManager:
    manager = _PluginManager(PROJECT_NAME)
    manager.add_hookspecs(hookspecs)
    for entry in entry_points(group=PROJECT_NAME):
        # Reading `dist.name` imports the email package, which costs a tenth of a short run.
        is_built_in = entry.module.startswith(f"{PROJECT_NAME}.plugins.")
        package = PROJECT_NAME if is_built_in else entry.dist.name if entry.dist else entry.module
        try:
            manager.register(entry.load(), f"{package}:{entry.name}")
        except Exception as error:
            log.warning("Skipping the plugin %s of %s: %r", entry.name, package, error)
            # pluggy keeps the hooks that it had accepted before the one that it refused.
            manager.unregister(name=f"{package}:{entry.name}")
    return manager


def _list_components(result: Any) -> list[Component]:
    """Return one hook's `result` as a list. Raises `TypeError` if it holds anything else."""
    items = [result] if isinstance(result, Component) else list(result or ())
    for item in items:
        if not isinstance(item, Component):
            raise TypeError(f"a hook must return mastiframe.Component objects, not {item!r}")
    return items


def _call_wrapper(wrapper: pluggy.HookImpl, hook_name: str, results: list[list[Component]]) -> Any:
    """Run `wrapper` around hooks that return `results`, and return the list that it gives.

    It gets a manager of its own, so that its failure loses none of the results.
    """
    manager = pluggy.PluginManager(PROJECT_NAME)
    manager.register(SimpleNamespace(**{hook_name: wrapper.function}))
    hooks = [lambda result=result: list(result) for result in results]
    return getattr(manager.hook, hook_name).call_extra(hooks, {})


def collect_components(hook_name: str) -> list[tuple[str, Component]]:
    """Return `(package, component)` for each component that `hook_name` returns."""
    manager = get_plugin_manager()
    results: list[list[Component]] = []
    components: list[tuple[str, Component]] = []
    # pluggy lists wrappers last, the innermost first.
    for hook in getattr(manager.hook, hook_name).get_hookimpls():
        package = hook.plugin_name.partition(":")[0]
        try:
            if hook.wrapper or hook.hookwrapper:
                # pluggy orders results from the last plugin to the first.
                wrapped = reversed(list(_call_wrapper(hook, hook_name, results)))
                results = [_list_components(result) for result in wrapped]
                owners = {id(item): owner for owner, item in components}
                components = [(owners.get(id(c), package), c) for result in results for c in result]
            else:
                results.append(_list_components(hook.function()))
                components += [(package, item) for item in results[-1]]
        except Exception as error:
            log.warning("Skipping the plugin %s: %r", hook.plugin_name, error)
            manager.unregister(name=hook.plugin_name)
    return components
