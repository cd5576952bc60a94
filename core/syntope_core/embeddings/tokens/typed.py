"""Each sentence as it was typed, which is what a model has learnt to read.

That is its `# text`, if its tokens spell that. Otherwise it is its tokens with spaces between them,
except where CoNLL-U has `SpaceAfter=No` or raw prose had none.
"""

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s, offsets_of
from syntope_core.corpus import offsets
from syntope_core.tagging.series import joined_in_runs

_TEXT = r"(?m)^# *text *= *(.*)$"
_RANGE = r"(?m)^(?<first>[0-9]+)-(?<last>[0-9]+)\t(?<typed>[^\t]+)\t.*\n[0-9]+\t"
_NO_SPACE = r"[\t|]SpaceAfter=No"


def locate(tokens: pl.DataFrame, lengths: Int64s) -> tuple[pl.Series, pl.DataFrame]:
    """The sentences' texts, and each token's `start` and `end` in its own. See `Sentences`."""
    edges = offsets_of(lengths)
    stretches, stretch_of_token = _stretches(tokens, np.repeat(edges[1:], lengths))
    stretch_edges = np.append(stretch_of_token[edges[:-1]], len(stretches))
    typed, spaces = stretches["typed"], stretches["space"]
    rebuilt = joined_in_runs(typed + spaces, stretch_edges)
    given = tokens["conllu"].gather(edges[:-1]).str.extract(_TEXT)
    is_spelt = given.str.replace_all(r"\s", "") == rebuilt.str.replace_all(r"\s", "")
    texts = given.zip_with(is_spelt.fill_null(False), rebuilt).str.strip_chars()
    return texts, offsets.locate(texts, typed).select("start", "end")[stretch_of_token]


def _stretches(tokens: pl.DataFrame, sentence_ends: Int64s) -> tuple[pl.DataFrame, Int64s]:
    """The stretches of text that tokens stand for, as (typed, space), and each token's stretch.

    The words of a multiword token share one, as de and le share du, unless they spell that token,
    as do and n't spell don't.
    """
    rows = np.arange(len(tokens))
    ranges = tokens["conllu"].str.extract_groups(_RANGE).struct.unnest()
    sizes = (ranges["last"].cast(pl.Int64) - ranges["first"].cast(pl.Int64)).fill_null(0) + 1
    reach = np.maximum.accumulate(np.minimum(rows + sizes.to_numpy().clip(1), sentence_ends))
    starts_token = rows >= np.append(0, reach[:-1])  # a token as it was typed, and not a word
    firsts, surface = np.flatnonzero(starts_token), starts_token.cumsum() - 1

    spelt = joined_in_runs(tokens["form"], np.append(firsts, len(tokens)))
    whole = ranges["typed"].gather(firsts).fill_null(spelt)
    is_own = (whole == spelt).gather(surface)
    lacks_space = tokens["conllu"].str.contains(_NO_SPACE).fill_null(~tokens["space_after"])
    is_spaced = ~np.logical_or.reduceat(lacks_space.to_numpy(), firsts)[surface]
    is_spaced &= np.append(starts_token[1:], True) | ~is_own.to_numpy()

    starts_stretch = starts_token | is_own.to_numpy()
    stretches = pl.DataFrame(
        {
            "typed": tokens["form"].zip_with(is_own, whole.gather(surface)),
            "space": pl.Series(["", " "]).gather(is_spaced.view(np.uint8)),
        }
    )
    return stretches.filter(starts_stretch), starts_stretch.cumsum() - 1
