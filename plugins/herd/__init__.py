"""Rules that compare a side with the opposite side, its history and the herd."""

from mastiframe import Component, hookimpl

_RULES = {
    "left_right": ("LeftRight", "Suspect when a quarter or a side is warmer than its opposite"),
    "own_baseline": ("OwnBaseline", "Suspect when she is warmer than at her own earlier visits"),
    "same_milking": ("SameMilking", "Suspect when she is warmer than the cows milked with her"),
    "udder_ceiling": ("UdderCeiling", "Suspect when an udder with no eye is too hot to be healthy"),
}


@hookimpl
def mastiframe_rules() -> list[Component]:
    return [
        Component(name, f"{__name__}.{name}:{class_name}", summary, needs=("temperatures",))
        for name, (class_name, summary) in _RULES.items()
    ]
