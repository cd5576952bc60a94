"""Makes users' text safe to print, so that a word in a corpus cannot steer the terminal."""

import re

from rich.text import Text

# The control characters other than tab and newline, Unicode's overrides of writing direction, and
# lone surrogates. A word that held one could move the cursor or reorder the text around it.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str, style: str = "") -> Text:
    """The text with its control characters spelt out, in a form that Rich reads no markup in."""
    return Text(_CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text), style)
