"""How a labelling reaches `ask` and `train`: as options, and files in its folder `rounds`.

<n>/words.parquet       the labelled and the skipped words
<n>/confirmed.parquet   whole sentences, which are learnt from
<n>/corrected.parquet   sentences with some tags, which hold there, and skipped ones with none
<n>/tags.tsv            a tag map, which gives the earlier files' tags their present names
earlier/<digest>.*      an earlier file without the labels that answers have replaced. It may be
                        large, so the rounds share it until it changes
"""

import hashlib
import io
import posixpath
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import polars as pl

from syntope.labellings import label_files
from syntope.labellings.state import SentenceLabel, State, Tokens
from syntope.server.labelling.earlier import Earlier, EarlierFile
from syntope_core.corpus.shards import LARGEST_SHARD
from syntope_core.io import files
from syntope_core.io.spreadsheets import BYTE_ORDER_MARK
from syntope_core.reading import formats
from syntope_core.reading.labels import LabelFile
from syntope_core.reading.opening import pieces_of_file
from syntope_core.reading.tags import UNIVERSAL_TAGS
from syntope_jobs.specs.corpus import EXPECTED_OF_LABELS


class RoundInput:
    """What a round's jobs are given. It takes what it needs of the state, and writes it later."""

    def __init__(self, earlier: Earlier, state: State) -> None:
        self._earlier = earlier
        self._tag_map, written = _tag_map(earlier, state)

        def as_written(label: SentenceLabel) -> SentenceLabel:
            return replace(label, tags=[tag and written[tag] for tag in label.tags])

        self._words = {word: [written[tag] for tag in tags] for word, tags in state.words().items()}
        answered = (tokens for tokens, answers in state.of_sentence.items() if answers)
        self._sentences = {it: as_written(earlier.sentence(it, state)) for it in answered}
        self._kept = [
            [_not_replaced(member, earlier, state) for member in file.members]
            for file in earlier.files
        ]
        labels = self._sentences.values()
        used = {tag for tags in self._words.values() for tag in tags}
        used |= {tag for label in labels for tag in label.tags if tag}
        used |= {written[state.tags.name_from_file(tag)] for tag in earlier.tags}
        self.can_train = len(used) > 1
        # `train` refuses to learn lemmas or features from nothing.
        has_lemmas = "lemma" in earlier.analyses or any(any(it.lemmas) for it in labels)
        has_features = "features" in earlier.analyses or any(any(it.features) for it in labels)
        self._switches = {
            "own_tags": not UNIVERSAL_TAGS.issuperset(state.tags.names),
            "lemmas": state.learns("lemmas") and has_lemmas,
            "features": state.learns("features") and has_features,
        }

    def write(self, folder: str) -> dict[str, Any]:
        """Write a round's files, and return its jobs' options."""
        files.write(f"{folder}/tags.tsv", BYTE_ORDER_MARK + self._tag_map.encode())
        named: dict[str, list[str]] = {option: [] for option in EXPECTED_OF_LABELS}
        # The answers come first, since a word's first label has its commonest tag.
        for name, table in self._tables().items():
            if len(table):
                named["labels"].append(f"{folder}/{name}.parquet")
                files.write(named["labels"][-1], _as_parquet(table, self._earlier))
        for file, kept in zip(self._earlier.files, self._kept, strict=True):
            named[file.option] += self._uris_for(file, kept, f"{posixpath.dirname(folder)}/earlier")
        return self._earlier.options | named | self._switches | {"tag_map": f"{folder}/tags.tsv"}

    def _tables(self) -> dict[str, pl.DataFrame]:
        confirmed = {tokens: it for tokens, it in self._sentences.items() if it.is_confirmed}
        corrected = {
            tokens: it
            for tokens, it in self._sentences.items()
            if not it.is_confirmed and (it.is_skipped or any(it.tags))
        }
        return {
            "words": label_files.word_table(self._words),
            "confirmed": label_files.sentence_table(confirmed),
            "corrected": label_files.sentence_table(corrected),
        }

    def _uris_for(self, file: EarlierFile, kept: list[pl.DataFrame], folder: str) -> Iterator[str]:
        """The file itself if all of it is kept, and else a copy for each of its members."""
        members = list(zip(file.members, kept, strict=True))
        if all(rows.equals(member.rows) for member, rows in members):
            yield file.source.uri
            return
        for member, rows in members:
            if rows.is_empty():
                continue
            if member.format == "conllu":
                suffix, content = "conllu", _treebank_without({*self._sentences}, member, file)
            else:
                suffix, content = "parquet", _as_parquet(_as_table(rows, member), self._earlier)
            uri = f"{folder}/{hashlib.sha256(content).hexdigest()[:32]}.{suffix}"
            if not files.exists(uri):
                files.write(uri, content, durable=True)
            yield uri


def _tag_map(earlier: Earlier, state: State) -> tuple[str, dict[str, str]]:
    """The map's text, and how each present tag is to be written so that the map leaves it so.

    Every tag has a line, which also tells a job that it is no slip of the keyboard.
    """
    in_files = {tag: (tag,) for tag in earlier.tags} | earlier.tag_map.names
    lines = {
        old: list(dict.fromkeys(state.tags.name_from_file(name) for name in names))
        for old, names in in_files.items()
    }
    written = {}
    for tag in state.tags.names:
        alias = tag
        while lines.setdefault(alias, [tag]) != [tag]:  # an earlier file means another tag by it
            alias += "~"
        written[tag] = alias
    rows = (f"{old}\t{name}\n" for old, names in lines.items() for name in names or ["_"])
    return "from\tto\n" + "".join(rows), written


def _not_replaced(member: LabelFile, earlier: Earlier, state: State) -> pl.DataFrame:
    """A file's rows without those that answers replace. A tag that stays keeps its lemma."""
    rows = member.rows
    if not member.is_list:
        sentences = rows.group_by("row").agg("word").iter_rows()
        replaced = [row for row, tokens in sentences if state.of_sentence.get(tuple(tokens))]
        return rows.filter(~pl.col("row").is_in(replaced))

    def still_holds(word: str, tag: str | None) -> bool:
        names = {state.tags.name_from_file(name) for name in earlier.tag_map.of(tag or "")}
        return names <= {*(state.word(word) or [])}

    words = earlier.folding.words(rows["word"])
    is_answered = pl.Series(map(state.replaces_earlier, words), dtype=pl.Boolean)
    holds = pl.Series(map(still_holds, words, rows["upos"]), dtype=pl.Boolean)
    return rows.with_columns(pl.col("fixed") & ~is_answered).filter(~is_answered | holds)


def _as_table(rows: pl.DataFrame, member: LabelFile) -> pl.DataFrame:
    """Rows that were read from a file of labels, as a table that is read as the same rows."""
    analyses = [name for name in ("lemma", "features") if rows[name].count()]
    rows = rows.with_columns(pl.col("features").replace("", "_"))
    if member.is_list:
        return rows.select("word", pl.col("upos").alias("tag"), "fixed", *analyses)
    rows = rows.with_columns(pl.col("features").fill_null("?"))
    cells = pl.col("upos", "xpos", *analyses).fill_null("_")
    sentences = rows.group_by("row", maintain_order=True).agg(pl.col("word").alias("tokens"), cells)
    return sentences.drop("row")


def _treebank_without(replaced: set[Tokens], member: LabelFile, file: EarlierFile) -> bytes:
    """It stays CoNLL-U, from whose spaces and contractions a tagger learns to cut raw text."""
    pieces = pieces_of_file(file.source, file.reading, LARGEST_SHARD)
    kept = []
    for piece in (it for it in pieces if it.name == member.name and it.start >= 0):
        tokens = formats.read(piece)
        assert tokens.lines is not None
        forms = iter(tokens.forms.to_pylist())
        lines = tokens.lines.select("line", "is_token").iter_rows()
        for has_text, group in groupby(lines, lambda row: bool(row[0].strip())):
            block = list(group)
            sentence = tuple(next(forms) for _, is_token in block if is_token)
            if has_text and sentence not in replaced:
                kept.append("".join(f"{line}\n" for line, _ in block) + "\n")
    return BYTE_ORDER_MARK + "".join(kept).encode()


def _as_parquet(table: pl.DataFrame, earlier: Earlier) -> bytes:
    """The options that name the columns of the user's own labels apply to this file too."""
    content = io.BytesIO()
    for at, name in enumerate([earlier.spec.text_column, earlier.spec.tag_column]):
        if name and name not in table.columns:
            table = table.with_columns(pl.nth(at).alias(name))
    table.write_parquet(content)
    return content.getvalue()
