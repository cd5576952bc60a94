"""Figures as SVG, PNG and PDF files."""

import io
import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import vl_convert
from PIL import Image

from syntope.figures.by_layer import FigureByLayer
from syntope.figures.charts import LABEL_GAP, NARROW, TITLE_LETTER, WIDE, Chart, Figure
from syntope.figures.colours import FAINT, GRID, INK, PAPER, QUIET
from syntope.figures.labels import LETTER, wrapped
from syntope_core.errors import InputError, excerpt

_PADDING = 8
_TEXT = {"labelColor": INK, "labelFontSize": LETTER, "labelLimit": 0, "aria": False}
_TITLE = {
    "titleColor": QUIET,
    "titleFontSize": TITLE_LETTER,
    "titleFontWeight": 400,
    "titleLimit": 0,
}
THEME: Chart = {
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",  # vl-convert carries the first
    "background": PAPER,
    "padding": _PADDING,
    "view": {"stroke": None},
    "axis": {"gridColor": GRID, "domainColor": FAINT, "tickColor": FAINT, "tickSize": 4}
    | {"titlePadding": 8, "labelPadding": LABEL_GAP, "maxExtent": 500}
    | _TEXT
    | _TITLE,
    "axisX": {"labelOverlap": True, "labelSeparation": 10},
    "axisY": {"labelOverlap": True, "labelSeparation": 2},
    "legend": {"orient": "top", "direction": "horizontal", "offset": 12, "rowPadding": 3}
    | {"layout": {"top": {"direction": "vertical"}}}
    | _TEXT
    | _TITLE,
    "title": {"anchor": "start", "color": INK, "fontSize": 15, "offset": 14, "aria": False}
    | {"subtitleColor": QUIET, "subtitleFontSize": LETTER, "subtitlePadding": 6},
    "mark": {"color": INK},
    "text": {"color": INK, "fontSize": LETTER},
    "rule": {"color": INK},
    "concat": {"spacing": 36},
}
_PNG_SCALE = 2  # pixels for each of the SVG's, to stay sharp on a dense screen
_PRINT_SCALE = 300 / 96  # with a size, for 300 dots to the inch
_PIXELS_IN_UNIT = {"": 1, "px": 1, "pt": 96 / 72, "mm": 96 / 25.4, "cm": 96 / 2.54, "in": 96}
_SMALLEST_SIDE, _LARGEST_SIDE = 96, 4000
_SMALL = 480
_SIDES = re.compile(r' width="([\d.]+)" height="([\d.]+)"')
_SCHEMA = "https://vega.github.io/schema/vega-lite/v6.json"  # only a name; nothing fetches it


class Size(NamedTuple):
    """A figure's width and height, in CSS pixels."""

    width: float
    height: float

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(\d+\.?\d*)[x×](\d+\.?\d*)(px|pt|mm|cm|in|)", text.replace(" ", ""))
        if not match:
            raise InputError(f"--size: {excerpt(text)} is not a size such as 85x60mm or 6x4in")
        size = cls(*(float(number) * _PIXELS_IN_UNIT[match[3]] for number in match.groups()[:2]))
        if min(size) < _SMALLEST_SIDE or max(size) > _LARGEST_SIDE:
            raise InputError(
                f"--size: each side is from {_SMALLEST_SIDE} to {_LARGEST_SIDE:,} pixels, at 96 to "
                "the inch; add a unit or change the size, as in 85x60mm"
            )
        return size


@dataclass(frozen=True)
class Sheet:
    """A figure that stands alone, at its own size or a given one.

    One panel of curves is fitted to the size, so that its letters keep theirs. Any other chart is
    laid out for a width, and then scaled.
    """

    figure: Figure
    size: Size | None = None
    has_caption: bool = True  # and a title

    def spec(self) -> Chart:
        """The whole Vega-Lite specification, with its data."""
        return self._spec(self._width)

    def svg(self, pixel: float = 1) -> str:
        """`pixel` is the size of a CSS pixel in the SVG's own unit."""
        drawn, own = _rendered(self.spec())
        width, height = (side * pixel for side in self.size or own)
        return _SIDES.sub(f' width="{width:g}" height="{height:g}"', drawn, count=1)

    def png(self) -> bytes:
        """Pillow packs it again, since vl-convert's is several times as large."""
        scale = _PRINT_SCALE if self.size else _PNG_SCALE
        drawn = Image.open(io.BytesIO(vl_convert.svg_to_png(self.svg(), scale=scale)))
        image = Image.alpha_composite(Image.new("RGBA", drawn.size, "white"), drawn.convert("RGBA"))
        packed = io.BytesIO()
        image.convert("RGB").save(packed, "png", dpi=(96 * scale,) * 2)
        return packed.getvalue()

    def pdf(self) -> bytes:
        """vl-convert takes the SVG's unit for a point."""
        return vl_convert.svg_to_pdf(self.svg(pixel=1 / _PIXELS_IN_UNIT["pt"]))

    @property
    def _is_fitted(self) -> bool:
        """In a small figure, a caption at its full size would leave no room for the chart."""
        has_room = self.size is not None and not (self.has_caption and self.size.width < _SMALL)
        figure = self.figure
        return has_room and isinstance(figure, FigureByLayer) and not figure.curves.has_panels

    @cached_property
    def _width(self) -> int:
        """The width to lay the chart out for: the one that gives it the largest letters."""
        if not (size := self.size):
            return WIDE
        own = max(round(size.width) - 2 * _PADDING, NARROW - 2 * _PADDING)
        if self._is_fitted:
            return own

        def scale(width: int) -> float:
            _, drawn = _rendered(self._spec(width))
            return min(size.width / drawn.width, size.height / drawn.height, 1)

        return max(dict.fromkeys([own, (own + WIDE) // 2, WIDE]), key=scale)

    def _spec(self, width: int) -> Chart:
        figure = self.figure
        chart: Chart = {"vconcat": [figure.draw(width)]}
        if self.size and self._is_fitted:
            fit = {"type": "fit", "contains": "padding"}
            chart = figure.draw(width) | self.size._asdict() | {"autosize": fit}
        if self.has_caption:
            subtitle = wrapped(f"{figure.caption} {figure.cut}", width)
            chart["title"] = {"text": wrapped(figure.title, width, 16), "subtitle": subtitle}
        return {"$schema": _SCHEMA} | chart | {"config": THEME}


def _rendered(spec: Chart) -> tuple[str, Size]:
    """A specification as SVG, and the size of that. It may load nothing from any URL."""
    drawn = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    sides = _SIDES.search(drawn)
    assert sides
    return drawn, Size(*map(float, sides.groups()))
