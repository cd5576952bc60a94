"""Actor calls that turn texts into bags of a model's tokens, or of trigrams if there is none."""

from collections.abc import Mapping, Sequence

from syntope_core.embeddings.cells import subwords, vectors
from syntope_core.embeddings.cells.subwords import Subword
from syntope_core.models.request import ModelRequest
from syntope_workers.models.loading import loaded_model
from syntope_workers.runtime.calls import ActorCache


def bags_of(
    actor: ActorCache, request: ModelRequest | None, texts: Sequence[str]
) -> list[list[Subword]]:
    if request is None:
        return list(map(subwords.trigrams, texts))
    tokenizer = loaded_model(actor, request).tokenizer
    return list(tokenizer(list(texts), add_special_tokens=False)["input_ids"])


def distinct(actor: ActorCache, request: ModelRequest | None, texts: Sequence[str]) -> set[Subword]:
    return {subword for bag in bags_of(actor, request, texts) for subword in bag}


def write_counts(
    actor: ActorCache,
    request: ModelRequest | None,
    texts: Sequence[str],
    number_of: Mapping[Subword, int],
    uri: str,
    first_row: int,
) -> vectors.VectorBlock:
    return vectors.save(uri, subwords.counts(bags_of(actor, request, texts), number_of), first_row)
