"""Figures as SVG and PNG. They are drawn here, so a page needs no charting script."""

import io
import re
import textwrap

import vl_convert
from PIL import Image

from syntope.pictures.charts import FAINT, INK, Chart, Figure

_TEXT = {"labelColor": INK, "labelFontSize": 11, "labelLimit": 0}
_TITLE = {"titleColor": "#52606d", "titleFontSize": 12, "titleFontWeight": "normal"}
_THEME = {
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",  # vl-convert carries the first
    "background": "white",
    "padding": 12,
    "view": {"stroke": None},
    "axis": {"gridColor": "#edf0f3", "domainColor": FAINT, "tickColor": FAINT, "aria": False}
    | {"titlePadding": 8, "labelPadding": 5, "maxExtent": 500}
    | _TEXT
    | _TITLE,
    "axisY": {"minExtent": 36},  # so that panels line up
    "legend": {"aria": False} | _TEXT | _TITLE,
    "title": {"anchor": "start", "color": INK, "fontSize": 15, "offset": 14, "aria": False}
    | {"subtitleColor": "#52606d", "subtitleFontSize": 11, "subtitlePadding": 6},
    "text": {"color": INK},
    "concat": {"spacing": 36},
}
_PNG_SCALE = 2  # pixels for each of the SVG's, to stay sharp on a dense screen


def svg(figure: Figure) -> str:
    """The figure as an SVG that stands alone, with its title and caption."""
    subtitle = textwrap.wrap(f"{figure.caption} {figure.cut}", 110)
    title = {"text": figure.title, "subtitle": subtitle}
    return _render_svg({"title": title, "vconcat": [figure.chart]})


def png(figure: Figure) -> bytes:
    """The figure as a PNG. Pillow packs it again, since vl-convert's is several times as large."""
    image = Image.open(io.BytesIO(vl_convert.svg_to_png(svg(figure), scale=_PNG_SCALE)))
    packed = io.BytesIO()
    image.convert("RGB").save(packed, "png")
    return packed.getvalue()


def inline(figure: Figure, name: str) -> str:
    """The figure's chart as SVG to embed in a page.

    Its ids are prefixed with `name`, since they must differ from those of the page's other
    figures.
    """

    def prefix_ids(tag: re.Match[str]) -> str:
        return re.sub(r'( id="|="url\(#)', rf"\g<1>{name}-", tag[0])

    return re.sub(r"<[^>]+>", prefix_ids, _render_svg(figure.chart))


def _render_svg(chart: Chart) -> str:
    """Draw a chart in the common theme. It may load nothing from any URL."""
    return vl_convert.vegalite_to_svg(chart | {"config": _THEME}, allowed_base_urls=[])
