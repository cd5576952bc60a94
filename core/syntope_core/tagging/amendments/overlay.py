"""A tagged text with the present names of its tags, and with the labels that people have given."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import polars as pl

from syntope_core.corpus.words import Folding
from syntope_core.tagging.amendments.places import LabelledPassages
from syntope_core.tagging.amendments.recutting import recut
from syntope_core.tagging.cutting.text import places_in_runs
from syntope_core.tagging.writing import conllu

FIELDS = ("tag", "lemma", "features")
_LABEL_IN_SENTENCE = ["sentence", "order"]


@dataclass(frozen=True)
class Amendments:
    """The names that a tagger's tags have now, and the tokens that a person has tagged."""

    new_names: Mapping[str, str]  # for every tag of the tagger
    labelled: LabelledPassages  # each token has its FIELDS, and again as the struct `label`
    folding: Folding

    @classmethod
    def of(cls, new_names: Mapping[str, str], tokens: pl.DataFrame, folding: Folding) -> Self:
        """`tokens` has whole sentences, as (sentence, form, typed) and the FIELDS.

        `places` says what `typed` is. Of two labels that overlap, the last wins.
        """
        lemma = pl.col("lemma").str.replace_all(r"\s+", " ").str.strip_chars().replace("", None)
        tokens = tokens.with_columns(lemma, pl.col("features").replace("", "_"))
        labelled = LabelledPassages.of(tokens.with_columns(label=pl.struct(FIELDS)))
        return cls(new_names, labelled, folding)

    def applied(self, tokens: pl.DataFrame) -> pl.DataFrame:
        """Whole sentences of the table `tokens` as they now stand, with `is_labelled` and `typed`.

        The tags in the column `conllu` remain the tagger's.
        """
        return self._relabelled(self._cut_as_labelled(tokens))

    def written(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """The rows of the table `tokens` or of `tagged_text`, which may be cut anywhere."""
        labels = self.labelled.tokens
        before = conllu.column_of(self.new_names)
        column = conllu.column_of([*self.new_names.values(), *labels["tag"].unique()])
        given = [name for name in FIELDS if labels[name].is_not_null().any()]
        for tokens in map(self._cut_as_labelled, conllu.in_whole_sentences(iter(frames))):
            # People may have begun to give lemmas or features since the text was tagged.
            new = {name: pl.lit(None, pl.String) for name in given if name not in tokens}
            tokens = tokens.with_columns(**new)
            amended = self._relabelled(tokens).drop("typed")
            yield amended.with_columns(conllu=conllu.retagged(tokens, amended, before, column))

    def _cut_as_labelled(self, tokens: pl.DataFrame) -> pl.DataFrame:
        """The tokens with their `label`, or null. Only raw text is cut anew, and it has offsets."""
        tokens = tokens.with_columns(typed=_as_typed(tokens["conllu"])).with_row_index("row")
        found = self.labelled.found_in(tokens)
        placed = found.drop_nulls("row")
        if tokens["typed"].count():  # an earlier file has only the words of its contractions
            by_words = self.labelled.found_in(tokens.with_columns(typed=pl.lit(None, pl.String)))
            by_words = by_words.drop_nulls("row").join(placed, _LABEL_IN_SENTENCE, how="anti")
            found = found.join(by_words, _LABEL_IN_SENTENCE, how="anti")
            placed = pl.concat([placed, by_words])
        newest = placed.sort("order").unique("row", keep="last").select("row", "label")
        tokens = tokens.join(newest, "row", "left", maintain_order="left")

        cut_otherwise = found.filter(pl.col("row").is_null())["sentence"].unique().implode()
        is_recut = pl.col("sentence").is_in(cut_otherwise) & pl.col("start").is_not_null()
        if len(own := tokens.filter(is_recut)):
            own = recut(own, found, conllu.column_of(self.new_names), self.folding)
            tokens = pl.concat([tokens.filter(~is_recut), own]).sort("row", maintain_order=True)
        return tokens.drop("row")

    def _relabelled(self, tokens: pl.DataFrame) -> pl.DataFrame:
        """A token whose tag has changed loses the features that went with the wrong one."""
        tag, lemma, features = (pl.col("label").struct[name] for name in FIELDS)
        of_tagger = pl.col("tag").replace(dict(self.new_names))
        lost = pl.when(tag != of_tagger).then(pl.lit("_"))
        changes = {
            "tag": pl.coalesce(tag, of_tagger),
            "lemma": pl.coalesce(lemma, "lemma"),
            "features": pl.coalesce(features, lost, "features"),
            "probability": pl.when(tag.is_not_null()).then(1.0).otherwise("probability"),
        }
        present = {name: change for name, change in changes.items() if name in tokens}
        return tokens.with_columns(**present, is_labelled=tag.is_not_null()).drop("label")


def _as_typed(texts: pl.Series) -> pl.Series:
    """The column `typed`, from the rows of ranges in some tokens' CoNLL-U."""
    rows = texts.str.contains(conllu.RANGE).arg_true()
    ranges = texts.gather(rows).str.extract_groups(conllu.RANGE).struct.unnest()
    n_words = ranges["last"].cast(pl.Int64) - ranges["first"].cast(pl.Int64) + 1
    words = places_in_runs(rows.cast(pl.Int64).to_numpy(), n_words.to_numpy())
    typed = texts.clear(len(texts)).scatter(words[words < len(texts)], "")
    return typed.scatter(rows, ranges["typed"])
