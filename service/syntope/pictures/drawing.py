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
_PIXELS_A_POINT = 2


def svg(figure: Figure) -> str:
    """With its title, to stand alone."""
    subtitle = textwrap.wrap(f"{figure.caption} {figure.cut}", 110)
    title = {"text": figure.title, "subtitle": subtitle}
    return _drawn({"title": title, "vconcat": [figure.chart]})


def png(figure: Figure) -> bytes:
    """Packed again, without loss, since vl-convert's own is several times the size."""
    image = Image.open(io.BytesIO(vl_convert.svg_to_png(svg(figure), scale=_PIXELS_A_POINT)))
    packed = io.BytesIO()
    image.convert("RGB").save(packed, "png")
    return packed.getvalue()


def inline(figure: Figure, name: str) -> str:
    """To go in a page, where its gradients' ids must differ from the other figures'."""

    def renamed(tag: re.Match[str]) -> str:
        return re.sub(r'( id="|="url\(#)', rf"\g<1>{name}-", tag[0])

    return re.sub(r"<[^>]+>", renamed, _drawn(figure.chart))


def _drawn(chart: Chart) -> str:
    return vl_convert.vegalite_to_svg(chart | {"config": _THEME}, allowed_base_urls=[])
