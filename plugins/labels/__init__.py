"""A segmenter that reads the user's annotation files."""

from mastiframe import Component, hookimpl


@hookimpl
def mastiframe_segmenters() -> list[Component]:
    summary = "Your own outlines, from a Labelme file with the same stem"
    return [Component("labels", f"{__name__}.segmenter:Labels", summary)]
