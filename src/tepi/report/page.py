"""A page that is one file, and asks nothing of the network."""

import base64
import gzip
import math
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

import tepi
from tepi.formats.atomic import write_together
from tepi.formats.ownership import require_replaceable
from tepi.report.style import rendered
from tepi.results.folder import REPORT, own_figures

Figures = Mapping[str, tuple[str, Callable[[], Figure]]]
"""By the template's name for it, each figure's file within the folder, and a function that draws it."""


def write_page(folder: Path, template: str, figures: Figures, values: dict[str, Any]) -> Path:
    """Write report.html with its figures, remove those of TEPI's that it no longer has, and return its path."""
    page = folder / REPORT
    require_replaceable(page, *(folder / file for file, _ in figures.values()))
    contents, addresses = {}, {}
    for name, (file, draw) in figures.items():
        contents[folder / file] = rendered(draw(), file)
        addresses[name] = _data_address(file, contents[folder / file])
    pages = Environment(loader=PackageLoader("tepi.report", "pages"), autoescape=True, undefined=StrictUndefined)
    pages.filters["shown"] = _shown
    text = pages.get_template(template).render(
        values, figures=addresses, version=tepi.__version__, plotly=packed_plotly
    )
    # The page goes last, since 0.2.0's figures are known by it.
    contents[page] = text.encode()
    write_together(contents, stale=[path for path in own_figures(folder) if path not in contents])
    return page


def _data_address(file: str, content: bytes) -> str:
    kind = "svg+xml" if file.endswith(".svg") else "png"
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _shown(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return ""
    return f"{value:.0f}" if 1000 <= abs(value) < 1e6 else f"{value:.3g}"


def packed(content: bytes) -> str:
    """Compress it for `unpacked` in pages/plotly.html."""
    return base64.b64encode(gzip.compress(content, 5, mtime=0)).decode()


@cache
def packed_plotly() -> Markup:
    from plotly.offline import get_plotlyjs

    return Markup(packed(get_plotlyjs().encode()))
