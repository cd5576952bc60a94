"""The command line's grammar. A job's options come from its spec, which also validates them."""

import argparse
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NoReturn, get_args, get_origin

from pydantic.fields import FieldInfo

import syntope
from syntope.server.settings import Settings
from syntope_core.errors import InputError, suggestion
from syntope_jobs.specs import KINDS
from syntope_jobs.specs.base import Spec

_RUN = "An id, a unique prefix of one, a name, or last."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def parse(words: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The verb, and the options that were given."""
    top, verbs = parsers()
    if not words or words[0] not in verbs:
        if words and not words[0].startswith("-"):
            top.error(f"there is no command {words[0]}{suggestion(words[0], verbs)}")
        if any(word in verbs for word in words) and words[0] not in ("-h", "--help"):
            top.error("options go after the command")
        top.parse_args(words or ["--help"])
    verb = words[0]
    options = _options(verbs[verb], words[1:])
    positional = KINDS[verb].positional if verb in KINDS else None
    if positional and not options.get(positional):
        # In `score --partition P corpus`, the corpus is not a second partition.
        options = _options(parsers(greedy=False)[1][verb], words[1:])
    return verb, options


def _options(parser: argparse.ArgumentParser, words: Sequence[str]) -> dict[str, Any]:
    given, unknown = parser.parse_known_intermixed_args(words)
    if unknown:
        known = [flag for action in parser._actions for flag in action.option_strings]
        parser.error(f"{unknown[0]} is not expected{suggestion(unknown[0].split('=')[0], known)}")
    return {name: value for name, value in vars(given).items() if value is not None}


def parsers(
    greedy: bool = True,
) -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The program's parser and each verb's. With `greedy`, a list option takes several values."""
    top = _Parser(
        prog="syntope",
        description="Finds structure in language and in language models.",
        allow_abbrev=False,
    )
    top.add_argument("--version", action="version", version=f"syntope {syntope.__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def verb(name: str, about: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=about, description=about, allow_abbrev=False)

    def detachable(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
        about = "Print the run and return at once. The job goes on by itself."
        parser.add_argument("--detach", action="store_true", help=about)
        return parser

    def on_a_run(name: str, about: str) -> argparse.ArgumentParser:
        parser = verb(name, about)
        parser.add_argument("run", metavar="RUN", help=_RUN)
        return parser

    for kind, spec in KINDS.items():
        job = verb(kind, spec.__doc__ or "")
        _add_fields(job, spec.options().items(), spec.positional, greedy)
        detachable(job)
    run = detachable(verb("run", "Run a YAML or JSON job file. Options override the file's."))
    for parser in (run, verb("submit", "Start a job file, and return at once.")):
        parser.add_argument("spec", metavar="SPEC", help="The job file.")
        _add_fields(parser, Spec.model_fields.items(), None, greedy)

    logs = on_a_run("logs", "Print a run's log.")
    logs.add_argument("-f", "--follow", action="store_true", help="Go on until the run ends.")
    on_a_run("cancel", "Stop a run. It can be resumed.")
    resume = detachable(on_a_run("resume", "Go on with a run that was cut short."))
    resume.add_argument("--ray", metavar="auto|local|off|ADDRESS", help="By default, as before.")
    verb("runs", "List the runs in the store, newest first.")
    on_a_run("show", "Show a run.")
    compare = verb("compare", "Show runs side by side.")
    compare.add_argument("runs", metavar="RUN", nargs="+", help=_RUN)
    on_a_run("delete", "Remove a run from the store.")
    clean = verb("clean", "Remove the caches and checkpoints that no recent run has used.")
    clean.add_argument("--days", metavar="N", type=float, help="What is recent. Default: 7.")
    _add_fields(
        verb("serve", "Serve the API and pages."), Settings.model_fields.items(), None, greedy
    )
    query = verb("query", "Run one SQL SELECT over the store.")
    query.add_argument("sql", metavar="SQL", help="Reads runs, or a table with its run column.")
    export = on_a_run("export", "Write a run's table in another format.")
    export.add_argument("--table", metavar="T", help="By default, the run's main table.")
    export.add_argument(
        "--format",
        metavar="F",
        required=True,
        help="mkcls, paths, csv, tsv, parquet, conllu or npz.",
    )
    export.add_argument("-o", "--output", metavar="FILE", help="By default, standard output.")
    report = on_a_run("report", "Draw a run as a page, or its main figure as an image.")
    report.add_argument("-o", "--output", metavar="FILE", required=True, help=".html, .png or .svg")
    report.add_argument("--figure", metavar="NAME", help="For an image, another of its figures.")
    verb("demo", "Induce classes from the English in Python's own documentation.")

    for parser in commands.choices.values():
        about = "The store. By default SYNTOPE_STORE, or else ./syntope-store."
        parser.add_argument("--store", metavar="URI", help=about)
        parser.add_argument("--json", action="store_true", help="Print the result as JSON.")
    return top, dict(commands.choices)


def _add_fields(
    parser: argparse.ArgumentParser,
    fields: Iterable[tuple[str, FieldInfo]],
    positional: str | None,
    greedy: bool,
) -> None:
    for name, field in fields:
        flag, about = "--" + name.replace("_", "-"), field.description or ""
        extra = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
        metavar = str(extra.get("metavar"))
        if get_origin(field.annotation) is Literal:
            metavar = "|".join(get_args(field.annotation))
        if field.is_required():
            about += " Required."
        elif field.default not in (None, []) and field.default is not False:
            default = " ".join(field.default) if isinstance(field.default, list) else field.default
            about += f" Default: {'on' if default is True else default}."
        if name == positional:
            several = get_origin(field.annotation) is list
            parser.add_argument(name, nargs="*" if several else "?", metavar=metavar, help=about)
        elif field.annotation is bool:
            parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=about)
        elif get_origin(field.annotation) is list:
            values: Any = "+" if greedy else 1
            parser.add_argument(flag, action="extend", nargs=values, metavar=metavar, help=about)
        else:
            parser.add_argument(flag, metavar=metavar, help=about)
