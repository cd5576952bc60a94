"""Figures within a page, which are drawn beforehand for a phone and for a desk.

The page's style shows the widest drawing that fits, and never shrinks letters below 10 pixels.
So a page needs no charting script, and prints as it looks.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree import ElementTree

import vl_convert

from syntope.figures.charts import NARROW, WIDE, Figure
from syntope.figures.colours import IN_THE_DARK
from syntope.figures.comparing import SideBySide
from syntope.figures.drawing import THEME
from syntope.figures.labels import LETTER

_HALF = 500  # pixels: the width of each of two runs' figures on a desk
_LEAST_SCALE = 10.05 / LETTER
_MOST_SCALE = {NARROW: 1.4, _HALF: 1.2, WIDE: 1.15}
_THEME = THEME | {"background": None, "padding": {"top": 4, "bottom": 4}}
# Attributes that the page's style gives, or that nothing reads.
_NEEDLESS = {"class", "role", "aria-roledescription", "font-family", "pointer-events", "version"}
_DEFAULTS = {"opacity": "1", "font-size": f"{LETTER}px", "stroke-width": "1"}
_DECIMALS = re.compile(r"(?<=\.\d\d)\d+(?![\de])")


class Drawn(NamedTuple):
    """A figure's drawings as markup, and the name of its run if it is one of several."""

    heading: str
    markup: str


def drawn(figure: Figure) -> list[Drawn]:
    """The figure, or each of those that lie side by side in it."""
    if not isinstance(figure, SideBySide):
        return [Drawn("", _drawings(figure, [NARROW, WIDE]))]
    widths = [NARROW, _HALF] if len(figure.parts) == 2 else [NARROW]
    return [Drawn(name, _drawings(part, widths)) for name, part in figure.parts]


def style() -> str:
    """The rules that choose among a figure's drawings, and colour them in the dark."""
    rules = [f".drawings svg {{ font: {LETTER}px {THEME['font']}; }}"]
    rules += [
        f".drawings .for-{width} {{ min-width: min(100%, {round(width * most_scale)}px); }}"
        for width, most_scale in _MOST_SCALE.items()
    ]
    rules += [
        f"@container (min-width: {math.ceil(width * _LEAST_SCALE) + 4}px) {{"
        f" .drawings .for-{width} {{ display: block; }}"
        f" .drawings svg:has(+ .for-{width}) {{ display: none; }} }}"
        for width in (_HALF, WIDE)
    ]
    rules.append("@media screen and (prefers-color-scheme: dark) {")
    for light, dark in IN_THE_DARK.items():
        rules += [f'figure [{key}="{light}"] {{ {key}: {dark}; }}' for key in ("fill", "stroke")]
    return "\n".join([*rules, "}"])


def _drawings(figure: Figure, widths: Sequence[int]) -> str:
    return f'<div class="drawings">{"".join(_drawing(figure, width) for width in widths)}</div>'


def _drawing(figure: Figure, width: int) -> str:
    """The figure as SVG for a width. Its own `width` is the least at which it may be shown."""
    svg = _rendered(figure, width)
    if (excess := int(svg.attrib["width"]) - width) > 2:  # as when an axis has long numbers
        svg = _rendered(figure, width - excess)
    box = max(int(svg.attrib["width"]), width), int(svg.attrib["height"])
    _lighten(svg)
    svg.attrib = {"class": f"for-{width}", "viewBox": f"0 0 {box[0]} {box[1]}"}
    svg.attrib["width"] = str(math.ceil(box[0] * _LEAST_SCALE))
    return ElementTree.tostring(svg, "unicode")


def _rendered(figure: Figure, width: int) -> ElementTree.Element:
    spec = figure.draw(width) | {"config": _THEME}
    return ElementTree.fromstring(vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]))


def _lighten(element: ElementTree.Element) -> None:
    """Leave out what changes nothing that is seen or read aloud, which is half of Vega's SVG."""
    element.tag = element.tag.rpartition("}")[2]
    for child in list(element):
        is_frame = child.get("class") in ("background", "foreground")
        _lighten(child)
        if is_frame or (child.tag == "g" and not len(child)):
            element.remove(child)
    element.attrib = {
        name: value if name == "aria-label" else _DECIMALS.sub("", value)
        for name, value in element.attrib.items()
        if name not in _NEEDLESS and _DEFAULTS.get(name) != value
    }
