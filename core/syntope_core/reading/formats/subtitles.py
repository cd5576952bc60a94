"""The text of a file of subtitles, in the format SubRip (.srt) or WebVTT (.vtt)."""

import html
import logging
import re
from functools import partial
from itertools import chain, groupby, islice

from syntope_core.errors import InputError, excerpt
from syntope_core.io.streams import Chunks
from syntope_core.reading import decoding
from syntope_core.reading.formats.text import layout_within_markup, read
from syntope_core.reading.layout import Sample
from syntope_core.reading.reader import Reader
from syntope_core.reading.report import ReadingReport

_STYLING = re.compile(r"</?(?:[biuvc]|font|lang|ruby|rt)\b[^<>]*>|<[\d:.]+>|\{\\[^{}]*\}", re.I)
_TIMES = re.compile(r"^[ \t]*(?:\d+:\d\d:\d\d[,.]\d+|\d+:\d\d[,.]\d+ *-+>).*", re.MULTILINE)
_NEW_SPEAKER = re.compile(r" \t(?=[-–—])")  # a line that starts with a dash
_SOUND_TIMES = re.compile(r"\s*[\d:,.]+ *-+> *\d+:\d\d[\d:,.]+")


def _recognises(sample: Sample) -> bool:
    has_suffix = sample.suffix in ("srt", "vtt") and "-->" in sample.text
    return has_suffix or sample.text.startswith("WEBVTT")


def _spoken_text(sample: Sample, chunks: Chunks, report: ReadingReport) -> Chunks:
    """Each cue's words on a line, without its number, its times and its styling."""
    import srt
    import webvtt

    name, text = sample.name, decoding.tidied(b"".join(chunks)).decode()
    logging.getLogger("srt").setLevel(logging.ERROR)  # it would print whatever it skips
    if text.startswith("WEBVTT"):
        cues = [cue.raw_text for cue in webvtt.from_string(text).captions]
    else:
        cues = [cue.content for cue in srt.parse(text, ignore_errors=True)]
    if not cues:
        raise InputError(f"{name} has no subtitles of SubRip or WebVTT; convert it to one of those")
    # A library drops a cue that it cannot parse, or else takes it for more of the cue before.
    n_broken = max(len(_TIMES.findall(text)) - len(cues), 0)
    if n_broken and not sample.options.skip_errors:
        broken = (times for times in _TIMES.findall(text) if not _SOUND_TIMES.match(times))
        example = "".join(f", such as {excerpt(times)}" for times in islice(broken, 1))
        raise InputError(
            f"{name}: {n_broken:,} subtitle(s) have broken times or no text{example} "
            "(--skip-errors leaves them out)"
        )
    report.losses[f"broken subtitle(s) of {name} were skipped"] += n_broken
    cues = [_TIMES.split(c)[0].rstrip("0123456789\n") if _TIMES.search(c) else c for c in cues]
    lines = [html.unescape(_STYLING.sub("", cue)).strip().split("\n") for cue in cues]
    if "><c>" in text:  # captions that are timed word by word roll up, and so repeat their lines
        lines = [[line] for line, _ in groupby(filter(None, map(str.strip, chain(*lines))))]
    spoken = (_NEW_SPEAKER.sub("\n\n", " \t".join(["", *cue])) for cue in lines if any(cue))
    yield "".join(cue.replace(" \t", " ").lstrip(" ") + "\n" for cue in spoken).encode()


SUBTITLES = Reader(
    _recognises, partial(layout_within_markup, format="subtitles"), read, _spoken_text
)
