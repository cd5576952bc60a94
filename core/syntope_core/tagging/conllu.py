"""Writing tokens' classes into the CoNLL-U that they were read from."""

import polars as pl

from syntope_core.store import export

_MISC = r"([^\t]*)$"  # the last column of a row


def with_classes(lines: pl.DataFrame, classes: pl.Series) -> pl.Series:
    """The CoNLL-U text of each token, with `Class=` in its MISC column.

    `lines` has every `line` that was read and whether it `is_token`, and `classes` has each token's
    label. A token's text is its own row, after any comments, blank lines and ranges since the token
    before. The last token also gets the lines after it, so the texts join up to the whole input.
    """
    line = pl.col("line")
    is_token = pl.col("is_token")
    tokens_before = is_token.cum_sum() - is_token
    token_of_line = tokens_before.clip(upper_bound=len(classes) - 1)

    row = line.str.strip_chars_end()
    misc = row.str.extract(_MISC).str.split("|")
    kept_misc = misc.list.filter((pl.element() != "_") & ~pl.element().str.starts_with("Class="))
    class_entry = pl.lit(export.as_misc(classes)).gather(token_of_line)
    new_row = row.str.replace(_MISC, "") + pl.concat_list(kept_misc, class_entry).list.join("|")

    new_line = pl.when(is_token).then(new_row).otherwise(line) + "\n"
    new_lines = lines.select(token=token_of_line, line=new_line)
    texts = new_lines.group_by("token", maintain_order=True).agg(line.str.join(""))["line"]
    # The last sentence must end with one blank line, whether or not the input had it.
    return texts.scatter(len(texts) - 1, texts[-1].rstrip("\n") + "\n\n")
