"""Views and quarters of an udder, and their spellings in cells, labels and file names."""

import re
from collections.abc import Collection
from enum import StrEnum
from functools import lru_cache

Line = tuple[tuple[float, float], tuple[float, float]]
"""Two points as x and y, in frame pixels."""

REAR_VIEW_WORDS = frozenset(("rear", "hind", "behind", "hinten"))
POSITION_WORDS = {
    "F": "f front fore anterior cranial vorne vorn",
    "R": "h b rear hind back posterior caudal hinten",
}
"""By the second letter of a `Quarter`."""

# Includes the quarter abbreviations (front, rear, hind) in either letter order.
_SIDE_WORDS = {"left": "left l links lf fl lr rl lh hl", "right": "right r rechts rf fr rr rh hr"}
_CODES = {"LF": "lf fl vl", "LR": "lr rl lh hl lb bl", "RF": "rf fr vr", "RR": "rr rh hr rb br"}
_SEPARATED_CODE = re.compile(r"(?<![^\W_])([lrfh])[ ._-]+([lrfh])(?![^\W_])", re.IGNORECASE)
_QUARTER_FEATURE = re.compile(r"udder_(?:([lr][fr])_|facing)")


class View(StrEnum):
    """The direction from which a picture shows the cow. Left and right are her own."""

    LEFT = "left"
    RIGHT = "right"
    REAR = "rear"


class Quarter(StrEnum):
    """One of the udder's four glands: left or right, then fore or rear."""

    LF = "LF"
    RF = "RF"
    LR = "LR"
    RR = "RR"

    @property
    def side(self) -> str:
        """`left` or `right`."""
        return "left" if self[0] == "L" else "right"

    @property
    def is_fore(self) -> bool:
        """True for LF and RF."""
        return self[1] == "F"

    @property
    def opposite(self) -> "Quarter":
        """The same quarter of the other side."""
        return Quarter(("R" if self[0] == "L" else "L") + self[1])

    @property
    def label(self) -> str:
        """The name for farm staff, such as `left fore`."""
        return f"{self.side} {'fore' if self.is_fore else 'rear'}"

    @property
    def feature(self) -> str:
        """The name of its temperature in `Observation.features`, such as `udder_lf_c`."""
        return f"udder_{self.lower()}_c"

    @property
    def peak_feature(self) -> str:
        """The name of the temperature of its warmest spot, such as `udder_lf_peak_c`."""
        return f"udder_{self.lower()}_peak_c"


_QUARTERS_BY_SIDE: dict[str | None, tuple[Quarter, ...]] = {
    "left": (Quarter.LF, Quarter.LR),
    "right": (Quarter.RF, Quarter.RR),
}
_SIDES = {word: side for side, words in _SIDE_WORDS.items() for word in words.split()}
_QUARTER_BY_CODE = {code: Quarter(name) for name in _CODES for code in _CODES[name].split()}
_LABEL_WORDS = {*_SIDES, *_QUARTER_BY_CODE, "cow", "udder", "quarter", "viertel"}
_LABEL_WORDS.update(*map(str.split, POSITION_WORDS.values()))


def list_quarters(side: str | None) -> tuple[Quarter, ...]:
    """Return the fore and the rear quarter of `side`, or () if it is None."""
    return _QUARTERS_BY_SIDE.get(side, ())


def infer_view(quarters: Collection[Quarter]) -> View | None:
    """Return the view that shows exactly `quarters`, or None if there is none."""
    if set(quarters) == {Quarter.LR, Quarter.RR}:
        return View.REAR
    return next((view for view in View if quarters and {*quarters} == {*list_quarters(view)}), None)


def is_quarter_feature(name: str, quarters: Collection[str] = tuple(Quarter)) -> bool:
    """Whether the feature `name` describes one of `quarters`, or the direction of their picture."""
    match = _QUARTER_FEATURE.match(name)
    return match is not None and (match[1] is None or match[1].upper() in quarters)


def parse_side(text: str) -> str | None:
    """Return the side in a cell such as `Links` or a header such as `SCC_LF`, or None."""
    sides = {_SIDES.get(word) for word in re.split(r"[\s_().-]+", text.lower())} - {None}
    return sides.pop() if len(sides) == 1 else None


def _split_words(text: str) -> list[str]:
    text = _SEPARATED_CODE.sub(lambda match: "".join(match.groups()).upper(), text)
    return re.findall(
        r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|[A-Z]{2}\b)", " ", text).lower()
    )


@lru_cache(1024)
def parse_location(text: str) -> tuple[str | None, Quarter | None]:
    """Return the side and quarter that `text` mentions, as in `LH` or `SCC front left`."""
    words = _split_words(text)
    quarters = {_QUARTER_BY_CODE[word] for word in words if word in _QUARTER_BY_CODE}
    sides = {quarter.side for quarter in quarters} | {_SIDES[w] for w in words if w in _SIDES}
    if len(sides) != 1:
        return None, None
    [side] = sides
    for position, position_words in POSITION_WORDS.items():
        if not set(words).isdisjoint(position_words.split()):
            quarters.add(Quarter(side[0].upper() + position))
    return side, quarters.pop() if len(quarters) == 1 else None


def parse_quarter(text: str) -> Quarter | None:
    """Return the quarter if `text` names nothing else: `LH` does, and `left hind leg` does not."""
    return parse_location(text)[1] if _LABEL_WORDS.issuperset(_split_words(text)) else None
