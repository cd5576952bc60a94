"""The options of jobs that read text."""

import codecs
import re
from typing import Annotated, Literal

from pydantic import AfterValidator

from syntope_core.errors import InputError, excerpt
from syntope_core.units import Unit
from syntope_jobs.specs.base import Name, Names, Spec, option

PARTITION = "a run, a file of words and classes, gold:upos, gold:xpos or gold:upos:FILE"
UnitName = Annotated[str, AfterValidator(lambda text: str(Unit.parse(text)))]


def _check_encoding(name: str) -> str:
    try:
        "a".encode(name).decode(name)
    except (LookupError, ValueError):
        raise InputError(f"{excerpt(name)} is not an encoding such as windows-1252") from None
    return codecs.lookup(name).name.removesuffix("-sig")


def _check_language(code: str) -> str:
    if not re.fullmatch(r"[a-zA-Z]{2,3}([-_][a-zA-Z0-9]{2,8}){0,3}", code):
        raise InputError(f"{excerpt(code)} is not a language's code, such as en, fr or pt-BR")
    return code.lower()


class FileSpec(Spec):
    encoding: Annotated[str, AfterValidator(_check_encoding)] = option(
        "utf-8", metavar="NAME", about="Of text files. A byte-order mark overrules it."
    )


class TextSpec(FileSpec):
    tokenize: Literal["auto", "spaces", "unicode"] = option(
        "auto",
        about="spaces is one tokenised sentence a line, and unicode raw prose. auto decides for "
        "each file, and says which.",
    )
    case: Literal["fold", "keep"] = option(
        "fold", about="Whether words are lower-cased. A run used as a partition brings its own."
    )
    language: Annotated[str, AfterValidator(_check_language)] | None = option(
        None,
        metavar="CODE",
        about="Such as en or tr: its rules of casing, and its abbreviations in raw prose.",
    )
    digits: Literal["keep", "fold"] = option("keep", about="fold reads every digit as 0.")
    input_format: Literal["auto", "text", "tagged", "conllu", "columns", "jsonl", "csv", "tsv"] = (
        option("auto", about="tagged is word/TAG text, and columns is one token a line.")
    )
    text_column: Name | None = option(
        None, metavar="COLUMN", about="The column of the text or the tokens: a name, or a number."
    )
    tag_column: Name | None = option(None, metavar="COLUMN", about="The column of the gold tags.")
    skip_errors: bool = option(
        False, about="Leave out broken lines and what follows an archive's damage, with a warning."
    )


class Corpora(TextSpec):
    positional = "corpus"

    corpus: Names = option(
        metavar="CORPUS",
        min_length=1,
        about="Files, folders, globs or archives of text, CoNLL-U, JSON Lines, CSV or Parquet. "
        "- is standard input.",
    )


class CorpusSpec(Corpora):
    unit: UnitName = option(
        "window:3",
        metavar="sentence|window:N",
        about="What a sequence is: a sentence, or every run of N symbols in a padded sentence.",
    )
    dedupe: bool = option(False, about="Count a repeated sentence once.")
    max_vocabulary: int | None = option(
        None, metavar="N", ge=1, lt=2**31, about="All but the N most frequent words become <unk>."
    )
    vocabulary: Name | None = option(
        None, metavar="FILE", about="All words but these, one a line, become <unk>."
    )
