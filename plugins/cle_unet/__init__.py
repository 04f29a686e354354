"""Eye and udder segmentation with a temperature rule, after the CLE-UNet paper."""

from mastiframe import Component, hookimpl

_SEGMENTERS = {
    "compact": ("Compact", "Small pretrained CLE-UNet, shipped trained"),
    "cle_unet": ("Published", "CLE-UNet as published, to train yourself"),
}


@hookimpl
def mastiframe_segmenters() -> list[Component]:
    return [
        Component(name, f"{__name__}.architectures:{factory}", summary)
        for name, (factory, summary) in _SEGMENTERS.items()
    ]


@hookimpl
def mastiframe_rules() -> list[Component]:
    summary = "Suspect when the udder is more than 0.8 °C warmer than the eye"
    factory = f"{__name__}.rule:UdderMinusEye"
    return [Component("udder_minus_eye", factory, summary, needs=("temperatures",))]
