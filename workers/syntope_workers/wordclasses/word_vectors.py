"""The actor call that groups words by their vectors, for `induce --vectors`."""

from syntope_core.arrays import Int32s, Int64s
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_workers.runtime.calls import ActorCache


def group_by_discriminants(
    actor: ActorCache,
    word_vectors: Vectors,
    layer: int | None,
    rows: Int64s,
    class_of_word: Int32s,
    counts: Int64s,
    group_counts: list[int],
    seed: int,
) -> list[Int32s]:
    """For each number of groups, each word's group along the directions that tell classes apart.

    `rows`, `class_of_word` and `counts` have one entry for each word: its row among the layer's
    vectors, its class, and its number of tokens.
    """
    import torch

    from syntope_core.wordclasses.vectors import discriminants

    matrix = vectors.read(word_vectors.at(layer), word_vectors.layout, word_vectors.origin)[rows]
    tokens = torch.tensor(counts, device=actor.device)
    points = discriminants.project(
        torch.tensor(matrix, device=actor.device),
        torch.tensor(class_of_word, device=actor.device),
        tokens,
    )
    generator = torch.Generator().manual_seed(seed)
    return [
        discriminants.group(points, tokens, n_groups, generator).int().cpu().numpy()
        for n_groups in group_counts
    ]
