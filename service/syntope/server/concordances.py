"""What a page with a search box shows of a tagged text: examples of patterns, and the matches."""

import asyncio
import json
import re
from dataclasses import dataclass, replace
from tempfile import TemporaryFile
from typing import Any

import polars as pl
import pyarrow as pa
from fastapi.concurrency import run_in_threadpool

from syntope.server import queries
from syntope.server.bodies import Json
from syntope.server.first_matches import Search
from syntope.server.service import Service
from syntope_core.errors import InputError
from syntope_core.finding import scope
from syntope_core.finding.pattern import ABOUT_SHELLS
from syntope_core.finding.token_files import UNKNOWN, conllu_field
from syntope_core.finding.typed import as_pattern, literal
from syntope_core.store.manifest import Manifest
from syntope_core.tagging.amendments.overlay import Amendments

_MATCHES_A_PAGE = 50
_CONTEXT = 8  # tokens, which fill a wide screen
_TOKENS_FOR_EXAMPLES = 2000
_MADE_UP_ID = r":\d+@[0-9a-f]+$"  # a file's name, a row, and a digest


@dataclass(frozen=True)
class Concordance:
    """A search as it was typed, with its matches or else its mistake."""

    typed: str
    asked: Search
    label: str  # "tag" or "class"
    examples: list[tuple[str, str]]  # each with its meaning
    answer: Json | None = None
    mistake: str | None = None

    def place_of(self, match: Json) -> str:
        """Its document's id if the text gave it one, and else the number of its sentence."""
        has_id = match["document"] and not re.search(_MADE_UP_ID, match["document"])
        return match["document"] if has_id else f"sentence {match['sentence'] + 1:,}"


async def search(
    service: Service, run: Manifest, typed: str, offset: int, amendments: Amendments | None = None
) -> Concordance:
    """A mistake is shown under the pattern, which stays there to be mended."""
    label = scope.label_of(run)
    tokens = await run_in_threadpool(_first_tokens, service, run, amendments)
    shown = ("form", label, "lemma", "features", "is_labelled", "typed")
    fields = [name for name in shown if name in tokens]
    place = (_CONTEXT, offset, _MATCHES_A_PAGE)
    asked = Search(service.store.uri, run, as_pattern(typed), *place, tuple(fields), amendments)
    page = Concordance(typed, asked, label, _examples(tokens, label))
    if not typed.strip():
        return page
    try:
        answer = await asyncio.wrap_future(service.query_threads.submit(_answer, service, asked))
    except InputError as error:
        return replace(page, mistake=_for_a_page(str(error)))
    return replace(page, answer=answer | {"warnings": list(map(_for_a_page, answer["warnings"]))})


def _first_tokens(service: Service, run: Manifest, amendments: Amendments | None) -> pl.DataFrame:
    batches, _ = service.store.page(run, "tokens", 0, _TOKENS_FOR_EXAMPLES)
    tokens = pl.DataFrame(pa.concat_tables(batches))
    if amendments:
        return amendments.applied(tokens)
    for name in {"lemma", "features"}.difference(tokens.columns):  # a treebank has its own
        own = pl.Series(conllu_field(tokens["conllu"].to_arrow(), name)).cast(pl.String)
        if (own != UNKNOWN).any():
            tokens = tokens.with_columns(own.alias(name))
    return tokens


def _answer(service: Service, asked: Search) -> Json:
    with TemporaryFile() as file:
        queries.run(service, asked, file)
        file.seek(0)
        return json.load(file)


def _for_a_page(message: str) -> str:
    """The message without its advice for the command line."""
    message = message.removesuffix(ABOUT_SHELLS).removesuffix("; a find job searches all")
    message = re.sub(
        r"^the tokens of run .* have no (\w+):.*", r"this text has no \1 to test", message
    )
    return f"{message[0].upper()}{message[1:]}"


def _examples(tokens: pl.DataFrame, label: str) -> list[tuple[str, str]]:
    """Searches that have matches, since they are made of the text's own words and labels."""
    is_word = pl.col("form").str.contains(r"^[\p{L}\p{M}]+$")
    following = pl.when(is_word.shift(-1)).then(pl.col(label).shift(-1)).over("sentence")
    words = tokens.with_columns(following=following).filter(is_word)
    pairs = words.drop_nulls("following")
    if pairs.is_empty():
        return []

    def commonest(rows: pl.DataFrame, *columns: str) -> tuple[Any, ...]:
        counts = rows.group_by(columns, maintain_order=True).len()
        return counts.sort("len", descending=True, maintain_order=True).row(0)[:-1]

    def test(field: str, value: str) -> str:
        return f"[{field}={literal(value)}]"

    word, after = commonest(pairs, "word", "following")
    first, second = commonest(pairs, label, "following")
    [form] = commonest(words.top_k(len(words) // 2 + 1, by=pl.col("form").str.len_chars()), "form")
    start = form[:2]
    examples = [
        (form, "A word, with capitals or without"),
        (f"{start}*", "Any word that begins so"),
        (test(label, first), f"Any token with this {label}"),
        (f"{test('word', word)} {test(label, after)}", f"A word, and then this {label}"),
        (
            f"{test(label, first)}+ {test(label, second)}",
            "One or more of the first, then the second",
        ),
        (f"{test('word', word)} []{{0,2}} {test(label, after)}", "With up to two tokens between"),
    ]
    if "lemma" in words:
        varied = words.unique(["lemma", "word"], maintain_order=True)
        examples.append((test("lemma", *commonest(varied, "lemma")), "Every form of a lemma"))
    if "features" in words and len(inflected := words.filter(pl.col("features") != "_")):
        feature = commonest(inflected, "features")[0].split("|")[0]
        examples.append((f'[features=".*{literal(feature)[1:-1]}.*"]', "Any token with a feature"))
    return examples
