"""The typed config: one frozen struct for each core section of `conf/`."""

from typing import Annotated, Any, Literal, Self, get_args, get_origin, is_typeddict

from msgspec import Meta, ValidationError, convert, structs

from mastiframe.domain.settings import ColumnName, LabelConfig, Section, SheetOptions
from mastiframe.domain.validation import describe_range
from mastiframe.errors import UsageError

ComponentConfig = dict[str, Any] | Any
"""`name` and the keyword arguments of a factory, which validates them; None for a `null` stage."""

Fraction = Annotated[float, Meta(ge=0, le=1)]
NonNegativeFloat = Annotated[float, Meta(ge=0)]
NonNegativeInt = Annotated[int, Meta(ge=0)]
PositiveInt = Annotated[int, Meta(ge=1)]
Region = Literal["eye", "udder"]


class DemoConfig(Section, frozen=True):
    cows: PositiveInt


class SegmentConfig(Section, frozen=True):
    frames_per_video: PositiveInt


class DataConfig(LabelConfig, frozen=True):
    features: ColumnName | list[ColumnName] | None
    exclude: ColumnName | list[ColumnName] | None
    match_days: NonNegativeFloat
    horizon_days: Annotated[int, Meta(ge=0, le=365)]
    recovery_days: Annotated[int, Meta(ge=0, le=365)]
    outlines: bool
    val_share: Annotated[float, Meta(ge=0, le=0.9)]
    split: Literal["train", "val", "test", "all"] | None
    white: Region
    absent: dict[str, Any]
    simulated: Fraction
    simulator: str


class FoldsConfig(Section, frozen=True):
    kind: Literal["cow", "holdout", "farm", "time"]
    count: Annotated[int, Meta(ge=2)]
    repeats: PositiveInt | None
    test_share: Annotated[float, Meta(ge=0.01, le=0.5)]
    join_copies: bool
    file: str | int | None


class FitConfig(Section, frozen=True):
    copies: NonNegativeInt
    tune: bool
    calibrate: bool
    threshold: Literal["youden", "sensitivity", "specificity"] | None
    target: Fraction
    inner_folds: Annotated[int, Meta(ge=2)]
    validate: bool


class EvaluationConfig(Section, frozen=True):
    prevalence: Fraction
    draws: PositiveInt
    metric: str | None
    explained: NonNegativeInt
    baseline: str | None
    published_protocol: bool


class CardConfig(Section, frozen=True):
    limits: list[Any] | None
    credits: list[Any] | None


class AssociateConfig(Section, frozen=True):
    method: Literal["firth", "logistic", "published_l1"]
    correction: Literal["holm", "fdr", "none"] | None
    alpha: NonNegativeFloat
    alphas: dict[str, NonNegativeFloat]


class HerdConfig(Section, frozen=True):
    history_days: Annotated[float, Meta(ge=1, le=3650)]
    picture_days: Annotated[float, Meta(ge=1)]
    frame_days: Annotated[float, Meta(ge=1)]
    replace: bool
    cow: Any
    farm: Any
    since: Any
    list_replaced: bool
    test_day: Any
    rejudge_limit: PositiveInt
    score_days: Annotated[float, Meta(ge=1, le=36500)]
    alert_budget: Annotated[float, Meta(ge=0, le=999)]


class WatchConfig(Section, frozen=True):
    poll_s: Annotated[float, Meta(ge=0.001, le=3600)]
    settle_s: Annotated[float, Meta(ge=0, le=86400)]
    wait_s: Annotated[float, Meta(ge=0, le=86400)]
    once: bool


class ServeConfig(Section, frozen=True):
    require_token: bool
    sam_directory: str | int | None


class Config(Section, frozen=True):
    source: ComponentConfig
    segmenter: ComponentConfig
    extractor: ComponentConfig
    classifier: ComponentConfig
    rule: ComponentConfig
    selector: ComponentConfig
    sampler: ComponentConfig
    identifier: ComponentConfig
    seed: NonNegativeInt
    workers: PositiveInt | None
    cluster: str | int | None
    join_minutes: Annotated[float, Meta(ge=0, le=1440)]
    use_corrections: bool
    demo: DemoConfig
    segment: SegmentConfig
    data: DataConfig
    folds: FoldsConfig
    fit: FitConfig
    evaluation: EvaluationConfig
    train: dict[str, Any]
    """A `Learner` receives and validates it, as `TrainingJob.settings`."""
    card: CardConfig
    associate: AssociateConfig
    herd: HerdConfig
    watch: WatchConfig
    serve: ServeConfig
    sheet: SheetOptions
    composed: dict[str, Any]
    """What Hydra returned. It holds the order of the keys, and keys that were added with `+`."""
    request: Any = ()
    """The `HydraRequest` that composed it, for `--info`."""
    model: str | None = None
    """`--model` as the user typed it."""

    def replace_fields(self, **changes: Any) -> Self:
        added = {key: value for key, value in changes.items() if key not in self.composed}
        return structs.replace(self, **changes, composed=self.composed | added)

    def get_component(self, kind: str) -> ComponentConfig:
        """Return the section of the config group `kind`, such as `source`."""
        return getattr(self, kind)

    def to_dict(self, *keys: str) -> dict[str, Any]:
        """Return the sections `keys`, or else all, as plain data in the order of `config.yaml`."""
        return {key: self._export_section(key) for key in keys or self.composed}

    def _export_section(self, key: str) -> Any:
        value = getattr(self, key) if key in self.__struct_fields__ else self.composed[key]
        return self.composed[key] | structs.asdict(value) if isinstance(value, Section) else value


def _describe_type(annotation: Any) -> str:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Annotated:
        return describe_range(arguments[0], arguments[1].ge, arguments[1].le)
    if origin is Literal:
        return f"one of {', '.join(arguments)}"
    if origin is dict and arguments[1] is not Any:
        return f"a mapping from names to {_describe_type(arguments[1])}"
    nouns = {bool: "true or false", str: "text", int: "a number", list: "a list", dict: "a mapping"}
    members = (member for member in arguments if member is not type(None))
    return nouns.get(origin) or " or ".join(map(_describe_type, members))


def _parse_value(key: str, value: Any, annotation: Any) -> Any:
    """Validate `value` without converting it, so that `10` is saved as `10` and not `10.0`."""
    is_section = isinstance(annotation, type) and issubclass(annotation, Section)
    if is_section or is_typeddict(annotation):
        values = _parse_fields(f"{key}.", _parse_value(key, value, dict[str, Any]), annotation)
        return annotation(**values) if is_section else value
    try:
        convert(value, annotation)
    except ValidationError:
        if unit := get_origin(annotation) is Annotated and get_args(annotation)[1].description:
            key = f"{key}, {unit},"
        raise UsageError(f"{key} must be {_describe_type(annotation)}, not {value!r}") from None
    return value


def get_field_types(schema: type) -> dict[str, Any]:
    """Return the annotation of each field of `schema`, inherited ones included."""
    bases = reversed(schema.__mro__)
    return {k: v for base in bases for k, v in getattr(base, "__annotations__", {}).items()}


def _parse_fields(prefix: str, values: dict[str, Any], schema: type) -> dict[str, Any]:
    fields = get_field_types(schema)
    return {key: _parse_value(prefix + key, values.get(key), fields[key]) for key in fields}


def parse_config(composed: dict[str, Any], request: Any = ()) -> Config:
    """Validate the output of Hydra or of `Config.to_dict`.

    Raises:
        UsageError: naming the first invalid key, the expected type or range, and the value.
    """
    values = composed | {"composed": composed, "request": request}
    return Config(**_parse_fields("", values, Config))
