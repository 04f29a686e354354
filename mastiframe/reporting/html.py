"""Rendering pages. A report is one file, with no script and no link to anything outside it."""

from base64 import b64encode
from collections.abc import Iterator
from datetime import date, datetime
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from mastiframe._version import __version__
from mastiframe.reporting.results_table import format_degrees


def _format_time(time: date | None) -> str:
    return f"{time:%Y-%m-%d %H:%M}" if isinstance(time, datetime) else str(time or "")


def _format_value(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


@cache
def get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("mastiframe.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "degrees": format_degrees,
        "when": _format_time,
        "value": _format_value,
        "base64": lambda data: Markup(b64encode(data).decode()),
    }
    return environment


def stream_template(template: str, **values: Any) -> Iterator[str]:
    page = get_environment().get_template(template)
    return page.generate(version=__version__, now=datetime.now(), **values)


def render_template(template: str, **values: Any) -> str:
    return "".join(stream_template(template, **values))
