"""Pages. Each is one file, with its style, script and figures inside it."""

import base64
import hashlib
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import resources
from typing import Any

import jinja2
import polars as pl

from syntope.pictures import drawing, figures
from syntope.pictures.wordclasses import browser
from syntope.store import Run
from syntope.terminal import plain

PREVIEWED = 20  # rows of a table
_MOST_ITEMS, _MOST_CHARACTERS = 40, 300  # of one value
_MOST_FACTS = 60
_LOG_LINES = 30
_FOR_READING = {"examples", "samples", "judgements", "tokens", "frames", "statements", "criteria"}


def page(template: str, root: str | None, **values: Any) -> str:
    """`root` leads from the page to the server's first one. A report has none."""
    style, script = _asset("page.css"), _asset("page.js")
    shared = {"root": root, "style": style, "script": script, "policy": policy(root is not None)}
    return _environment().get_template(template).render(shared | values)


def of_run(run: Run, root: str | None = None) -> str:
    drawn = [(name, figure, drawing.inline(figure, name)) for name, figure in figures.of(run)]
    previews = {table: _preview(run, table) for table in run.tables}
    return page(
        "run.html",
        root,
        run=run,
        progress=run.to_dict()["progress"],
        log=[] if run.status == "succeeded" else list(run.logs())[-_LOG_LINES:],
        metrics=list(_facts(run.metrics)),
        options=list(_facts(run.spec)),
        browser=browser.of(run) if "classes" in run.tables else None,
        figures=drawn,
        previews=previews,
        opened=_FOR_READING | (set() if drawn else {run.main_table}),
        most_rows=PREVIEWED,
        most_facts=_MOST_FACTS,
    )


def policy(served: bool) -> str:
    """The Content-Security-Policy: a page's own style and script, and nothing from elsewhere."""
    style, script = (
        base64.b64encode(hashlib.sha256(_asset(name).encode()).digest()).decode()
        for name in ("page.css", "page.js")
    )
    return (
        f"default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; "
        "img-src data:; base-uri 'none'; form-action 'none'" + "; connect-src 'self'" * served
    )


def _preview(run: Run, table: str) -> pl.DataFrame:
    """One row more than is shown, which tells whether there are more."""
    rows = run.scan(table).select(pl.exclude("vector")).head(PREVIEWED + 1).collect()
    return rows.select(column.name for column in rows if column.count() or rows.is_empty())


def _facts(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from ((f"{name}: {key}", item) for key, item in value.items())
        elif value not in (None, []):
            yield name, value


def _shown(value: Any) -> str:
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
            items = ("∎" if item is None else _shown(item) for item in value[:_MOST_ITEMS])
            return " ".join(items) + " …" * (len(value) > _MOST_ITEMS)
    text = str(value)
    return _as_text(text[:_MOST_CHARACTERS]) + "…" * (len(text) > _MOST_CHARACTERS)


def _as_text(text: str) -> str:
    return plain(text).plain


@cache
def _asset(name: str) -> str:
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
    environment.filters |= {"shown": _shown, "as_text": _as_text}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment
