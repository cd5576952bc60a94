"""Labels in sentences that are written as word/TAG, on all of their tokens or on some.

A word may have a slash of its own, as `and/or` and `TCP/IP` do. Which endings are tags depends on
the other files, so the tokens are first read whole, and split once all the files are read.
"""

import re
from collections import Counter
from dataclasses import replace

import polars as pl

from syntope_core.errors import excerpt
from syntope_core.tagging.label_reading.label_file import TOKEN_ROWS, LabelFile
from syntope_core.tagging.label_reading.tag_spelling import NO_ANSWER, is_nearly_universal
from syntope_core.tagging.tagsets import NO_TAG

_WHOLLY_TAGGED = 0.9  # if this share of tokens have an ending, endings may be written in any way
_IN_CAPITALS = r"-?[A-Z][A-Z0-9$+*|:._-]*"
_TAGS_OF_MARKS = (".", ",", ":", "``", "''")  # in the Penn Treebank's set
_TOKENS_SHOWN = 3


def find_separator(lines: list[str], may_be_partly_tagged: bool) -> str | None:
    """The mark between word and tag, if the lines are sentences and not words with their tags."""
    sentences = [line.split() for line in lines if line.strip()]
    n_pairs = sum("\t" in line.strip() for line in lines)
    n_long = sum(len(tokens) > 1 for tokens in sentences)
    if 2 * n_pairs >= len(sentences) or 2 * n_long < len(sentences):
        return None
    tokens = [token for sentence in sentences for token in sentence]
    for separator in "/_|":
        if _is_wholly_tagged(tokens, separator):
            return separator
    # In a line of two tokens, the second may be the tags of the first, as in `book N/V`.
    n_sentences = sum(len(sentence) > 2 or "/" in sentence[0][1:] for sentence in sentences)
    has_tags = may_be_partly_tagged and any("/" in token[1:] for token in tokens)
    return "/" if has_tags and 2 * n_sentences > len(sentences) else None


def read(name: str, lines: list[str], separator: str) -> LabelFile:
    """A sentence on each line. The tags stay on their tokens until `split_off_tags`."""
    rows = [(n, token, None, None) for n, line in enumerate(lines) for token in line.split()]
    tokens = pl.DataFrame(rows, TOKEN_ROWS, orient="row")
    return LabelFile(name, tokens=tokens, separator=separator)


def split_off_tags(file: LabelFile, known_tags: set[str]) -> LabelFile:
    """Part each token into its word and its tag. `known_tags` are those of the other files."""
    forms = file.tokens["form"]
    is_whole = _is_wholly_tagged(forms.to_list(), file.separator)
    pattern = re.compile(f"(.+?)[{file.separator}](_|[^{file.separator}]*)")
    matches = {form: pattern.fullmatch(form) for form in forms.unique(maintain_order=True)}
    parts = {form: (match[1], match[2]) for form, match in matches.items() if match}
    tagged = {
        form: (word, ending)
        for form, (word, ending) in parts.items()
        if is_whole or ending in known_tags or _looks_like_tag(word, ending)
    }

    # An ending in capitals that only one word has may be the rest of that word.
    endings = Counter(ending for _, ending in tagged.values() if re.search(r"[^\W_]", ending))
    lone = [
        form
        for form, (_, ending) in tagged.items()
        if endings[ending] == 1 and ending not in known_tags and not is_nearly_universal(ending)
    ]
    if (
        2 * sum(n for ending, n in endings.items() if is_nearly_universal(ending))
        >= endings.total()
    ):
        tagged = {form: tagged[form] for form in tagged.keys() - lone}
    warnings = []
    if unsplit := [form for form in parts if form not in tagged]:
        warnings.append(
            f"{file.name}: {_shown(unsplit)} were read as words with no tag; a tag must be "
            "Universal, in capitals on several words, or used in another file"
        )
    if not is_whole and (doubted := [form for form in lone if form in tagged and form.isupper()]):
        warnings.append(
            f"{file.name}: {_shown(doubted)} were read as a word and a tag; if such a token is one "
            f"word, end it with {file.separator}_"
        )

    tags = forms.replace_strict({form: tag for form, (_, tag) in tagged.items()}, default="_")
    words = forms.replace({form: word for form, (word, _) in tagged.items()})
    tokens = file.tokens.with_columns(form=words, upos=tags, xpos=tags)
    return replace(file, tokens=tokens, warnings=tuple(warnings), separator="")


def _is_wholly_tagged(tokens: list[str], separator: str) -> bool:
    return sum(separator in token[1:] for token in tokens) >= _WHOLLY_TAGGED * len(tokens)


def _looks_like_tag(word: str, ending: str) -> bool:
    """Whether an ending is a tag, or a mark for none, in a text where most tokens may lack one."""
    if ending in NO_TAG or re.fullmatch(_IN_CAPITALS, ending):
        return True
    if re.search(r"\w", ending):
        return len(ending) > 2 and is_nearly_universal(ending)
    if re.search(r"\w", word):
        return bool(re.fullmatch(NO_ANSWER, ending))
    return ending == word or ending in _TAGS_OF_MARKS


def _shown(forms: list[str]) -> str:
    return f"{len(forms):,} token(s), such as {', '.join(map(excerpt, forms[:_TOKENS_SHOWN]))},"
