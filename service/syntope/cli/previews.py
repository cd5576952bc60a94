"""What `preview` prints of a file."""

from collections.abc import Iterator
from typing import Any

_TOKENISERS = {"spaces": "at spaces", "unicode": "by Unicode's rules"}
_SENTENCE_ENDS = {
    "lines": "a line's end ends a sentence",
    "lines-only": "each line is one sentence",
    "stops": "lines are joined",
}
_TOKENS_SHOWN = 30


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
