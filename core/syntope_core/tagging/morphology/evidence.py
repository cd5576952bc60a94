"""What lemmas and features are learnt from: each use of a word, and the labels among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from syntope_core.arrays import Float32s, Int64s
from syntope_core.corpus.words import Folding
from syntope_core.tagging.labels import Labels, places_in
from syntope_core.tagging.learning import kernel
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_core.tagging.model import TaggerModel
from syntope_core.tagging.morphology.analyser import without_joints
from syntope_core.tagging.morphology.guesses import Uses, numbered, spelling_of
from syntope_core.tagging.spelling import letters_of, scramble

MOST_WORDS = 50_000  # of the corpus; rarer ones are analysed as unseen words are
_LISTED_TOKENS = 6.0  # a listed word counts as so many tokens
# A dictionary has all of a word's analyses, so context must choose among those. But where a person
# has analysed the word too, the person comes first.
_ENTRY_TOKENS, _ENTRY_BESIDE_ANSWERS = 500.0, 0.125
_MOST_BASIS = 2500  # the regression's cost is cubic in these
# Inflection follows affixes more than tags do, so they add these variances to the tags' kernel.
_SUFFIXES = (0.5, 0.7, 0.7, 0.4, 0.2)
_PREFIXES = (0.01, 0.01, 0.01, 0.1, 0.2)
_OTHER_TAGS = 0.5  # the correlation between uses with different tags
_OWN_VARIANCE = 0.5

Group = tuple[Int64s, float]  # a number for each use, and the variance that equal ones share


@dataclass(frozen=True)
class TaggedText:
    """Sentences, end to end."""

    tokens: pl.DataFrame  # form, word, tag, use
    lengths: Int64s


@dataclass(frozen=True)
class Evidence:
    """A use's number is its row in `uses`."""

    folding: Folding
    table: kernel.WordTable
    uses: pl.DataFrame  # use, word, tag, row in the table, count in the corpus
    answers: pl.DataFrame  # use, word, tag, lemma, features, weight, is_entry, token if it is one
    labelled: TaggedText  # a token with no tag has the tagger's
    sample: TaggedText

    @cached_property
    def keyed(self) -> Uses:
        return Uses.of(self.uses["word"], self.uses["tag"])

    @cached_property
    def tags(self) -> Int64s:
        """(uses,) a number for each one's tag."""
        return numbered(self.keyed.tags)

    def draw(self, uses: Int64s, most: int) -> Int64s:
        """Sorted places of some of the uses. A dictionary's words outside the corpus come last."""
        is_absent = self.uses["count"].to_numpy()[uses] == 0
        return np.sort(np.argsort(np.random.default_rng(0).random(len(uses)) + is_absent)[:most])

    def spread(self, known: Int64s, targets: Float32s, groups: Sequence[Group] = ()) -> Float32s:
        """(uses, columns) what the (known, columns) values of some uses say of every use.

        This is the Gaussian process of the tags. A known use is left out of its own opinion.
        `groups` are further ways in which the uses are alike.
        """
        drawn = self.draw(known, _MOST_BASIS)
        basis, targets = known[drawn], targets[drawn]
        rows, tags = self.uses["row"].to_numpy(), self.tags
        parts = _parts(self.uses["word"], groups)
        alike = kernel.covariance(self.table, rows[basis])
        alike += (parts[basis] @ parts[basis].T).toarray()
        alike *= np.where(tags[basis, None] == tags[basis], 1, _OTHER_TAGS)
        precision = np.linalg.inv(alike + _OWN_VARIANCE * np.eye(len(basis))).astype(np.float32)
        weights = precision @ targets

        opinions = np.zeros((len(rows), targets.shape[1]), np.float32)
        for tag in range(tags.max() + 1):
            uses = np.flatnonzero(tags == tag)
            own = np.where(tags[basis, None] == tag, weights, np.float32(_OTHER_TAGS) * weights)
            opinions[uses] = kernel.predict(self.table, rows[uses], rows[basis], own)
            opinions[uses] += parts[uses] @ (parts[basis].T @ own)
        opinions[basis] = targets - weights / precision.diagonal()[:, None]
        return opinions


def covariance(table: kernel.WordTable, rows: Int64s) -> Float32s:
    """(rows, rows) how alike some words are in their inflection."""
    affixes = _parts(table.words.gather(rows), ())
    return kernel.covariance(table, rows) + (affixes @ affixes.T).toarray()


def gather(profile: CorpusProfile, labels: Labels, model: TaggerModel) -> Evidence:
    """The model says which tags the corpus's words have."""
    word_tags = model.tag_words(profile.words)["tag"]
    sample_tags = model.tags.gather(model.tag(profile.sample_forms, profile.sample_lengths)[0])
    folding = spelling_of(profile.folding)
    in_corpus = pl.DataFrame({"word": folding.words(profile.words), "tag": word_tags})
    is_usual = in_corpus["word"].is_first_distinct().to_numpy()  # of a word's ways to be written
    in_corpus = in_corpus.filter(is_usual)
    arrays = {
        n: getattr(profile, n)[is_usual] for n in ("counts", "capitals", "classes", "vectors")
    }
    profile = replace(profile, words=in_corpus["word"], **arrays)

    def with_words(rows: pl.DataFrame, column: str) -> pl.DataFrame:
        rows = rows.with_columns(word=folding.words(rows[column]))
        rows = rows.join(in_corpus, "word", "left", suffix="_usual", maintain_order="left")
        return rows.with_columns(pl.coalesce("tag", "tag_usual", pl.lit(word_tags.mode().min())))

    given = [
        labels.token_analyses().with_columns(weight=1.0),
        labels.word_analyses.with_columns(weight=_LISTED_TOKENS),
        labels.dictionary,
    ]
    answers = with_words(pl.concat(given, how="diagonal"), "word")
    is_answer = pl.col("weight").is_not_null() & pl.col("features").is_not_null()
    has_answers = is_answer.any().over("word", "tag")
    of_entry = pl.when(has_answers).then(_ENTRY_BESIDE_ANSWERS).otherwise(_ENTRY_TOKENS)
    answers = answers.with_columns(
        pl.col("weight").fill_null(of_entry), is_entry=pl.col("weight").is_null()
    )
    lemmas = answers["lemma"].str.replace_all(r"[\s\p{Cc}]+", " ")  # a line of CoNLL-U must hold
    answers = answers.with_columns(lemma=without_joints(lemmas, answers["word"]))
    labelled = with_words(pl.DataFrame({"form": labels.forms, "tag": labels.tags}), "form")
    sampled = with_words(pl.DataFrame({"form": profile.sample_forms, "tag": sample_tags}), "form")

    found = [in_corpus.head(MOST_WORDS), sampled, answers, labelled]
    uses = pl.concat(each.select("word", "tag") for each in found).unique().sort("word", "tag")
    table = kernel.word_table(profile, uses["word"])
    rows = places_in(table.words, uses["word"])
    uses = uses.with_columns(use=np.arange(len(uses)), row=rows, count=table.counts[rows])

    def with_uses(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.join(uses["word", "tag", "use"], ["word", "tag"], maintain_order="left")

    texts = (
        TaggedText(with_uses(labelled), labels.lengths),
        TaggedText(with_uses(sampled), profile.sample_lengths),
    )
    return Evidence(folding, table, uses, with_uses(answers), *texts)


def _parts(words: pl.Series, groups: Sequence[Group]) -> Any:
    """A sparse (words, parts) matrix of affixes and groups, whose products are covariances."""
    letters = letters_of(words.str.normalize("NFD"))
    scales = np.sqrt([*_SUFFIXES, *_PREFIXES, *(it for _, it in groups)], dtype=np.float32)
    keys = [letters.suffixes(len(_SUFFIXES)), letters.prefixes(len(_PREFIXES))]
    named = np.column_stack(keys + [scramble(numbers) for numbers, _ in groups])
    columns = numbered(named + np.arange(len(scales), dtype=np.uint64)).ravel()
    starts = np.arange(len(words) + 1) * len(scales)
    return sparse.csr_array((np.tile(scales, len(words)), columns, starts))
