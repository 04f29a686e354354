"""Nine-zone colour Gram features, and a network trained by Levenberg-Marquardt."""

from mastiframe import Component, hookimpl


@hookimpl
def mastiframe_extractors() -> list[Component]:
    summary = "54 colour products over nine zones of the udder"
    factory = f"{__name__}.extractor:NineZones"
    return [Component("nine_zones", factory, summary, needs=("frames",), gives=())]


@hookimpl
def mastiframe_classifiers() -> list[Component]:
    summary = "A small tanh network that predicts the grade"
    return [Component("levenberg_marquardt", f"{__name__}.network:LevenbergMarquardt", summary)]
