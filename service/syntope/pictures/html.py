"""HTML pages. Each is one file, with its style, its script and its figures inside it."""

import base64
import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from importlib import resources
from typing import Any

import jinja2
import polars as pl

from syntope.pictures import comparing, drawing, figures
from syntope.pictures.wordclasses import browser
from syntope.results import RunResults
from syntope.terminal import plain

# These keep a page short, however large the run is.
_PREVIEW_ROWS = 20
_MOST_ITEMS = 40  # of one list
_MOST_CHARACTERS = 300  # of one text
_MOST_FACTS = 60  # metrics, options or warnings
_LOG_LINES = 30

# The tables that are results to read in themselves. The others' previews start folded.
_TABLES_SHOWN_OPEN = {
    "tag_scores",
    "examples",
    "samples",
    "judgements",
    "tokens",
    "frames",
    "statements",
    "interventions",
    "additivity",
    "criteria",
}


def render_page(template: str, root: str | None, **values: Any) -> str:
    """Fill a template with the values.

    `root` is the relative URL from the page to the server's front page. It is None for a report,
    which has no server.
    """
    shared = {
        "root": root,
        "style": _asset("page.css"),
        "script": _asset("page.js"),
        "policy": security_policy(root is not None),
    }
    return _environment().get_template(template).render(shared | values)


def run_page(run: RunResults, root: str | None = None) -> str:
    """A run's page: its status, metrics, classes, figures, tables and options."""
    drawn = [
        (name, figure, drawing.inline(figure, name)) for name, figure in figures.build_figures(run)
    ]
    previews = {table: _preview(run, table) for table in run.tables if table != "tagger"}
    return render_page(
        "run.html",
        root,
        run=run,
        progress=run.to_dict()["progress"],
        waiting=run.to_dict()["waiting"],
        log=[] if run.status == "succeeded" else list(run.logs())[-_LOG_LINES:],
        metrics=list(_names_and_values(run.metrics)),
        options=list(_names_and_values(run.spec)),
        browser=browser.build_browser(run) if "classes" in run.tables else None,
        figures=drawn,
        previews=previews,
        opened=_TABLES_SHOWN_OPEN | (set() if drawn else {run.main_table}),
        most_rows=_PREVIEW_ROWS,
        most_facts=_MOST_FACTS,
    )


def comparison_page(runs: Sequence[RunResults]) -> str:
    """Several runs' common figures, their metrics, and the options in which they differ."""

    def side_by_side(values: Iterable[Mapping[str, Any]]) -> list[tuple[str, list[Any]]]:
        columns = [dict(_names_and_values(each)) for each in values]
        names = dict.fromkeys(name for column in columns for name in column)
        return [(name, [column.get(name) for column in columns]) for name in names]

    options = side_by_side(run.spec for run in runs)
    return render_page(
        "comparison.html",
        None,
        runs=runs,
        names=comparing.run_names(runs),
        figures=[
            (n, found, drawing.inline(found, n)) for n, found in comparing.common_figures(runs)
        ],
        facts={
            "Metrics": side_by_side({"run": run.id} | run.metrics for run in runs),
            "Options that differ": [row for row in options if row[1].count(row[1][0]) < len(runs)],
        },
        most_facts=_MOST_FACTS,
    )


def security_policy(served: bool) -> str:
    """The Content-Security-Policy: a page's own style and script, and nothing from elsewhere.

    A page that is `served` may also send requests to its server.
    """
    directives = [
        "default-src 'none'",
        f"style-src 'sha256-{_asset_hash('page.css')}'",
        f"script-src 'sha256-{_asset_hash('page.js')}'",
        "img-src data:",
        "base-uri 'none'",
        "form-action 'none'",
    ]
    if served:
        directives.append("connect-src 'self'")
    return "; ".join(directives)


def _asset_hash(name: str) -> str:
    return base64.b64encode(hashlib.sha256(_asset(name).encode()).digest()).decode()


def _preview(run: RunResults, table: str) -> pl.DataFrame:
    """A table's first rows, without vectors and empty columns.

    It has one row more than is shown, which tells the template whether the table goes on.
    """
    rows = run.scan(table).select(pl.exclude("vector")).head(_PREVIEW_ROWS + 1).collect()
    return rows.select(column.name for column in rows if column.count() or rows.is_empty())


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


def _as_text(text: str) -> str:
    return plain(text).plain


@cache
def _asset(name: str) -> str:
    """The text of a file in the folder `templates`."""
    return (resources.files(__package__) / "templates" / name).read_text("utf-8")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"shown": _format_value, "as_text": _as_text}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment
