"""Figures as SVG, PNG and PDF files."""

import io
import re
from dataclasses import dataclass
from typing import NamedTuple, Self

import vl_convert
from PIL import Image

from syntope.figures.by_layer import FigureByLayer
from syntope.figures.charts import LABEL_GAP, TITLE_LETTER, WIDE, Chart, Figure
from syntope.figures.colours import FAINT, GRID, INK, PAPER, QUIET
from syntope.figures.labels import LETTER, wrapped
from syntope_core.errors import InputError, excerpt

_PADDING = 8
_BOLD_TITLE = 17  # pixels: the size of plain letters that are as wide as a title's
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
_LEAST_PLOT = 60  # pixels of height, that axes, legends and a caption must leave to a fitted chart
_LEAST_WIDTH = 240  # for which a chart is laid out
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

    One panel of curves is fitted to the size, if that leaves it room, so that its letters keep
    theirs. Any other chart is laid out for a width, and then scaled.
    """

    figure: Figure
    size: Size | None = None
    has_caption: bool = True  # and a title

    def spec(self) -> Chart:
        """The whole Vega-Lite specification, with its data."""
        if not (size := self.size):
            return self._spec(WIDE)
        own = max(round(size.width) - 2 * _PADDING, _LEAST_WIDTH)
        if self._can_be_fitted(size, own):
            fit = {"type": "fit", "contains": "padding"}
            return self._framed(self.figure.draw(own) | size._asdict() | {"autosize": fit}, own)

        def scale(spec: Chart) -> float:
            _, drawn = _rendered(spec)
            return min(size.width / drawn.width, size.height / drawn.height, 1)

        # Of a few layouts, the one whose letters shrink least.
        return max(map(self._spec, [own, (own + WIDE) // 2, WIDE]), key=scale)

    def svg(self, pixel: float = 1) -> str:
        """`pixel` is the size of a CSS pixel in the SVG's own unit."""
        drawn, own = _rendered(self.spec())
        width, height = (side * pixel for side in self.size or own)
        return _SIDES.sub(f' width="{width:g}" height="{height:g}"', drawn, count=1)

    def png(self) -> bytes:
        """Pillow packs it again, since vl-convert's is several times as large."""
        scale = _PRINT_SCALE if self.size else _PNG_SCALE
        drawn = Image.open(io.BytesIO(vl_convert.svg_to_png(self.svg(), scale=scale)))
        # A scaled chart leaves clear margins. Its own paper is white up to their edge.
        is_opaque = drawn.convert("RGBA").getchannel("A").point([0] * 255 + [255])
        image = Image.composite(
            drawn.convert("RGB"), Image.new("RGB", drawn.size, "white"), is_opaque
        )
        packed = io.BytesIO()
        image.save(packed, "png", dpi=(96 * scale,) * 2)
        return packed.getvalue()

    def pdf(self) -> bytes:
        """vl-convert takes the SVG's unit for a point."""
        return vl_convert.svg_to_pdf(self.svg(pixel=1 / _PIXELS_IN_UNIT["pt"]))

    def _can_be_fitted(self, size: Size, width: int) -> bool:
        figure = self.figure
        if not isinstance(figure, FigureByLayer) or figure.curves.has_panels or width > size.width:
            return False
        _, drawn = _rendered(self._spec(width))
        return bool(size.height - drawn.height + figure.draw(width)["height"] >= _LEAST_PLOT)

    def _spec(self, width: int) -> Chart:
        return self._framed({"vconcat": [self.figure.draw(width)]}, width)

    def _framed(self, chart: Chart, width: int) -> Chart:
        """A chart with the theme, and with any title and caption."""
        if self.has_caption:
            subtitle = wrapped(f"{self.figure.caption} {self.figure.cut}", width)
            title = wrapped(self.figure.title, width, _BOLD_TITLE)
            chart = chart | {"title": {"text": title, "subtitle": subtitle}}
        return {"$schema": _SCHEMA} | chart | {"config": THEME}


def _rendered(spec: Chart) -> tuple[str, Size]:
    """A specification as SVG, and the size of that. It may load nothing from any URL."""
    drawn = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    sides = _SIDES.search(drawn)
    assert sides
    return drawn, Size(*map(float, sides.groups()))
