"""Giving a dictionary the tags and features of the labels, and refusing a second set of tags."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from syntope_core.corpus.words import Folding
from syntope_core.errors import InputError, excerpt
from syntope_core.languages import primary_language
from syntope_core.limits import MOST_TAGS
from syntope_core.reading.labels import LabelFile
from syntope_core.reading.tag_map import TagMap
from syntope_core.reading.tags import UNIVERSAL_TAGS, are_mostly_universal
from syntope_core.reading.unimorph_schema import in_romance_manner
from syntope_core.tagging.labels import Labels

_TAG = pl.col("tag")
_TAGS_SHOWN = 12
# A tag that the labels lack is another name for one of theirs, once so many labelled words have it
# in the dictionary, and have none of their own tags there.
_FEWEST_DISAGREEMENTS = 3
_ROMANCE = ("es", "pt", "gl", "ca", "fr", "it", "ro")


@dataclass
class DictionaryTags:
    """Turns parts of dictionaries into entries, and keeps what `check` needs of them."""

    labels: Labels
    tag_map: TagMap
    column: str  # which of a treebank's tags to take: "upos", "xpos" or "auto"
    folding: Folding
    _counts: dict[str, list[pl.DataFrame]] = field(default_factory=dict)  # by file
    _of_labelled_words: list[pl.DataFrame] = field(default_factory=list)

    @cached_property
    def _labelled(self) -> pl.DataFrame:
        tokens = self.labels.token_labels(self.folding).select("word", "tag")
        return pl.concat([self.labels.word_labels(self.folding).drop("fixed"), tokens]).unique()

    def entries(self, part: LabelFile) -> pl.DataFrame:
        """(word, tag, lemma, features), with folded words."""
        renamed = self._renamed(part)
        rows = part.rows.join(renamed, ["upos", "xpos"], nulls_equal=True, maintain_order="left")
        words = self.folding.words(rows["word"])
        entries = rows.select(word=words, tag="tag", lemma="lemma", features="features")
        if part.format == "unimorph" and self._is_romance:
            entries = entries.with_columns(in_romance_manner(pl.col("features")))
        counts = entries.group_by("tag").agg(pl.first("word"), count=pl.len())
        self._counts.setdefault(part.name, []).append(counts)
        self._of_labelled_words.append(entries.join(self._labelled, "word", "semi"))
        return entries

    def _renamed(self, part: LabelFile) -> pl.DataFrame:
        """(upos, xpos, tag). Labels and a map may name UniMorph's V as that, or as VERB."""
        pairs = part.rows.select("upos", "xpos").unique().rows()
        known = set(self._labelled["tag"])

        def fit(at: int) -> tuple[int, bool]:
            tags = {new for pair in pairs if pair[at] for new in self.tag_map.of(pair[at])}
            return len(tags & known), bool(tags)

        at = max((0, 1), key=fit)
        if self.column != "auto" and not part.is_list:
            at = int(self.column == "xpos")
        rows = []
        for pair in pairs:
            is_named = part.format == "unimorph" and pair[1] in self.tag_map.names
            if tag := pair[1 if is_named else at]:
                rows += [(*pair, new) for new in self.tag_map.of(tag)]
        tags = [tag for *_, tag in rows]
        if (known or {*tags}) & UNIVERSAL_TAGS and are_mostly_universal(known or tags):
            rows = [(u, x, t.upper() if t.upper() in UNIVERSAL_TAGS else t) for u, x, t in rows]
        schema = dict.fromkeys(["upos", "xpos", "tag"], pl.String)
        return pl.DataFrame(rows, schema, orient="row").sort("tag")

    @cached_property
    def _is_romance(self) -> bool:
        """By the features of the labels, or else by the language."""
        analyses = pl.concat(
            [self.labels.word_analyses, self.labels.token_analyses().drop("token")]
        )
        features = analyses["features"].str
        if features.contains("Aspect=|VerbForm=Conv").any():
            return False
        is_named = primary_language(self.folding.language) in _ROMANCE
        return is_named or features.contains("Tense=Imp").any()

    def check(self) -> None:
        """Refuse a dictionary with no tags, or with other tags than the labels have."""
        counts = {
            file: pl.concat(parts)
            .group_by("tag")
            .agg(pl.first("word"), pl.sum("count"))
            .sort("count", "tag", descending=[True, False])
            for file, parts in self._counts.items()
        }
        known, owner = set(self._labelled["tag"]), "the labels"
        for file, tags in counts.items():
            if tags.is_empty():
                raise InputError(f"no word of the dictionary {file} has a tag")
            if len(known | set(tags["tag"])) > MOST_TAGS:
                raise InputError(
                    f"{file} has {len(tags):,} different tags, and a tagger takes at most "
                    f"{MOST_TAGS}; check which column holds the tags, or merge some with --tag-map"
                )
        if not known:  # then one dictionary in Universal tags sets the others their tags
            are_universal = (it for it in counts if {*counts[it]["tag"]} <= UNIVERSAL_TAGS)
            owner = next(are_universal, "")
            known = set(counts[owner]["tag"]) if owner else known
        for file, tags in counts.items() if known else ():
            strangers = tags.filter(_TAG.is_in(list(self._strangers(tags, known))))
            if len(strangers):
                shown = [f"{tag} (as for {excerpt(word)})" for tag, word, _ in strangers.rows()]
                raise InputError(
                    f"{file} has tags that are not those of {owner} ({_some(sorted(known), ' ')}): "
                    f"{_some(shown, ', ')}. A tagger has one set of tags, so give --tag-map a file "
                    "with a line for each: the tag, a tab, and then its new name, or _ to drop it, "
                    "or the tag again to keep it"
                )

    def _strangers(self, counts: pl.DataFrame, known: set[str]) -> Iterator[str]:
        """The tags that are of another set. Labels may just not have come to a rare tag yet."""
        is_universal = known <= UNIVERSAL_TAGS
        kept = {tag for tag, names in self.tag_map.lines if tag in names}
        new = counts.filter(~_TAG.is_in([*known, *kept, *(UNIVERSAL_TAGS if is_universal else ())]))
        n_shared = len(known.intersection(counts["tag"]))
        is_mostly_new = 2 * new["count"].sum() > counts["count"].sum()
        if is_universal or (is_mostly_new and 2 * n_shared <= len(known)):
            yield from new["tag"]
            return
        entries = pl.concat(self._of_labelled_words).select("word", "tag").unique()
        agreeing = entries.join(self._labelled, ["word", "tag"])
        against = entries.join(agreeing, "word", "anti").join(new, "tag", "semi")
        yield from against.filter(pl.len().over("tag") >= _FEWEST_DISAGREEMENTS)["tag"]


def _some(items: list[str], between: str) -> str:
    return between.join(items[:_TAGS_SHOWN] + ["…"] * (len(items) > _TAGS_SHOWN))
