"""The certificate as a web page."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..core.blocks import Block
from ..core.display import STATUS_WORDS
from . import content, summary

if TYPE_CHECKING:
    from .certificate import Certificate
    from .charts import Chart


def render(blocks: Iterable[Block]) -> Markup:
    """Blocks as HTML, with their text escaped."""
    return Markup(_templates().get_template("blocks.html").render(blocks=blocks))


def render_charts(charts: Iterable[Chart]) -> Markup:
    return Markup(_templates().get_template("charts.html").render(charts=charts))


def certificate_page(certificate: Certificate, embedded: bool = False) -> str:
    """A whole document or, `embedded`, a fragment whose styles stay within it."""
    from .charts import charts

    helpers = {
        "content": content,
        "summary": summary,
        "charts": charts,
        "render": render,
        "render_charts": render_charts,
    }
    return _templates().get_template("certificate.html").render(certificate=certificate, embedded=embedded, **helpers)


@cache
def _templates() -> Environment:
    loader = PackageLoader(__package__ or "")
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.globals["status_words"] = STATUS_WORDS
    return templates
