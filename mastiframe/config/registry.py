"""The one place where a name in a config becomes an object."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from mastiframe.config.plugin_loading import collect_components
from mastiframe.domain.validation import suggest_choice, validate_choice
from mastiframe.errors import UsageError
from mastiframe.sdk.hookspecs import Component

STAGES = ("source", "segmenter", "extractor", "classifier", "rule")
KINDS = (*STAGES, "network", "selector", "sampler", "simulator", "identifier")
RUNTIME_PACKAGE = "your own code"
"""The `package` of a component that `register` added."""

_DEFAULT_NEEDS = {"segmenter": ("frames",), "extractor": ("frames", "masks")}
_DEFAULT_GIVES = {
    "source": ("frames",),
    "segmenter": ("masks",),
    "extractor": ("temperatures",),
    "classifier": ("score",),
}

_from_python: dict[tuple[str, str], Component] = {}


@dataclass(frozen=True, kw_only=True)
class RegisteredComponent(Component):
    """A `Component` with its kind and package, and with defaults in `needs` and `gives`."""

    kind: str
    package: str
    needs: tuple[str, ...]
    gives: tuple[str, ...]

    def load(self) -> Callable[..., Any]:
        """Import the factory. Raises `UsageError` if that fails."""
        try:
            return resolve_name(self.factory) if isinstance(self.factory, str) else self.factory
        except (ImportError, AttributeError) as error:
            raise UsageError(
                f"the {self.kind} {self.name} fails to import ({error}); reinstall {self.package}"
            ) from error

    def get_parameters(self) -> dict[str, Any] | None:
        """Return the factory's parameters with their defaults, or None if it accepts any."""
        factory = self.load()
        parameters = inspect.signature(factory).parameters.values()
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            return {parameter.name: parameter.default for parameter in parameters}
        # XGBoost's constructor takes `**kwargs`, and would ignore a mistyped name.
        return factory().get_params() if hasattr(factory, "get_params") else None


def _make_cloning_factory(estimator: Any) -> Callable[..., Any]:
    """Return a factory of unfitted copies, whose settings are the parameters of `estimator`."""
    from sklearn.base import clone

    def create_estimator(**settings: Any) -> Any:
        return clone(template).set_params(**settings)

    template, kind = clone(estimator), inspect.Parameter.KEYWORD_ONLY
    defaults = {key: value for key, value in template.get_params().items() if key.isidentifier()}
    parameters = [inspect.Parameter(key, kind, default=value) for key, value in defaults.items()]
    create_estimator.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return create_estimator


def register(
    kind: str, name: str, factory: str | Callable[..., Any], summary: str = "", **details: Any
) -> None:
    """Add a component to this process, with no package. Registering a name again replaces it.

    Args:
        kind: A config group such as `classifier`.
        name: The identifier that `KIND=NAME` selects.
        factory: A class or function, its import string, or a scikit-learn estimator to clone.
        summary: One line for `list_plugins`.
        details: The other fields of `Component`.

    Raises:
        UsageError: if an argument is invalid, or an installed package provides `name`.
    """
    validate_choice("the kind", kind, KINDS)
    if hasattr(factory, "get_params") and not isinstance(factory, type):
        factory = _make_cloning_factory(factory)
    if not isinstance(factory, str) and not callable(factory):
        raise UsageError(f"register the class {type(factory).__name__}, not an instance of it")
    if not name.isidentifier():
        raise UsageError(f"{name!r} cannot be a name; use letters, digits and underscores")
    if kind == "segmenter" and hasattr(factory, "forward") and not hasattr(factory, "segment"):
        kind = "network"
    if (kind, name) not in _from_python and (other := get_components(kind).get(name)):
        raise UsageError(f"{other.package} already provides the {kind} {name}; choose another name")
    _from_python[kind, name] = Component(name, factory, summary, **details)


def get_components(kind: str) -> dict[str, RegisteredComponent]:
    """Return the components of `kind` by name. Raises `UsageError` for a duplicate name."""
    components: dict[str, RegisteredComponent] = {}
    defaults = {"needs": _DEFAULT_NEEDS.get(kind, ()), "gives": _DEFAULT_GIVES.get(kind, ())}
    runtime = [(RUNTIME_PACKAGE, item) for key, item in _from_python.items() if key[0] == kind]
    for package, item in collect_components(f"mastiframe_{kind}s") + runtime:
        if other := components.get(item.name):
            raise UsageError(
                f"both {other.package} and {package} provide the {kind} {item.name}; "
                "uninstall one of them"
            )
        fields: Any = {key: value for key, value in vars(item).items() if value is not None}
        components[item.name] = RegisteredComponent(kind=kind, package=package, **defaults | fields)
    return components


def list_plugins() -> list[RegisteredComponent]:
    """Return every installed component, with its `kind`, `name`, `package` and `summary`."""
    return [item for kind in KINDS for _, item in sorted(get_components(kind).items())]


def resolve_components(kind: str, section: Mapping[str, Any] | None) -> list[RegisteredComponent]:
    """Look up `section["name"]`: one name, a list, or `auto` for every source of frames."""
    if section is None:
        return []
    components, names = get_components(kind), section["name"]
    if names == "auto":
        return [component for component in components.values() if "frames" in component.gives]
    names = names if isinstance(names, list) else [names]
    for name in map(str, names):
        if name not in components:
            raise UsageError(f"there is no {kind} named {name}; {suggest_choice(name, components)}")
    return [components[name] for name in names]


def create_components(kind: str, section: Mapping[str, Any] | None) -> dict[str, Any]:
    """Instantiate each component that `section` names, with the settings that it accepts."""
    settings = {key: value for key, value in (section or {}).items() if key != "name"}
    instances, valid_keys = {}, set()
    for component in resolve_components(kind, section):
        parameters = component.get_parameters()
        arguments = {k: v for k, v in settings.items() if parameters is None or k in parameters}
        valid_keys |= set(arguments if parameters is None else parameters)
        for key, default in (parameters or {}).items():
            if default is inspect.Parameter.empty and key not in arguments:
                raise UsageError(f"the {kind} {component.name} needs a value for {kind}.{key}")
        instances[component.name] = component.load()(**arguments)
    if kind == "rule" and settings.keys() - valid_keys:
        # A shorter `rule.name` list keeps the settings of the default list's other rules.
        valid_keys.update(*(rule.get_parameters() or () for rule in get_components(kind).values()))
    for key, value in settings.items():
        if value is not None and key not in valid_keys:
            advice = suggest_choice(key, valid_keys)
            raise UsageError(f"{kind}.{key} is not a setting of {' or '.join(instances)}; {advice}")
    return instances


def create_component(kind: str, section: Mapping[str, Any] | None) -> Any:
    """Instantiate the one component that `section` names, or return None for a `null` stage."""
    instances = create_components(kind, section)
    if len(instances) > 1:
        raise UsageError(f"a run has one {kind}, not {' and '.join(instances)}")
    return next(iter(instances.values()), None)
