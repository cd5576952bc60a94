"""What `preview` prints of a file, or of a grid of tokens."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from rich.table import Table

from syntope.cli import layout

_TOKENISERS = {"spaces": "at spaces", "unicode": "by Unicode's rules"}
_SENTENCE_ENDS = {
    "lines": "a line's end ends a sentence",
    "lines-only": "each line is one sentence",
    "stops": "lines are joined",
}
_TOKENS_SHOWN = 30
_VALUES_SHOWN, _ROWS_SHOWN = 8, 16


def lines_of(file: dict[str, Any]) -> Iterator[str]:
    """From an entry of `syntope.preview`. The lines are the user's text, and not yet made plain."""
    yield file["file"]
    rows = []
    if file["format"]:
        rows.append(("format", f"{file['format']}: {file['description']}"))
    if file["columns"]:
        rows.append(("columns", ", ".join(f"{use}: {at}" for use, at in file["columns"].items())))
    if file["tokenize"]:
        how = f"{_TOKENISERS[file['tokenize']]}; {_SENTENCE_ENDS[file['sentence_ends']]}"
        rows.append(("tokenize", f"{file['tokenize']}: {how}"))
    for number, forms in enumerate(file["sentences"]):
        if file["tags"]:
            forms = [
                f"{form} [{tag}]" for form, tag in zip(forms, file["tags"][number], strict=True)
            ]
        more = " …" if len(forms) > _TOKENS_SHOWN else ""
        rows.append((str(number + 1), " ¦ ".join(forms[:_TOKENS_SHOWN]) + more))
    if file["words"]:
        shown = (f"{word} [{tag}]" for word, tag in file["words"][:_TOKENS_SHOWN])
        rows.append(("words", " ¦ ".join(shown) + (" …" if file["words"][_TOKENS_SHOWN:] else "")))
    rows += [("note", change) for change in file["changes"]]
    rows += [("doubt", doubt) for doubt in file["doubts"]]
    if file["error"]:
        rows.append(("error", file["error"]))
    yield from (f"  {label:<9} {text}" for label, text in rows)


def tables_of(grid: dict[str, Any]) -> Iterator[Table]:
    """From the "grid" of `syntope.preview`."""
    n_cells, counts = grid["cells"], grid["counts"]
    totals = [
        *((f"left out: {reason}", n) for reason, n in grid["left_out"].items()),
        ("taken", grid["tokens"]),
        ("cells of the grid", grid["size"]),
        ("cells with a token", n_cells),
        ("cells with several", sum(cell["count"] > 1 for cell in counts)),
    ]
    yield layout.from_rows(["", "count"], [("matches", grid["matches"]), *totals])
    if grid["to_keep"]:
        yield layout.from_rows(["to keep those", "add to --match"], list(grid["to_keep"].items()))

    def commonest(values: dict[str, int]) -> str:
        shown = (f"{value} {n:,}" for value, n in islice(values.items(), _VALUES_SHOWN))
        return " ¦ ".join(shown) + (" …" if len(values) > _VALUES_SHOWN else "")

    factors = [(name, len(values), commonest(values)) for name, values in grid["values"].items()]
    yield layout.from_rows(["factor", "values", "tokens of each"], factors)
    if len(factors) > 1:
        yield _crossed(grid)
    fullest = [(*c["cell"].values(), c["count"], c["example"]) for c in counts[:_VALUES_SHOWN]]
    yield layout.from_rows([*grid["factors"], "tokens", "such as"], fullest)
    if grid["withheld"]:
        yield layout.from_rows(["component", "would be withheld"], list(grid["withheld"].items()))


def _crossed(grid: dict[str, Any]) -> Table:
    """The tokens by the commonest values of the two factors that have the fewest."""
    across, down, *_ = sorted(grid["values"], key=lambda name: len(grid["values"][name]))
    counts = Counter[tuple[str, str]]()
    for cell in grid["counts"]:
        counts[cell["cell"][down], cell["cell"][across]] += cell["count"]
    columns = list(islice(grid["values"][across], _VALUES_SHOWN))
    rows = islice(grid["values"][down], _ROWS_SHOWN)
    crossed = [(row, *(counts[row, column] for column in columns)) for row in rows]
    return layout.from_rows([f"{down} × {across}", *columns], crossed)
