"""Finding the columns that hold the words and the tags, in JSON Lines, CSV or Parquet."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

from syntope_core.errors import InputError, excerpt
from syntope_core.reading import reviewed, tracing
from syntope_core.reading.layout import FileLayout
from syntope_core.reading.options import ReadingOptions
from syntope_core.reading.prose import with_prose_settings
from syntope_core.reading.tables import column_names as names
from syntope_core.reading.tables.column_names import usual_column, usual_columns

Values = Mapping[str, list[Any]]  # the first values of each column
_LIST_LITERAL = re.compile(r"""\[(\s*['"].*)?\]""", re.DOTALL)


def from_values(format: str, name: str, values: Values, options: ReadingOptions) -> FileLayout:
    """The layout of a file whose columns begin with these values."""
    layout = _of_words(format, name, values, options)
    if options.tracing:
        return tracing.with_document_columns(layout, name, values, options.tracing)
    return layout


def _of_words(format: str, name: str, values: Values, options: ReadingOptions) -> FileLayout:
    """A record is a token of a sentence, a word of a list, or else a text or a list of tokens."""
    columns = list(values)
    tags = {} if options.expects == "vocabulary" else names.find_tag_columns(columns, options, name)
    analysed = names.find_analysis_columns(columns, options)
    layout = FileLayout(format, tag_columns=tags, analysis_columns=analysed, has_records=True)
    given = options.text_column and names.given_column(options.text_column, columns, name)
    if options.expects == "text":  # a column of counts is never the text, though called `tokens`
        columns = [column for column in columns if not are_numbers(values[column])]

    word = usual_column(names.word_columns(options), columns)
    if not word and tags and options.expects != "text":  # spaCy calls a token's form its text
        text, tag = usual_column(["text"], columns), next(iter(tags.values()))
        word = text if text and all(map(_is_one_word, values[text] + values[tag])) else None
    if given and given != word:
        word = given if (word or options.expects != "text") and _are_words(values[given]) else None
    if word and all(isinstance(value, str | int | None) for value in values[word]):
        if ids := _sentence_columns(format, values, word, options):
            # The table `tokens` has both, and the form keeps its case.
            word = given or usual_column(["form"], columns) or word
            layout = replace(layout, text_column=word, sentence_columns=ids)
            return _checked(reviewed.with_its_columns(layout, columns), name, values)
        if options.expects != "text":
            listed = _of_list(replace(layout, text_column=word), name, columns, options)
            return _checked(listed, name, values)

    text = given or usual_column(names.TEXT_COLUMNS, [*filter(values.get, columns)] or columns)
    if not text or (not given and are_numbers(values[text])):
        advice = "name one with --text-column, by its number if there is no header"
        if options.expects != "text":
            advice = "labels need the columns word and tag, or else the columns tokens and tags"
        elif format in ("csv", "tsv"):
            advice += "; for one token a line, add --input-format columns"
        raise InputError(f"{names.missing_column_error('text', list(values), name)}; {advice}")
    return _of_texts(replace(layout, text_column=text), name, values, options)


def _checked(layout: FileLayout, name: str, values: Values) -> FileLayout:
    """Refuse a layout with a word in each record, if its tags cannot be tags."""
    for column in layout.tag_columns.values():
        if column == layout.text_column:
            raise InputError(f"{name}: --tag-column cannot be {column}, which holds the words")
        if any(map(_is_nested, values[column])):
            raise InputError(f"{name}: the column {column} must hold a tag, or a list of tags")
    return layout


def _of_list(
    layout: FileLayout, name: str, columns: list[str], options: ReadingOptions
) -> FileLayout:
    if not layout.label_columns and options.expects not in ("vocabulary", "gold"):
        wanted = "class" if options.expects == "classes" else "tag"
        remedy = "" if wanted == "class" else "; --tag-column names the column of tags"
        raise InputError(f"{names.missing_column_error(wanted, columns, name)}{remedy}")
    tag = next(iter(layout.tag_columns.values()), "")
    other = usual_column(["tag"], columns)
    if (
        other not in (tag, None)
        and options.expects in ("labels", "words", "dictionary")
        and not options.tag_column
    ):
        raise InputError(f"{name} has the columns {tag} and {other}; choose one with --tag-column")
    further = usual_columns([re.escape(re.sub(r"[\W_]|1$", "", tag.lower()))], columns, r"\d+")
    return replace(
        layout,
        tag_columns=layout.tag_columns | {"upos": tag} if tag else {},
        more_tag_columns=tuple(c for c in further if tag and c != tag and not options.tag_column),
        fixed_column=names.find_column("fixed", columns),
        may_be_list=options.may_be_list,
        is_list=True,
    )


def _of_texts(layout: FileLayout, name: str, values: Values, options: ReadingOptions) -> FileLayout:
    texts = [value for value in values[layout.text_column] if value]
    if texts and all(isinstance(text, str) and _LIST_LITERAL.fullmatch(text) for text in texts):
        return replace(layout, has_list_literals=True)
    spans = [column for column in values if any(map(_is_nested, values[column]))]
    # A column called `tags` may hold a document's topics, and not a tag for each word.
    tags = {
        kind: column
        for kind, column in layout.tag_columns.items()
        if column not in spans
        and (options.tag_column or _tags_line_up(values[layout.text_column], values[column]))
    }
    if spans and not tags and options.expects not in ("text", "gold"):
        raise InputError(
            f"{name}: {excerpt(spans[0])} seems to hold spans of the text, and spans are not read; "
            "export the labels as CoNLL-U, or as the lists tokens and tags"
        )
    items = [str(item) for text in texts if isinstance(text, list) for item in text]
    hold_passages = 2 * sum(item.count(" ") > 1 for item in items) > len(items)
    analysed = layout.analysis_columns if tags else {}
    layout = replace(
        layout, analysis_columns=analysed, tag_columns=tags, lists_hold_passages=hold_passages
    )
    return with_prose_settings(layout, items if hold_passages else texts, options)


def _sentence_columns(
    format: str, values: Values, word: str, options: ReadingOptions
) -> tuple[str, ...]:
    """The ids of each row's sentence, if rows are tokens, and not words with a text about each."""
    sentence = usual_column(names.SENTENCE_COLUMNS, list(values))
    if not sentence or options.expects in ("words", "dictionary"):
        return ()
    filled = [value for value in values[sentence] if value not in (None, "")]
    are_long_runs = len(values[sentence]) >= 2 * len([*groupby(filled)]) > 0
    are_ids = not any(re.search(" .* ", str(value)) for value in filled)
    text = usual_column(names.TEXT_COLUMNS, list(values))
    if reviewed.is_to_correct(list(values)):
        are_tokens = True
    elif options.may_be_list:
        are_tokens = are_long_runs and (are_ids or _spell(values[word], filled[0]))
    elif format in ("csv", "tsv") and (are_ids or are_long_runs):
        are_tokens = True
    else:
        are_tokens = not text or are_numbers(values[text]) or _spell(values[word], values[text][0])
    above = [
        usual_column(each, list(values)) for each in (names.DOCUMENT_COLUMNS, ["paragraph_id"])
    ]
    return (*filter(None, above), sentence) if are_tokens and values[word] else ()


def _spell(words: list[Any], text: Any) -> bool:
    """Whether the first words, joined, are the start of a text."""
    joined = "".join(str(text).split())
    return joined != words[0] and "".join(map(str, filter(None, words))).startswith(joined[:40])


def _are_words(values: list[Any]) -> bool:
    return 2 * sum(map(_is_one_word, values)) > len(values)


def _is_one_word(value: Any) -> bool:
    return not isinstance(value, list) and " " not in str(value)


def _is_nested(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, list | dict | bytes) for item in items)


def are_numbers(values: list[Any]) -> bool:
    given = [str(value) for value in values if value not in (None, "", "NA", "NaN")]
    return bool(given) and all(re.fullmatch(r"[0-9.]+", value) for value in given)


def _tags_line_up(texts: list[Any], tags: list[Any]) -> bool:
    """Whether nine in ten records have exactly as many tags as tokens."""

    def length(value: Any) -> int:
        return len(value if isinstance(value, list) else str(value or "").split())

    return sum(length(a) == length(b) for a, b in zip(texts, tags, strict=True)) >= 0.9 * len(texts)
