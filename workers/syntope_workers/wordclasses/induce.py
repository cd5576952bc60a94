"""The task that writes one page of the vocabulary into the tables of an `induce` run."""

from dataclasses import dataclass

import numpy as np

from syntope_core.arrays import Int32s
from syntope_core.corpus.vocabulary import Page
from syntope_core.io import buckets
from syntope_core.store.parts import Part
from syntope_core.wordclasses import stored_classes
from syntope_core.wordclasses.class_tables import Succession, classes_table


@dataclass(frozen=True)
class MovesOfPage:
    """What a page's part of the table `moves` is made from."""

    succession: Succession
    start_uri: str  # the page's classes in the start
    part: Part


def write_page(
    number_of_class: Int32s,
    page: Page,
    found_uri: str,
    part: Part,
    moves: MovesOfPage | None,
    uri: str,
) -> int:
    """Write the page's rows, from its (class, runner_up, margin, pinned). Returns how many moved.

    `uri` gets each word's class as the place of its number among all the numbers.
    """
    found = buckets.read(found_uri)
    class_of_word = found["class"].to_numpy()
    stored_classes.write_page(uri, np.argsort(np.argsort(number_of_class))[class_of_word])
    table = classes_table(page.read(), found, number_of_class)
    part.write(table.to_arrow())
    if moves is None:
        return 0
    before = stored_classes.read_page(moves.start_uri)
    is_pinned = found["pinned"].to_numpy(zero_copy_only=False)
    moved = moves.succession.moves_table(table, before, class_of_word, is_pinned)
    moves.part.write(moved.to_arrow())
    return len(moved)
