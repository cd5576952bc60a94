"""What characters do in the world's scripts, by Unicode's properties wherever there is one.

The patterns are classes of characters. They mean the same to Polars, and to the package `regex`
with its flag V1.
"""

import polars as pl

# Scripts that put no spaces between words: Thai, Lao, Myanmar, Khmer and their like, kana and Han.
_WITHOUT_SPACES = ["Thai", "Lao", "Myanmar", "Khmer", "Tai_Tham", "Hiragana", "Katakana", "Han"]
UNSPACED = "[" + "".join(rf"\p{{Script={script}}}" for script in _WITHOUT_SPACES) + "ー]"

LETTER = r"[\p{L}\p{M}]"  # a vowel sign is a mark, and ends many words
CLOSER = r"""[\p{Pe}\p{Pf}"']"""  # a bracket or quotation mark that may follow a stop

# Unicode takes Tibetan's shad and Khmer's khan for less than a full stop, or did until lately.
OTHER_STOP = r"[[\p{Script=Tibetan}&&\p{Terminal_Punctuation}]។៕]"
# It takes the Burmese comma for a full stop.
STOP = rf"[[\p{{Sentence_Terminal}}{OTHER_STOP}]--၊]"
# What people type for a stop that their keyboard lacks, and the letters after which it is one.
SCRIPT_OF_TYPED_STOP = {
    "|": r"[\p{Script=Devanagari}\p{Script=Bengali}\p{Script=Gurmukhi}\p{Script=Oriya}]",
    "::": r"\p{Script=Ethiopic}",
    ":": r"\p{Script=Armenian}",
}
# Stops, commas and semicolons. The colon is left out, since it is part of many tokens.
PAUSE = r"[\p{Terminal_Punctuation}--:]"

# What some scripts write in place of a space. Unicode has no property for these.
ETHIOPIC_WORDSPACE = "\N{ETHIOPIC WORDSPACE}"
TYPED_ETHIOPIC_STOP = 2 * ETHIOPIC_WORDSPACE  # it looks like ።, and is often typed for it
WORD_SEPARATORS = (
    ETHIOPIC_WORDSPACE,
    "\N{ZERO WIDTH SPACE}",
    "\N{TIBETAN MARK INTERSYLLABIC TSHEG}",
    "\N{TIBETAN MARK DELIMITER TSHEG BSTAR}",
    "\N{RUNIC SINGLE PUNCTUATION}",
    "\N{WORD SEPARATOR MIDDLE DOT}",
    "\N{AEGEAN WORD SEPARATOR LINE}",
    "\N{AEGEAN WORD SEPARATOR DOT}",
    "\N{UGARITIC WORD DIVIDER}",
    "\N{OLD PERSIAN WORD DIVIDER}",
    "\N{PHOENICIAN WORD SEPARATOR}",
)

# Marks of direction, soft hyphens and the like. Those that change how a word looks are not among
# them: the joiners, Mongolian's vowel separator, and the tags that spell a flag.
INVISIBLE = (
    r"[[\p{Cf}&&\p{Default_Ignorable_Code_Point}]"
    r"--[\p{Join_Control}\p{Script=Mongolian}\p{Emoji_Component}]]"
)
APOSTROPHE = "['’‘]"


def without_invisible_marks(words: pl.Series) -> pl.Series:
    """A non-joiner goes too if it is at a word's edge, where it has nothing to keep apart."""
    return words.str.replace_all(INVISIBLE, "").str.strip_chars("\u200c")
