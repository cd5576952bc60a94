"""Which kind of work would help a labelling's tagger most, in words about its pages."""

from syntope.server.bodies import Json
from syntope_core.store.manifest import Manifest
from syntope_core.tagging.asking.advice import WITHOUT_MORE_TEXT

# For each kind of work: what to do, why, and where below the labelling's address.
_WORK = {
    "words": ("Label more words", "Common words still have no label.", ""),
    "sentences": (
        "Correct sentences",
        "Few common words are left in doubt, and sentences show which tag a word has where.",
        "/sentences",
    ),
    "second_tags": (
        "Give words their second tags",
        "Some words with one tag often stand where another belongs.",
        "/sentences#second-tags",
    ),
}
_MORE_TEXT = (
    "Many words of this text are too rare to show how they are used. So only a new labelling with "
    "twice as much text, and with these labels, would help more."
)


def next_work(tagger: Manifest | None) -> Json:
    """{work, action, reason, page}, by the newest tagger. Without one, words come first."""
    metrics = tagger.metrics if tagger else {}
    best = work = metrics.get("next_work", "words")
    if best == "raw_text":  # a labelling keeps its text, so the next best is what can be done here
        work = next(it for it, said in WITHOUT_MORE_TEXT.items() if said in metrics["advice"])
    action, reason, page = _WORK[work]
    reason = _MORE_TEXT if best == "raw_text" else reason
    return {"work": work, "action": action, "reason": reason, "page": page}
