"""Writing tokens' classes into the CoNLL-U that they were read from."""

import polars as pl

from syntope_core.store import export


def with_classes(lines: pl.DataFrame, classes: pl.Series) -> pl.Series:
    """For each token, its CoNLL-U row with the class in MISC, after the lines that led up to it."""
    line, is_token = pl.col("line"), pl.col("is_token")
    token = (is_token.cum_sum() - is_token).clip(upper_bound=len(classes) - 1)
    row = line.str.strip_chars_end()
    misc = row.str.extract(r"([^\t]*)$").str.split("|")
    others = misc.list.filter((pl.element() != "_") & ~pl.element().str.starts_with("Class="))
    mark = pl.lit(export.as_misc(classes)).gather(token)
    marked = row.str.replace(r"[^\t]*$", "") + pl.concat_list(others, mark).list.join("|")
    rows = lines.select(token=token, line=pl.when(is_token).then(marked).otherwise(line) + "\n")
    joined = rows.group_by("token", maintain_order=True).agg(line.str.join(""))["line"]
    return joined.scatter(len(joined) - 1, joined[-1].rstrip("\n") + "\n\n")
