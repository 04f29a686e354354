"""Eye and udder temperatures from frames and their masks."""

from mastiframe import Component, hookimpl


@hookimpl
def mastiframe_extractors() -> list[Component]:
    summary = "Eye, udder and quarter temperatures, with bad frames and pixels set aside"
    return [Component("region_temperatures", f"{__name__}.extractor:RegionTemperatures", summary)]
