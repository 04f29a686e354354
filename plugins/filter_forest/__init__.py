"""Filter selection for udder sensor tables, and the three clinical signs."""

from mastiframe import Component, hookimpl


@hookimpl
def mastiframe_selectors() -> list[Component]:
    module = f"{__name__}.selector"
    return [
        Component(
            "filters", f"{module}:FilterSelector", "Five filter scores, then correlation pruning"
        ),
        Component(
            "preset", f"{module}:PresetSelector", "A fixed list of columns, such as f1 or f2"
        ),
    ]


@hookimpl
def mastiframe_rules() -> list[Component]:
    summary = "Suspect with pain, hardness or changed milk"
    return [Component("three_signs", f"{__name__}.rule:ThreeSignsRule", summary, needs=("rows",))]
