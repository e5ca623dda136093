"""Filling in HTML templates. Every value is escaped, so users' words stay text."""

import re

import jinja2
from markupsafe import Markup

from zslkeras.data.names import counted


def templates(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "breakable": _breakable,
        "figure": _figure,
        "grouped": "{:,}".format,
        "counted": counted,
    }
    return environment


def _breakable(name: str) -> Markup:
    """Let a name such as `Black_footed_Albatross` wrap between its words."""
    return Markup("<wbr>").join(re.split(r"(?<=_)|(?<=::)", name))


def _figure(value: float | None) -> str:
    return "–" if value is None else f"{value:.1f}"
