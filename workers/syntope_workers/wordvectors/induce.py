"""The actor call that groups words by their vectors, for `induce --vectors`."""

from syntope_core.arrays import Int32s, Int64s
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_workers.runtime.calls import ActorCache


def discriminate(
    actor: ActorCache,
    words: Vectors,
    layer: int | None,
    rows: Int64s,
    classes: Int32s,
    counts: Int64s,
    sizes: list[int],
    seed: int,
) -> list[Int32s]:
    """Groupings of these sizes for the words in some rows, which have such classes and counts."""
    import torch

    from syntope_core.wordvectors import discriminants

    matrix = vectors.read(words.at(layer), words.layout, words.origin)[rows]
    points, labels, tokens = (
        torch.tensor(a, device=actor.device) for a in (matrix, classes, counts)
    )
    points, generator = discriminants.project(points, labels, tokens), torch.Generator()
    generator.manual_seed(seed)
    return [discriminants.group(points, tokens, n, generator).int().cpu().numpy() for n in sizes]
