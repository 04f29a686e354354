"""Herd tables: each row is an observation."""

from mastiframe import Component, hookimpl


@hookimpl
def mastiframe_sources() -> list[Component]:
    summary = "A CSV or xlsx table with one observation in each row"
    return [Component("table", f"{__name__}.rows:TableSource", summary, gives=("rows",))]


@hookimpl
def mastiframe_extractors() -> list[Component]:
    extractors = {
        "columns": ("rows:ColumnExtractor", "A table's columns as they stand"),
        "time_series": (
            "time_series:TimeSeriesExtractor",
            "Each column against the cow's own earlier rows, and against the herd that day",
        ),
    }
    return [
        Component(name, f"{__name__}.{factory}", summary, needs=("rows",), gives=())
        for name, (factory, summary) in extractors.items()
    ]
