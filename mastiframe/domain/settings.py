"""The config sections that the table readers take. `config.schema` has the others."""

from typing import Annotated, Any, Literal, Self, TypedDict

from msgspec import Meta, Struct, structs

ColumnName = Any
"""A string, or whatever else YAML makes of a header such as `2024` or `true`."""


class Section(Struct, frozen=True):
    """Validated settings. Their defaults and descriptions are in `conf/`."""

    def replace_fields(self, **changes: Any) -> Self:
        """Return a copy with `changes`, which are not validated."""
        return structs.replace(self, **changes)


class LabelConfig(Section, frozen=True):
    """The part of the `data` section that says how to read labels from a table."""

    label: ColumnName | list[ColumnName] | None
    label_is: Literal["yes_no", "scc", "cmt"] | None
    positive: Any
    group: ColumnName | None
    farm: ColumnName | None
    time: ColumnName | None
    scc_limit: Annotated[float, Meta(ge=1e4, le=1e7, description="in cells per mL")]
    trace: Literal["positive", "negative"]


class SheetOptions(TypedDict):
    """The `sheet` section. It is a mapping because `RowSource.read` receives it."""

    tab: Any
    decimal: Literal["point", "comma"] | None
    day_first: bool | None
    scc_unit: (
        Literal["cells", "thousands", "millions"] | Annotated[float, Meta(ge=1, le=1e6)] | None
    )
