"""The codes of languages, as `--language` takes them."""

import re

from syntope_core.errors import InputError, excerpt


def standard_tag(tag: str) -> str:
    """A tag in lower case, with the two-letter code of its language if it has one: tur is tr."""
    match = re.fullmatch(r"([a-z]{2,3})((?:[-_][a-z0-9]{2,8}){0,3})", tag.lower())
    if not match:
        raise InputError(f"{excerpt(tag)} is not a language's code, such as en, fra or pt-BR")
    language, subtags = match.groups()
    if len(language) == 3:
        import langcodes  # whose tables take a while to load

        language = langcodes.Language.get(language).prefer_macrolanguage().language or language
    return language + subtags


def primary_language(tag: str | None) -> str:
    """The language of a tag without its region or script, or "" for no tag."""
    return re.split("[-_]", (tag or "").lower())[0]
