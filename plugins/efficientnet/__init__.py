"""Features from a frozen, pretrained EfficientNet-B3."""

from mastiframe import Component, hookimpl


@hookimpl
def mastiframe_extractors() -> list[Component]:
    summary = "3,072 average and maximum features of a frozen B3"
    factory = f"{__name__}.extractor:EfficientNet"
    return [Component("efficientnet", factory, summary, needs=("frames",), gives=())]
