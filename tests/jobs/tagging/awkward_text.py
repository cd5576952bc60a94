"""Seeded text in many scripts, with the characters that reading changes or leaves out."""

import re
import unicodedata

_WORDS = """The book we e-mail don't 'yan l'homme (see). Mr. 3.14 a&b <b> "x" , . ? - -- :-) |
cafe\u0301 İstanbul ﬁn 👩\u200d👩\u200d👧 𝒜𝒷 https://a.org/b-c #tag слово, λόγος;
中文没有空格。 日本語です、 한국어 שלום، می\u200cروم किताब। किताब ภาษาไทย บ.ก. ສະບາຍດີ
เเละ น\u0e4d\u0e49\u0e32 ท\u0e4d\u0e32 และ น้ำ ເເລະ ሰላም፡ነው፡፡ ፡ ፡፡ བོད་ཡིག།
hy\xadphen \u200eleft right\u200f \u200e \u200c end\u200c zero\u200bwidth mid\ufeffmark a\x00b"""
WORDS = [*_WORDS.split(), "bro-\nken", "bro-\r\n  ken", "soft\xad\nly", "中文\n继续"]
GAPS = [*" " * 8, "", "", "  ", "\t", "\n", "\r\n", "\r", "\n\n", "\xa0", "\x0c", "\x85", "\u2028"]
GAPS += ["\u3000", "\x1b", "\ufeff "]
_LEFT_OUT = re.compile("[-‐][^\\S\r\n]*[\r\n]|[\\s\x00-\x1f\xad\u200b\u200e\u200f\ufeff]")
_IN_ONE = {"แ": "เเ", "ແ": "ເເ", "ำ": "\u0e4dา", "\u0e49\u0e4d": "\u0e4d\u0e49"}


def text(rng, most_words=30):
    pairs = ((rng.choice(GAPS), rng.choice(WORDS)) for _ in range(rng.randrange(most_words)))
    return "".join(gap + word for gap, word in pairs)


def is_typed_as(form, typed):
    """Whether a slice of text is a form, and has nothing before or after it."""

    def spelling(text):
        for whole, parts in _IN_ONE.items():
            text = text.replace(whole, parts)
        return text

    if spelling(typed) == spelling(form):
        return True
    has_edges = (spelling(typed)[0], spelling(typed)[-1]) == (spelling(form)[0], spelling(form)[-1])
    has_break = bool(re.search("[\r\n]", typed))
    has_spaces = any(unicodedata.category(character) == "Zs" for character in typed)

    def bare(text):
        return spelling(_LEFT_OUT.sub("", text).replace("-", "" if has_break else "-"))

    return has_edges and bare(typed) == bare(form) and (has_break or not has_spaces)
