"""Figures as SVG, PNG and PDF. They are drawn here, so a page needs no charting script."""

import io
import re
import textwrap
from dataclasses import dataclass
from typing import NamedTuple, Self

import vl_convert
from PIL import Image

from syntope.figures.charts import FAINT, INK, Chart, Figure
from syntope_core.errors import InputError, excerpt

_TEXT = {"labelColor": INK, "labelFontSize": 11, "labelLimit": 0}
_TITLE = {"titleColor": "#52606d", "titleFontSize": 12, "titleFontWeight": "normal"}
_THEME: Chart = {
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
_PRINT_SCALE = 300 / 96  # with a size, for 300 dots to the inch
_PIXELS_IN_UNIT = {"": 1, "px": 1, "pt": 96 / 72, "mm": 96 / 25.4, "cm": 96 / 2.54, "in": 96}
_SMALLEST_SIDE, _LARGEST_SIDE = 96, 4000
_NARROW = 480
_PIXELS_IN_A_LETTER = 6  # of a caption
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

    A chart that can be resized is laid out anew, so that its letters keep their size. Any other
    is scaled.
    """

    figure: Figure
    size: Size | None = None
    has_caption: bool = True  # and a title

    def spec(self) -> Chart:
        """The whole Vega-Lite specification, with its data."""
        figure, size = self.figure, self.size
        chart: Chart = {"vconcat": [figure.chart]}
        line_length = 110
        if size and self._is_laid_out_anew:
            fit = {"type": "fit", "contains": "padding"}
            chart = figure.chart | size._asdict() | {"autosize": fit}
            line_length = int(size.width / _PIXELS_IN_A_LETTER)
        if self.has_caption:
            subtitle = textwrap.wrap(f"{figure.caption} {figure.cut}", line_length)
            title = textwrap.wrap(figure.title, line_length * 2 // 3)
            chart["title"] = {"text": title, "subtitle": subtitle}
        return {"$schema": _SCHEMA} | chart | {"config": self._theme()}

    def svg(self, pixel: float = 1) -> str:
        """`pixel` is the size of a CSS pixel in the SVG's own unit."""
        drawn = vl_convert.vegalite_to_svg(self.spec(), allowed_base_urls=[])
        own = re.search(r' width="([\d.]+)" height="([\d.]+)"', drawn)
        assert own
        width, height = (side * pixel for side in self.size or map(float, own.groups()))
        return drawn.replace(own[0], f' width="{width:g}" height="{height:g}"', 1)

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
    def _is_laid_out_anew(self) -> bool:
        """In a small figure, a caption at its full size would leave no room for the chart."""
        has_room = self.size is not None and not (self.has_caption and self.size.width < _NARROW)
        return has_room and self.figure.can_be_resized

    def _theme(self) -> Chart:
        """A narrow figure has no room for a legend beside it."""
        if not (self.size and self._is_laid_out_anew and self.size.width < _NARROW):
            return _THEME
        below = {"orient": "bottom", "columns": 2, "layout": {"bottom": {"direction": "vertical"}}}
        return _THEME | {"padding": 4, "legend": _THEME["legend"] | below | {"offset": 6}}


def inline(figure: Figure, name: str) -> str:
    """The figure's chart as SVG to embed in a page.

    Its ids are prefixed with `name`, since they must differ from those of the page's other
    figures. It may load nothing from any URL.
    """

    def prefix_ids(tag: re.Match[str]) -> str:
        return re.sub(r'( id="|="url\(#)', rf"\g<1>{name}-", tag[0])

    drawn = vl_convert.vegalite_to_svg(figure.chart | {"config": _THEME}, allowed_base_urls=[])
    return re.sub(r"<[^>]+>", prefix_ids, drawn)
