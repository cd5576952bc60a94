"""A person's own tags, laid over a text that a tagger has tagged.

A run's table never changes. So what people correct or rename later is applied as it is read.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from syntope_core.arrays import offsets_of
from syntope_core.limits import LONGEST_PASSAGE
from syntope_core.reading.tokens import sentence_lengths
from syntope_core.tagging.labelled_sentences import positions_in
from syntope_core.tagging.series import for_distinct, joined_in_runs
from syntope_core.tagging.writing import conllu

FIELDS = ("tag", "lemma", "features")
_PLACE = ["text", "offset", "letters"]


@dataclass(frozen=True)
class Amendments:
    """The names that a tagger's tags have now, and the tokens that a person has tagged."""

    new_names: Mapping[str, str]  # for every tag of the tagger
    tokens: pl.DataFrame  # the columns of `_places`, and the FIELDS; only a tag is never null

    @classmethod
    def of(cls, new_names: Mapping[str, str], tokens: pl.DataFrame) -> Self:
        """`tokens` has whole sentences, as (sentence, form) and the FIELDS. The last label wins."""
        places = _places(tokens)
        given = places.hstack(tokens.select(FIELDS)).drop_nulls("tag")
        lemma = pl.col("lemma").str.replace_all(r"\s+", " ").str.strip_chars().replace("", None)
        given = given.with_columns(lemma, pl.col("features").replace("", "_"))
        return cls(new_names, given.unique(_PLACE, keep="last"))

    def applied(self, tokens: pl.DataFrame) -> pl.DataFrame:
        """Whole sentences of the table `tokens` as they now stand, with the column `is_labelled`.

        Only `sentence`, `form` and `tag` are needed, and `conllu` if there are contractions.
        """
        tokens = tokens.with_columns(pl.col("tag").replace(dict(self.new_names)))
        return _with_labels(tokens, self._given(tokens))

    def _given(self, tokens: pl.DataFrame) -> pl.DataFrame:
        """Each token's label, or nulls.

        The person may have seen "du" where the tagger has "de le". Those two then have no label,
        but the rest of the sentence does.
        """
        places = _places(tokens).with_row_index("row")
        if "conllu" in tokens and tokens["conllu"].str.contains(conllu.RANGE).any():
            typed = conllu.with_contractions(tokens.with_row_index("row"))
            others = _places(typed).with_columns(typed["row"]).filter(~typed["is_contraction"])
            places = pl.concat([places, others.select(places.columns)])
        found = places.join(self.tokens, _PLACE, maintain_order="left").unique("row", keep="first")
        return (
            places.head(len(tokens)).select("row").join(found, "row", "left", maintain_order="left")
        )

    def written(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """The rows of the table `tokens` or of `tagged_text`, which may be cut anywhere."""
        before = conllu.column_of(self.new_names)
        column = conllu.column_of([*self.new_names.values(), *self.tokens["tag"].unique()])
        given = [name for name in FIELDS if self.tokens[name].is_not_null().any()]
        for tokens in conllu.in_whole_sentences(iter(frames)):
            # People may have begun to give lemmas or features since the text was tagged.
            new = {name: pl.lit(None, pl.String) for name in given if name not in tokens}
            tokens = tokens.with_columns(**new)
            amended = self.applied(tokens)
            yield amended.with_columns(conllu=conllu.retagged(tokens, amended, before, column))


def _places(tokens: pl.DataFrame) -> pl.DataFrame:
    """Each token's `letters`, a hash of its passage's `text`, and its `offset` there.

    Spaces do not count. A tagger may cut a sentence of raw text otherwise than it was cut for the
    person, and the tokens that both have are then still the same.
    """
    letters = for_distinct(
        tokens["form"].fill_null(""), lambda it: it.str.normalize("NFC").str.replace_all(r"\s", "")
    )
    begins_passage = positions_in(sentence_lengths(tokens["sentence"])) % LONGEST_PASSAGE == 0
    edges = np.append(np.flatnonzero(begins_passage), len(tokens))
    passages = begins_passage.cumsum() - 1
    starts = offsets_of(letters.str.len_bytes().cast(pl.Int64).to_numpy())
    texts = joined_in_runs(letters, edges).hash().gather(passages)
    offsets = starts[:-1] - starts[edges[passages]]
    return pl.DataFrame({"text": texts, "offset": offsets, "letters": letters})


def _with_labels(tokens: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
    """A token whose tag has changed loses the features that went with the wrong one."""
    is_labelled = given["tag"].is_not_null()
    lost = pl.when(given["tag"] != tokens["tag"]).then(pl.lit("_"))
    changes = {
        "tag": pl.coalesce(given["tag"], "tag"),
        "lemma": pl.coalesce(given["lemma"], "lemma"),
        "features": pl.coalesce(given["features"], lost, "features"),
        "probability": pl.when(is_labelled).then(1.0).otherwise("probability"),
    }
    present = {name: change for name, change in changes.items() if name in tokens}
    return tokens.with_columns(**present, is_labelled=is_labelled)
