"""HTML pages. Each is one file, with its style, its script and its figures inside it."""

import base64
import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from importlib import resources
from typing import Any

import jinja2

from syntope.agreement import Agreement, agreements
from syntope.figures import catalogue, comparing, inline
from syntope.figures.embeddings.grid import least_compositional
from syntope.figures.labels import labels
from syntope.figures.wordclasses.class_words import frequent_words
from syntope.meanings import MEANINGS_ON_A_PAGE
from syntope.pages import browser, previews, tasks, wording
from syntope.results import RunResults, subject_of
from syntope.terminal import plain
from syntope_core.store.manifest import Manifest

# These keep a page short, however large the run is.
_MOST_ITEMS = 40  # of one list
_MOST_CHARACTERS = 300  # of one text
_MOST_FACTS = 60  # metrics, options or warnings
_LOG_LINES = 30
_WORST_CELLS = 10
_SHORT_NAME = 160  # pixels for a run's name beside each of its values, on a phone

# What a page offers to do, unless a server gives it other `actions`.
_NO_ACTIONS: dict[str, Any] = {
    "is_writable": False,
    "then": None,
    "can_be_searched": False,
    "can_be_labelled": False,
    "tags_to_correct": None,
    "corrected_in": None,
}


def render_page(template: str, root: str | None, **values: Any) -> str:
    """Fill a template with the values.

    `root` is the relative URL from the page to the server's front page. It is None for a report,
    which has no server.
    """
    shared = {"root": root, "policy": security_policy(served=root is not None)}
    return _environment().get_template(template).render(shared | values)


def run_page(run: RunResults, root: str | None = None, **actions: Any) -> str:
    """A run's page: its status, classes, figures, metrics, tables and options."""
    drawn = [(name, figure, inline.drawn(figure)) for name, figure in catalogue.build_figures(run)]
    ranks_cells = "cells" in run.tables and "phrases" not in run.tables
    return render_page(
        "run.html",
        root,
        run=run,
        progress=run.to_dict()["progress"],
        waiting=run.to_dict()["waiting"],
        log=[] if run.status == "succeeded" else list(run.logs())[-_LOG_LINES:],
        metrics=list(_names_and_values(run.metrics)),
        options=list(_names_and_values(run.spec if root is None else wording.options(run.spec))),
        browser=browser.build_browser(run) if "classes" in run.tables else None,
        figures=drawn,
        children=[(child, sorted(frequent_words(child).items())) for child in run.children()],
        least_compositional=least_compositional(run, _WORST_CELLS) if ranks_cells else [],
        previews={name: previews.first_rows(run, name) for name in run.tables if name != "tagger"},
        opened=previews.SHOWN_OPEN | (set() if drawn else {run.main_table}),
        **actions,
    )


def comparison_page(runs: Sequence[RunResults], root: str | None = None, **actions: Any) -> str:
    """Several runs' common figures, their metrics, and the options in which they differ."""

    def side_by_side(values: Iterable[Mapping[str, Any]]) -> list[tuple[str, list[Any]]]:
        columns = [dict(_names_and_values(each)) for each in values]
        names = dict.fromkeys(name for column in columns for name in column)
        return [(name, _told_apart([column.get(name) for column in columns])) for name in names]

    def differing(specs: Iterable[Mapping[str, Any]]) -> dict[str, list[Any]]:
        return {name: row for name, row in side_by_side(specs) if row.count(row[0]) < len(runs)}

    options = differing(run.spec for run in runs)
    if root is not None:  # files go by their names, unless only their folders differ
        named = differing(wording.options(run.spec) for run in runs)
        options = {wording.label_of(name): row for name, row in options.items()} | named
    names = comparing.run_names(runs)
    agreed = agreements(runs)
    metrics = (
        {"run": run.id, "status": run.status, "V-measure against the first": _qualified(each)}
        | run.metrics
        for run, each in zip(runs, agreed, strict=True)
    )
    return render_page(
        "comparison.html",
        root,
        runs=runs,
        names=names,
        short_names=labels(names, _SHORT_NAME),
        notes=[note for _, note in agreed],
        figures=[(n, found, inline.drawn(found)) for n, found in comparing.common_figures(runs)],
        facts={
            "Metrics": side_by_side(metrics),
            "Options that differ": list(options.items()),
        },
        **actions,
    )


def text_of_row(run: Manifest) -> str:
    """All that the list of runs shows of one."""
    macros: Any = _environment().get_template("runs_parts.html").module
    return macros.row(run).striptags()


@cache
def security_policy(served: bool) -> str:
    """The Content-Security-Policy: this package's styles and scripts, and nothing from elsewhere.

    A page that is `served` may also send requests to its server.
    """
    directives = [
        "default-src 'none'",
        f"style-src {_hashes(_styles())}",
        f"script-src {_hashes(_texts_in('scripts'))}",
        "img-src data:",
        "base-uri 'none'",
        *(["form-action 'self'", "connect-src 'self'"] if served else ["form-action 'none'"]),
    ]
    return "; ".join(directives)


def _hashes(files: Mapping[str, str]) -> str:
    digests = (hashlib.sha256(text.encode()).digest() for text in files.values())
    return " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)


def _names_and_values(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The metrics or options that have a value, with a mapping spread over a line for each key."""
    for name, value in values.items():
        if isinstance(value, dict):
            yield from ((f"{name}: {key}", item) for key, item in value.items())
        elif value not in (None, []):
            yield name, value


def _format_value(value: Any) -> str:
    """A value as a page shows it: rounded, shortened, and with ∎ for the sentence boundary."""
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float() if value.is_integer() and abs(value) < 1e15:
            return f"{value:,.0f}"
        case float():
            return f"{value:,.4f}" if 1e-3 <= abs(value) < 1e15 else f"{value:.2e}"
        case list():
            items = ("∎" if item is None else _format_value(item) for item in value[:_MOST_ITEMS])
            shown = " ".join(items)
            return f"{shown} …" if len(value) > _MOST_ITEMS else shown
    text = str(value)
    shown = _as_text(text[:_MOST_CHARACTERS])
    return f"{shown}…" if len(text) > _MOST_CHARACTERS else shown


@jinja2.pass_context
def _for_page(context: jinja2.runtime.Context, message: str) -> str:
    """A report is made by a command, so its messages keep their flags."""
    is_a_report = context.get("root", "") is None  # an imported macro has no `root`
    return _as_text(message if is_a_report else wording.for_page(message))


def _qualified(agreement: Agreement) -> float | str | None:
    if not agreement.note:
        return agreement.v_measure
    return f"{_format_value(agreement.v_measure) or 'none'} (another corpus)"


def _told_apart(values: list[Any]) -> list[Any]:
    """The values, of which long texts or lists that would be cut alike keep what differs."""
    if not all(isinstance(value, str | list | None) for value in values):
        return values
    if len(set(map(_format_value, values))) == len(set(map(repr, values))):
        return values
    texts = [" ".join(map(str, each)) if isinstance(each, list) else each or "" for each in values]
    return labels(texts, _MOST_CHARACTERS / 4, size=1)


def _as_text(text: str) -> str:
    return plain(text).plain


@cache
def _texts_in(folder: str) -> dict[str, str]:
    """The files of one of this package's folders, by name."""
    found = (resources.files(__package__) / folder).iterdir()
    return dict(sorted((file.name, file.read_text("utf-8")) for file in found))


def _styles() -> dict[str, str]:
    files = _texts_in("styles")
    return files | {"figures.css": files["figures.css"] + inline.style()}


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.DictLoader(_texts_in("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"shown": _format_value, "as_text": _as_text, "for_page": _for_page}
    environment.globals |= _NO_ACTIONS | {
        "style_files": _styles(),
        "script_files": _texts_in("scripts"),
        "as_on_page": wording.for_page,
        "suggested_values": tasks.SUGGESTED_VALUES,
        "subject_of": subject_of,
        "meanings": {name: wording.for_page(it) for name, it in MEANINGS_ON_A_PAGE.items()},
        "most_rows": previews.MOST_ROWS,
        "most_facts": _MOST_FACTS,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment
