"""Plain text for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any


def sanitize_text(text: object) -> str:
    """Replace control characters, so that a file name or a cell cannot emit escape sequences."""
    return "".join(character if character.isprintable() else "?" for character in str(text))


def format_table(rows: Sequence[Sequence[object]]) -> str:
    """Return `rows` as left-aligned columns."""
    cells = [[sanitize_text(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def format_mapping(values: Mapping[str, Any], indent: str = "") -> str:
    """Return nested `key: value` lines, without the empty values."""
    return "\n".join(
        f"{indent}{key}:\n{format_mapping(value, indent + '  ')}"
        if isinstance(value, dict)
        else sanitize_text(f"{indent}{key}: {value}")
        for key, value in values.items()
        if value not in (None, {})
    )


def format_number(number: float | None) -> str:
    """Return three significant digits, every digit of a large count, or nothing for None."""
    return "" if number is None else format(number, ",.0f" if 1e3 <= abs(number) < 1e9 else ".3g")
