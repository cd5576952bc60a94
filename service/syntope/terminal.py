"""Users' text on a terminal, where it must stay text."""

import re

from rich.text import Text

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str, style: str = "") -> Text:
    """Free of markup, with control characters spelt out."""
    return Text(_CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text), style)
