"""Names and import strings only, so that listing plugins imports none of the parts."""

from mastiframe.sdk import Component, hookimpl

PARTS = "mastiframe_example.parts"


@hookimpl
def mastiframe_sources() -> list[Component]:
    return [Component("barn_camera", f"{PARTS}:BarnCamera", "80x60 stills in centikelvin")]


@hookimpl
def mastiframe_segmenters() -> list[Component]:
    return [Component("warm_area", f"{PARTS}:WarmArea", "Whatever is warm is udder")]


@hookimpl
def mastiframe_extractors() -> list[Component]:
    return [Component("quantiles", f"{PARTS}:Quantiles", "The udder's median and top", gives=())]


@hookimpl
def mastiframe_classifiers() -> list[Component]:
    return [Component("centroid", "sklearn.neighbors:NearestCentroid", "The nearer class mean")]


@hookimpl
def mastiframe_rules() -> list[Component]:
    return [Component("hot_udder", f"{PARTS}:HotUdder", "Suspect above a fixed temperature")]
