"""How a labelling reaches `ask` and `train`: as files in a round's folder, and options.

words.parquet       the labelled and the skipped words
confirmed.parquet   whole sentences, which are learnt from
corrected.parquet   sentences with some tags, which hold there, and skipped ones with none
earlier-<n>.*       an earlier file without the labels that answers have replaced
tags.tsv            a tag map, which gives the earlier files' tags their present names
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import polars as pl

from syntope.labellings import label_files
from syntope.labellings.state import SentenceLabel, State, Tokens
from syntope.server.labelling.earlier import Earlier, EarlierFile
from syntope_core.corpus.shards import LARGEST_SHARD
from syntope_core.io.spreadsheets import BYTE_ORDER_MARK
from syntope_core.reading import formats
from syntope_core.reading.labels import LabelFile
from syntope_core.reading.opening import pieces_of_file
from syntope_core.reading.tags import UNIVERSAL_TAGS
from syntope_jobs.specs.corpus import EXPECTED_OF_LABELS


@dataclass(frozen=True)
class RoundInput:
    """What a round's jobs are given."""

    files: dict[str, bytes]  # by URI
    options: dict[str, Any]  # that take the place of the labelling's own
    can_train: bool


def round_input(earlier: Earlier, state: State, folder: str) -> RoundInput:
    lines, written = _tag_map(earlier, state)
    files: dict[str, bytes] = {f"{folder}/tags.tsv": BYTE_ORDER_MARK + lines.encode()}
    named: dict[str, list[str]] = {option: [] for option in EXPECTED_OF_LABELS}

    def add(option: str, name: str, content: bytes) -> None:
        files[f"{folder}/{name}"] = content
        named[option].append(f"{folder}/{name}")

    def as_written(label: SentenceLabel) -> SentenceLabel:
        return replace(label, tags=[tag and written[tag] for tag in label.tags])

    words = {word: [written[tag] for tag in tags] for word, tags in state.words().items()}
    answered = (tokens for tokens, answers in state.of_sentence.items() if answers)
    sentences = {tokens: as_written(earlier.sentence(tokens, state)) for tokens in answered}
    confirmed = {tokens: it for tokens, it in sentences.items() if it.is_confirmed}
    corrected = {
        tokens: it
        for tokens, it in sentences.items()
        if not it.is_confirmed and (it.is_skipped or any(it.tags))
    }
    # These come first, since a word's first label has its commonest tag.
    for name, table in {
        "words": label_files.word_table(words),
        "confirmed": label_files.sentence_table(confirmed),
        "corrected": label_files.sentence_table(corrected),
    }.items():
        if len(table):
            add("labels", f"{name}.parquet", _as_parquet(table, earlier))

    for file in earlier.files:
        kept = [_not_replaced(member, earlier, state) for member in file.members]
        if all(rows.equals(member.rows) for rows, member in zip(kept, file.members, strict=True)):
            named[file.option].append(file.source.uri)
            continue
        for option, suffix, content in _copies(file, kept, earlier, {*sentences}):
            add(option, f"earlier-{len(files)}.{suffix}", content)

    used = {tag for tags in words.values() for tag in tags}
    used |= {tag for label in sentences.values() for tag in label.tags if tag}
    used |= {written.get(state.tags.current_name(tag, 0), tag) for tag in earlier.tags}
    tokens = sentences.values()
    has_lemmas = "lemma" in earlier.analyses or any(any(label.lemmas) for label in tokens)
    has_features = "features" in earlier.analyses or any(any(label.features) for label in tokens)
    replaced = {
        "tag_map": f"{folder}/tags.tsv",
        "own_tags": not UNIVERSAL_TAGS.issuperset(state.tags.names),
        "lemmas": bool(state.lemmas and has_lemmas),  # `train` refuses to learn them from nothing
        "features": bool(state.features and has_features),
    }
    return RoundInput(files, named | replaced, len(used) > 1)


def _tag_map(earlier: Earlier, state: State) -> tuple[str, dict[str, str]]:
    """The map's text, and how each present tag is to be written so that the map leaves it so.

    Every tag has a line, which also tells a job that it is no slip of the keyboard.
    """
    of_version_0 = {tag: (tag,) for tag in earlier.tags} | earlier.tag_map.names
    lines = {
        old: list(dict.fromkeys(state.tags.current_name(name, 0) for name in names))
        for old, names in of_version_0.items()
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
        names = {state.tags.current_name(name, 0) for name in earlier.tag_map.of(tag or "")}
        return names <= {*(state.word(word) or [])}

    words = earlier.folding.words(rows["word"])
    is_answered = pl.Series(map(state.replaces_earlier, words), dtype=pl.Boolean)
    holds = pl.Series(map(still_holds, words, rows["upos"]), dtype=pl.Boolean)
    return rows.with_columns(pl.col("fixed") & ~is_answered).filter(~is_answered | holds)


def _copies(
    file: EarlierFile, kept: list[pl.DataFrame], earlier: Earlier, replaced: set[Tokens]
) -> Iterator[tuple[str, str, bytes]]:
    """The option, suffix and content of a file for what is kept of each member."""
    for member, rows in zip(file.members, kept, strict=True):
        if rows.is_empty():
            continue
        if member.format == "conllu":
            yield file.option, "conllu", _treebank_without(replaced, member, file)
            continue
        analyses = [name for name in ("lemma", "features") if rows[name].count()]
        if member.is_list:
            features = pl.col("features").replace("", "_")
            table = rows.with_columns(features).select("word", "upos", "fixed", *analyses)
            table = table.rename({"upos": "tag"})
        else:
            rows = rows.with_columns(pl.col("features").fill_null("?").replace("", "_"))
            cells = pl.col("upos", "xpos", *analyses).fill_null("_")
            table = rows.group_by("row", maintain_order=True).agg(pl.col("word"), cells)
            table = table.drop("row").rename({"word": "tokens"})
        yield file.option, "parquet", _as_parquet(table, earlier)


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
