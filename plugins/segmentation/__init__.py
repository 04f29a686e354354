"""Training and running segmentation networks, with the usual architectures."""

from mastiframe import Component, hookimpl

_SEGMENTERS = {
    "unet": ("Unet", "U-Net from segmentation-models-pytorch, to train yourself"),
    "unetplusplus": ("UnetPlusPlus", "UNet++ from segmentation-models-pytorch, to train yourself"),
    "deeplabv3plus": ("DeepLabV3Plus", "DeepLabV3+ from the same library, to train yourself"),
    "pspnet": ("PSPNet", "PSPNet from the same library, to train yourself"),
    "torch_module": ("TorchModule", "Any registered torch network, to train yourself"),
    "segnet": ("SegNet", "SegNet, to train yourself"),
}


@hookimpl
def mastiframe_segmenters() -> list[Component]:
    return [
        Component(name, f"{__name__}.architectures:{factory}", summary)
        for name, (factory, summary) in _SEGMENTERS.items()
    ]
