"""Rendering of self-contained HTML pages from templates and JSON data."""

import base64
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template


def render_page(name: str, data: object, modules: Sequence[str] = ()) -> bytes:
    """Inline web/`name`.html, and the scripts web/page.js, each of `modules` and web/`name`.js in that order.

    The scripts display `data` through textContent, so it is never parsed as HTML.
    """

    def read_source(filename: str) -> str:
        return (files("imgquant.reporting") / "web" / filename).read_text(encoding="utf-8")

    page = Template(read_source("page.html")).substitute(
        style=read_source("page.css"),
        body=read_source(f"{name}.html"),
        script="\n".join(read_source(f"{module}.js") for module in ("page", *modules, name)),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )
    return page.encode()


def build_data_url(data: bytes, format: str) -> str:
    return f"data:image/{format};base64,{base64.b64encode(data).decode()}"
