"""What was typed where a tag belongs: several tags, a mark for none, or a slip of the keyboard."""

import re
from collections import Counter
from collections.abc import Iterable

import polars as pl

from syntope_core.errors import excerpt
from syntope_core.tagging.tagsets import UNIVERSAL_TAGS, as_conllu_field

NO_ANSWER = r"\?+|[-–—]"  # what people type for a word that they cannot tag
_BETWEEN_TAGS = r"\s*[,;|/]\s*|\s+"
_RARE_TAG = 2  # a tag with so few labels may be a slip of the keyboard
_CELLS_SHOWN = 3


def is_nearly_universal(tag: str) -> bool:
    """Whether a tag is Universal but for its case, or for one slip that leaves no doubt.

    A short tag such as DEM may well be meant, though it is one letter from DET.
    """
    return tag.upper() in UNIVERSAL_TAGS or any(
        _is_slip(tag, meant, 1, is_universal=True)
        for meant in UNIVERSAL_TAGS
        if len(meant) > 3 or sorted(tag.upper()) == sorted(meant)
    )


def means_no_answer(word: pl.Expr, tag: pl.Expr, tags: pl.Series) -> pl.Expr:
    """Whether a tag is `?` or `-`. In a user's own set of `tags`, a mark may have such a tag."""
    is_blank = tag.str.contains(f"^(?:{NO_ANSWER})$").fill_null(False)
    if _are_mostly_universal(Counter(tags.drop_nulls().str.to_uppercase())):
        return is_blank
    return is_blank & word.str.contains(r"\w")


def split_cells(
    cells: Iterable[str], sentence_tags: set[str]
) -> tuple[dict[str, list[str]], list[str]]:
    """The tags in each cell of the word lists, such as "NOUN, VERB", and any doubts about them.

    A comma or semicolon with a space after it always parts two tags. But a tag may itself be
    "proper noun" or "N|Sg", so other marks do that only if all parts are Universal or used alone.
    """
    counts = Counter(cells)
    known = (
        sentence_tags
        | counts.keys()
        | {
            tag
            for cell in counts
            if re.search(r"\w[,;] ", cell)
            for tag in re.split(r"[,;] +", cell)
        }
    )
    tags_of_cell, split, unsplit = {}, [], []
    for cell in sorted(counts):
        parts = [part for part in re.split(_BETWEEN_TAGS, cell) if part]
        are_known = [part in known or part.upper() in UNIVERSAL_TAGS for part in parts]
        tags_of_cell[cell] = [cell]
        if not parts or {cell, as_conllu_field(cell)} & sentence_tags:
            continue
        if re.search(r"\w[,;] ", cell):
            tags_of_cell[cell] = re.split(r"[,;] +", cell)
        elif any(are_known) and all(map(is_nearly_universal, parts)):
            tags_of_cell[cell] = parts
        elif all(are_known):
            tags_of_cell[cell] = parts
            split += [cell] if len(parts) > 1 else []
        elif any(are_known) and counts[cell] <= _RARE_TAG:
            unsplit.append(cell)

    warnings = []
    if split:
        warnings.append(
            f"{_shown(split)} were read as several tags each; write one tag as "
            f"{excerpt(re.sub(_BETWEEN_TAGS, '_', split[0]))}"
        )
    if unsplit:
        warnings.append(
            f"{_shown(unsplit)} were read as one tag each; write several tags as "
            f"{excerpt(re.sub(_BETWEEN_TAGS, ', ', unsplit[0]))}"
        )
    return tags_of_cell, warnings


def respellings(tags: pl.Series) -> tuple[dict[str, str], list[str]]:
    """The tags that are other ways to write another, and what to tell the user.

    CoNLL-U has "proper noun" as proper_noun, and may come back as labels. And `noun` is NOUN
    wherever the Universal tags are in use.
    """
    distinct = sorted(set(tags))
    respelt = {as_conllu_field(tag): tag for tag in distinct if " " in tag}
    not_in_capitals = [
        t for t in distinct if t not in UNIVERSAL_TAGS and t.upper() in UNIVERSAL_TAGS
    ]
    if not not_in_capitals or not _are_mostly_universal(Counter(tags.str.to_uppercase())):
        return respelt, []
    shown = ", ".join(map(excerpt, not_in_capitals[:_CELLS_SHOWN]))
    if not UNIVERSAL_TAGS.isdisjoint(distinct):
        respelt |= {tag: tag.upper() for tag in not_in_capitals}
        return respelt, [
            f"tags such as {shown} were read in capitals, like the other Universal tags"
        ]
    if len(not_in_capitals) < len(distinct):
        return respelt, []
    return respelt, [
        f"tags such as {shown} are Universal only in capitals, so CoNLL-U will have them as XPOS"
    ]


def misspelt_tags(uses: pl.DataFrame, fixed_tags: set[str]) -> tuple[list[str], list[str]]:
    """The tags to leave out, and a warning for each tag that looks like a slip for another.

    Among Universal tags a slip is certain, and one stray tag would move all output to XPOS, so its
    labels are left out. In a user's own set of tags it is only a suspicion, and they are kept.
    """
    counts = Counter(uses["tag"])
    is_universal = _are_mostly_universal(counts)
    left_out, warnings = [], []
    for tag, count in sorted(counts.items()):
        if is_universal and tag in UNIVERSAL_TAGS:
            continue
        word, _, file = uses.filter(tag=tag).row(0)
        where = f"the tag {excerpt(tag)} ({count:,} label(s), as for {excerpt(word)} in {file})"
        commoner = [
            other
            for other, n in counts.most_common()
            if n > count or (n == count and other < tag and other.upper() == tag.upper())
        ]
        candidates = [*commoner, *sorted(UNIVERSAL_TAGS)] if is_universal else commoner
        slips = (other for other in candidates if _is_slip(tag, other, count, is_universal))
        meant = next(slips, None)
        is_certain = meant in UNIVERSAL_TAGS and is_nearly_universal(tag)
        if is_universal and is_certain and count <= _RARE_TAG and tag not in fixed_tags:
            left_out.append(tag)
            warnings.append(
                f"{where} was left out, since it looks like a misspelling of {meant}; correct it, "
                "or keep it by giving the word in --fixed"
            )
        elif meant:
            warnings.append(f"{where} looks like a misspelling of {meant}, but is kept as it is")
        elif is_universal:
            hint = "" if re.search(r"\w", tag) else "; punctuation is PUNCT"
            warnings.append(
                f"{where} is not a Universal tag, so CoNLL-U will have all tags as XPOS{hint}"
            )
    return left_out, warnings


def _is_slip(tag: str, other: str, count: int, is_universal: bool) -> bool:
    """Whether two tags differ only in case, or the first is rare and one key from the other."""
    typed, meant = tag.upper(), other.upper()
    if typed == meant:
        return tag != other
    if count > _RARE_TAG or min(len(typed), len(meant)) < 3:
        return False
    swaps = {typed[:i] + typed[i + 1] + typed[i] + typed[i + 2 :] for i in range(len(typed) - 1)}
    if meant in swaps:
        return True
    if not is_universal and not (meant.isalpha() and len(meant) > 3):
        return False  # tags such as NNP and NNS differ in one letter on purpose

    def shortened(text: str) -> list[str]:
        return [text[:i] + text[i + 1 :] for i in range(len(text))]

    is_replaced = any(a == b for a, b in zip(shortened(typed), shortened(meant), strict=False))
    return is_replaced or typed in shortened(meant) or meant in shortened(typed)


def _are_mostly_universal(counts: Counter[str]) -> bool:
    return 2 * sum(counts[tag] for tag in UNIVERSAL_TAGS) > counts.total()


def _shown(cells: list[str]) -> str:
    return f"{len(cells):,} cell(s), such as {', '.join(map(excerpt, cells[:_CELLS_SHOWN]))},"
