"""The text of a file of subtitles, in the format SubRip (.srt) or WebVTT (.vtt)."""

import html
import re
from collections import Counter

from syntope_core.errors import InputError

_STYLING = re.compile(r"</?(?:[biuvc]|font|lang|ruby|rt)\b[^<>]*>|<[\d:.]+>|\{\\[^{}]*\}", re.I)
_TIMES = re.compile(r"^\s*[\d:]+:\d\d[,.]\d+ *-+>", re.MULTILINE)


def text_of(name: str, text: str, skip_errors: bool, changes: Counter[str]) -> bytes:
    """Each cue's words on a line, without its number, its times and its styling."""
    import srt
    import webvtt

    if text.startswith("WEBVTT"):
        cues = [cue.raw_text for cue in webvtt.from_string(text).captions]
    else:
        cues = [cue.content for cue in srt.parse(text, ignore_errors=True)]
    # A library drops a cue that it cannot parse, or else takes it for more of the cue before.
    whole = [
        _TIMES.split(cue)[0].rstrip("0123456789\n") if _TIMES.search(cue) else cue for cue in cues
    ]
    n_broken = max(len(_TIMES.findall(text)) - len(cues), 0)
    if not cues:
        raise InputError(f"{name} has no subtitles; for other text, add --input-format text")
    if n_broken and not skip_errors:
        raise InputError(
            f"{name}: {n_broken:,} subtitle(s) have broken times or no text "
            "(--skip-errors leaves them out)"
        )
    changes[f"broken subtitle(s) of {name} were skipped"] += n_broken
    lines = (" ".join(html.unescape(_STYLING.sub("", cue)).split()) for cue in whole)
    return "".join(f"{line}\n" for line in lines if line).encode()
