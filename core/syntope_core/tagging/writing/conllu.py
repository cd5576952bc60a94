"""Writing tokens' tags or classes as CoNLL-U.

Each function gives a text for each token, and the texts join up to the whole file.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s, offsets_of
from syntope_core.reading.pieces import LINE_BREAKERS
from syntope_core.reading.tags import UNIVERSAL_TAGS
from syntope_core.tagging.cutting.text import as_typed
from syntope_core.tagging.series import distinct_of, for_distinct, joined_in_runs, replaced

_MISC = r"([^\t]*)$"  # the last column of a row
RANGE = r"(?m)^(?<first>\d+)-(?<last>\d+)\t(?<typed>[^\t]*)"  # the start of a contraction's row
_ROW = pl.col("line").str.strip_chars_end()
_FIELDS = ("id", "form", "lemma", "upos", "xpos", "features", "head", "relation", "rest")


def column_of(tags: Iterable[str]) -> str:
    """The column that a set of tags belongs in: "upos" or "xpos"."""
    return "upos" if UNIVERSAL_TAGS.issuperset(tags) else "xpos"


def as_fields(tags: pl.Series) -> pl.Series:
    """CoNLL-U allows no space in a tag."""
    return tags.str.replace_all(r"\s+", "_")


def tags_by_field(tags: pl.Series) -> dict[str, str]:
    """The tag that each field of CoNLL-U stands for, such as "proper noun" for proper_noun."""
    return dict(zip(as_fields(tags), tags, strict=True))


def _with_classes(lines: pl.DataFrame, classes: pl.Series) -> pl.Series:
    """The CoNLL-U that was read, with `Class=` in each token's MISC column."""
    misc = _ROW.str.extract(_MISC).str.split("|")
    kept_misc = misc.list.filter((pl.element() != "_") & ~pl.element().str.starts_with("Class="))
    new_misc = pl.concat_list(kept_misc, pl.col("value")).list.join("|")
    return _rewrite_rows(lines, _as_misc(classes), _ROW.str.replace(_MISC, "") + new_misc)


def _with_tags(lines: pl.DataFrame, tokens: pl.DataFrame, column: str) -> pl.Series:
    """The CoNLL-U that was read, with new tags in "upos" or "xpos", and any lemmas and features.

    UPOS never keeps the input's tags, which a scorer would take for the tagger's.
    """
    fields = _ROW.str.split("\t")
    values = tokens.select("^(lemma|features)$", tag=as_fields(tokens["tag"]))
    tag, lemma, features = (pl.col("value").struct[name] for name in ("tag", "lemma", "features"))
    new_fields = pl.concat_list(
        fields.list.head(2),
        lemma if "lemma" in values else fields.list.slice(2, 1),
        *((tag, fields.list.slice(4, 1)) if column == "upos" else (pl.lit("_"), tag)),
        features if "features" in values else fields.list.slice(5, 1),
        fields.list.slice(6),
    )
    return _rewrite_rows(lines, values.to_struct(), new_fields.list.join("\t"))


def _rewrite_rows(lines: pl.DataFrame, values: pl.Series, new_row: pl.Expr) -> pl.Series:
    """Replace each token's row by `new_row`, which sees the token's entry of `values` as "value".

    `lines` has every `line` that was read and whether it `is_token`. A token's text is its own row,
    after any comments and ranges since the token before, and with any blank line that follows. The
    last token gets all the lines after it.
    """
    is_token = pl.col("is_token")
    ends_sentence = is_token.shift(fill_value=False) & (_ROW == "")
    tokens_before = is_token.cum_sum() - (is_token | ends_sentence)
    lines = lines.with_columns(token=tokens_before.clip(upper_bound=len(values) - 1))
    lines = lines.with_columns(value=values.gather(lines["token"]))
    lines = lines.with_columns(line=pl.when(is_token).then(new_row).otherwise("line") + "\n")
    texts = lines.group_by("token", maintain_order=True).agg(pl.col("line").str.join(""))["line"]
    # The last sentence must end with one blank line, whether or not the input had it.
    return texts.scatter(len(texts) - 1, texts[-1].rstrip("\n") + "\n\n")


def with_text(
    tokens: pl.DataFrame, lengths: Int64s, column: str, given: list[tuple[pl.DataFrame, int]]
) -> pl.DataFrame:
    """The tokens with their `conllu`, and with `needs_id` where `with_ids` is to begin a sentence.

    `tokens` has position, form, space_after, and a class or a tag. The first word of a contraction
    also has that `contraction` and its `n_words`. `column` is "upos", "xpos" or "class". `given`
    has the `lines` of any CoNLL-U that was read, with their first token's row.
    """
    labelled = tokens.with_columns(label="class" if column == "class" else "tag")
    is_first = pl.col("position") == 1
    if not given:
        return tokens.with_columns(
            conllu=_from_tokens(labelled, lengths, column), needs_id=is_first
        )
    is_new = np.ones(len(tokens), bool)
    texts = []
    for lines, first in given:
        if n_tokens := int(lines["is_token"].sum()):
            is_new[first : first + n_tokens] = False
            own = tokens[first : first + n_tokens]
            if column == "class":
                texts.append(_with_classes(lines, own["class"]))
            else:
                texts.append(_with_tags(lines, own, column))
    new_lengths = lengths[is_new[offsets_of(lengths)[:-1]]]
    new = _from_tokens(labelled.filter(is_new), new_lengths, column)
    places = np.where(is_new, is_new.cumsum(), len(new) + (~is_new).cumsum()) - 1
    return tokens.with_columns(
        conllu=pl.concat([new, *texts]).gather(places),
        needs_id=is_first & pl.Series(is_new),
    )


def _from_tokens(tokens: pl.DataFrame, lengths: Int64s, column: str) -> pl.Series:
    """New CoNLL-U for (position, form, label, space_after), as yet without `sent_id`.

    A valid file needs a tree, so the first token that is not punctuation is the root. Punctuation
    depends on it by `punct`, and all else by `dep`, the relation that says nothing. Classes make no
    valid file, and get no tree.
    """
    if tokens.is_empty():
        return pl.Series(dtype=pl.String)
    offsets = offsets_of(lengths)
    position, is_spaced = tokens["position"].to_numpy(), tokens["space_after"].to_numpy()
    is_last = position == np.repeat(lengths, lengths)
    is_mark = (tokens["label"] == "PUNCT").to_numpy() & (column == "upos")
    roots = np.minimum.reduceat(np.where(is_mark, len(tokens) + 1, position), offsets[:-1])
    root = np.repeat(np.where(roots > len(tokens), 1, roots), lengths)
    forms = _in_nfc(tokens["form"])
    ranges = _ranges(tokens)
    firsts = ranges["first"].to_numpy()
    typed, is_first = as_typed(forms, ranges)
    ends_typed = np.roll(is_first, -1)
    has_no_mark = is_spaced | ~is_first | ~ends_typed  # a range's row has its words' SpaceAfter

    # All that follows a lemma is one of a few texts, so each is made once.
    heads = np.where(position == root, 0, root)
    rests = tokens.select(
        "label",
        features="features" if "features" in tokens else pl.lit("_"),
        head=pl.Series(heads),
        is_mark=pl.Series(is_mark),
        is_spaced=pl.Series(has_no_mark),
        is_last=pl.Series(is_last),
    )
    told = tokens["label"] + tokens["features"] if "features" in tokens else tokens["label"]
    keys = (distinct_of(told)[1] * (len(tokens) + 1) + heads) * 4 + 2 * has_no_mark + is_last
    kinds, kind_of_token = distinct_of(pl.Series(keys))
    one_of_each = np.empty(len(kinds), np.int64)
    one_of_each[kind_of_token] = np.arange(len(tokens))
    rest = _rests_of_rows(rests[one_of_each], column).gather(kind_of_token)

    numbers = (pl.int_range(lengths.max() + 1, eager=True).cast(pl.String) + "\t").gather(position)
    numbers = replaced(numbers, firsts, ranges["row"] + numbers.gather(firsts))
    spaces = pl.Series(["", " "]).gather((is_spaced & ~is_last)[ends_typed].view(np.uint8))
    texts = joined_in_runs(typed.filter(is_first) + spaces, offsets_of(is_first)[offsets])
    starts = replaced(numbers, offsets[:-1], "# text = " + texts + "\n" + numbers[offsets[:-1]])
    lemmas = "\t" + tokens["lemma"] if "lemma" in tokens else pl.lit("\t_")
    return pl.select(pl.concat_str(starts, forms, lemmas, rest)).to_series()


def _in_nfc(forms: pl.Series) -> pl.Series:
    rows = np.flatnonzero((forms.str.len_bytes() > forms.str.len_chars()).to_numpy())  # not ASCII
    return replaced(forms, rows, for_distinct(forms[rows], lambda some: some.str.normalize("NFC")))


def _ranges(tokens: pl.DataFrame) -> pl.DataFrame:
    """(typed, first, size) for each contraction, with its `row`."""
    ranges = tokens.select("position", typed="contraction", size="n_words").with_row_index("first")
    ranges = ranges.drop_nulls().with_columns(pl.col("typed").str.normalize("NFC"))
    is_spaced = tokens["space_after"].gather(ranges["first"] + ranges["size"] - 1)
    misc = pl.when(is_spaced).then(pl.lit("_")).otherwise(pl.lit("SpaceAfter=No"))
    last = pl.col("position") + pl.col("size") - 1
    row = pl.format("{}-{}\t{}" + "\t_" * 7 + "\t{}\n", "position", last, "typed", misc)
    return ranges.with_columns(row=row)


def _rests_of_rows(rests: pl.DataFrame, column: str) -> pl.Series:
    """What follows the lemma, for (label, features, head, is_mark, is_spaced, is_last)."""
    blank, label = pl.lit("_"), pl.lit(as_fields(rests["label"]))
    relation = pl.when(head=0).then(pl.lit("root")).when("is_mark").then(pl.lit("punct"))
    tree = [pl.col("head"), relation.otherwise(pl.lit("dep"))]
    misc = pl.when("is_spaced").then(blank).otherwise(pl.lit("SpaceAfter=No"))
    if column == "class":
        tree = [blank, blank]
        misc = (pl.lit(_as_misc(rests["label"])) + "|" + misc).str.strip_suffix("|_")
    tags = [label if column == name else blank for name in ("upos", "xpos")]
    fields = pl.concat_str(pl.lit(""), *tags, "features", *tree, blank, misc, separator="\t")
    ending = pl.when("is_last").then(pl.lit("\n\n")).otherwise(pl.lit("\n"))
    return rests.select(fields + ending).to_series()


def with_ids(tokens: pl.DataFrame, starts_document: pl.Series) -> pl.DataFrame:
    """Put `newdoc id` before each document, and `sent_id` before the tokens that `needs_id`.

    A sentence's id is its own `sent_id`, which may have no space, or else its number plus 1.
    CoNLL-U that was read gains a `newdoc id` only if it would otherwise join the document before.
    """

    def comment(name: str, value: pl.Expr, forbidden: str) -> pl.Expr:
        return f"# {name} = " + value.str.normalize("NFC").str.replace_all(forbidden, "_") + "\n"

    rows = np.flatnonzero((tokens["needs_id"] | starts_document).to_numpy())
    firsts = tokens.with_columns(starts_document=starts_document)[rows]
    would_join = (pl.col("sentence") > 0) & ~pl.col("conllu").str.contains("(?m)^# *newdoc")
    needs_newdoc = pl.col("starts_document") & (pl.col("needs_id") | would_join)
    sent_id = pl.coalesce("sent_id", (pl.col("sentence") + 1).cast(pl.String))
    texts = pl.concat_str(
        pl.when(needs_newdoc).then(comment("newdoc id", pl.col("document"), LINE_BREAKERS)),
        pl.when("needs_id").then(comment("sent_id", sent_id, r"[\s\p{Cc}]")),
        "conllu",
        ignore_nulls=True,
    )
    conllu = replaced(tokens["conllu"], rows, firsts.select(texts).to_series())
    return tokens.with_columns(conllu=conllu).drop("needs_id", "sent_id")


def retagged(old: pl.DataFrame, new: pl.DataFrame, old_column: str, column: str) -> pl.Series:
    """The `conllu` of whole sentences of the table `tokens`, once their labels are the `new` ones.

    The tags move from the `old_column` to the `column`. A placeholder for a tree is made again,
    since it depends on which tokens are punctuation.
    """
    labels = [name for name in ("tag", "lemma", "features") if name in new]
    differs = pl.any_horizontal(old[name].ne_missing(new[name]) for name in labels)
    changed = new.filter(differs | (old_column != column))["sentence"].unique()
    rows = (new["sentence"].is_in(changed.implode()) & new["conllu"].is_not_null()).arg_true()
    if rows.is_empty():
        return old["conllu"]

    tokens = _in_fields(new["conllu"].gather(rows)).with_columns(new["sentence"].gather(rows))
    tag, blank = pl.lit(as_fields(new["tag"].gather(rows))), pl.lit("_")
    tree = pl.concat_str("head", "relation", separator="\t")
    tokens = tokens.with_columns(is_placeholder=tree == _placeholder()).with_columns(
        *(pl.coalesce(new[name].gather(rows), name) for name in labels[1:]),
        pl.col("is_placeholder").all().over("sentence"),
        upos=tag if column == "upos" else blank,
        xpos=tag if column == "xpos" else pl.col("xpos") if old_column == "upos" else blank,
    )
    tree = pl.when("is_placeholder").then(_placeholder()).otherwise(tree)
    row = pl.col("before") + pl.concat_str(*_FIELDS[:6], tree, "rest", separator="\t")
    return replaced(old["conllu"], rows.to_numpy(), tokens.select(row).to_series())


def _in_fields(texts: pl.Series) -> pl.DataFrame:
    """The `_FIELDS` of each token's row, and the comments and ranges `before` it."""
    rows = texts.str.extract(r"(?ms)^\d+\t.*", 0)
    fields = rows.str.splitn("\t", len(_FIELDS)).struct.rename_fields(_FIELDS).struct.unnest()
    return fields.with_columns(before=texts.str.strip_suffix(rows))


def _placeholder() -> pl.Expr:
    """HEAD and DEPREL as `_from_tokens` gives them, from each token's sentence, id and upos."""
    is_mark, id = pl.col("upos") == "PUNCT", pl.col("id").cast(pl.Int64)
    root = pl.when(~is_mark).then(id).min().over("sentence").fill_null(1)
    relation = pl.when(is_mark).then(pl.lit("\tpunct")).otherwise(pl.lit("\tdep"))
    return pl.when(id == root).then(pl.lit("0\troot")).otherwise(root.cast(pl.String) + relation)


def from_table(frames: Iterator[pl.DataFrame]) -> Iterator[pl.Series]:
    """The text of a run's table `tokens`, which may be cut into frames anywhere.

    A token keeps the lines that the run stored for it. Runs of 0.2.0 and before stored none for
    most classes, and such a token gets the columns ID, FORM and MISC.
    """
    ends_sentence = pl.col("sentence").ne_missing(pl.col("sentence").shift(-1))
    for tokens in in_whole_sentences(frames):
        misc = pl.lit(_as_misc(tokens["class"]))
        row = pl.format("{}\t{}\t_\t_\t_\t_\t_\t_\t_\t{}\n", "position", "form", misc)
        made = pl.when(ends_sentence).then(row + "\n").otherwise(row)
        yield tokens.select(pl.coalesce("conllu", made)).to_series()


def in_whole_sentences(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same tokens, with each frame's last sentence moved on to the next."""
    held = next(frames)
    for tokens in frames:
        is_last = pl.col("sentence").rle_id() == pl.col("sentence").rle_id().last()
        yield held.filter(~is_last)
        held = pl.concat([held.filter(is_last), tokens])
    yield held


def _as_misc(classes: pl.Series) -> pl.Series:
    """Each class as an attribute of the MISC column, where a value has no space or bar."""
    return "Class=" + classes.str.replace_all(r"[\s|]", "_")
