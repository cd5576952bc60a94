"""The command line's grammar. A job's options come from its spec, which also validates them."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NoReturn, get_args, get_origin

from pydantic.fields import FieldInfo

import syntope
from syntope.server.settings import Settings
from syntope_core.errors import InputError, suggestion
from syntope_jobs.specs import KINDS
from syntope_jobs.specs.base import Spec
from syntope_jobs.specs.corpus import Preview

_RUN_FORMS = "Give its name, its id, the start of its id, or last for your newest run."
_COMPRESSION = "A further .gz, .xz, .bz2 or .zst compresses it."

# Adds a command, given its name and its help, and returns the command's parser.
_AddCommand = Callable[[str, str], argparse.ArgumentParser]


class _Parser(argparse.ArgumentParser):
    """A parser that raises InputError, where argparse would print its usage and exit."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def parse(words: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """Return the command's name, and the options that were given to it."""
    program, commands = parsers()
    if not words or words[0] not in commands:
        if words and not words[0].startswith("-"):
            program.error(f"there is no command {words[0]}{suggestion(words[0], commands)}")
        if any(word in commands for word in words) and words[0] not in ("-h", "--help"):
            program.error("options go after the command")
        program.parse_args(words or ["--help"])  # prints the help or the version, and exits
    command = words[0]
    options = _parse_options(commands[command], words[1:])
    positional = KINDS[command].positional if command in KINDS else None
    if positional and not options.get(positional):
        # In `score --partition P corpus`, the corpus is not a second partition.
        for action in commands[command]._actions:
            if action.nargs == "+":
                action.nargs = 1
        options = _parse_options(commands[command], words[1:])
    return command, options


def _parse_options(parser: argparse.ArgumentParser, words: Sequence[str]) -> dict[str, Any]:
    given, unknown = parser.parse_known_intermixed_args(words)
    if unknown:
        known = [flag for action in parser._actions for flag in action.option_strings]
        parser.error(f"{unknown[0]} is not expected{suggestion(unknown[0].split('=')[0], known)}")
    return {name: value for name, value in vars(given).items() if value is not None}


def parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """Build the program's parser, and each command's parser by name."""
    program = _Parser(
        prog="syntope",
        description="Finds structure in language and in language models.",
        epilog="Each job leaves a run in a folder called the store, where the other commands find "
        "it. `syntope COMMAND --help` explains a command's options.",
        allow_abbrev=False,
    )
    program.add_argument("--version", action="version", version=f"syntope {syntope.__version__}")
    commands = program.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add_command(name: str, about: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=about, description=about, allow_abbrev=False)

    _add_job_commands(add_command)
    preview = add_command("preview", Preview.__doc__ or "")
    of_reading = {
        key: field for key, field in Preview.options().items() if key not in Spec.options()
    }
    _add_options(preview, of_reading, Preview.positional)
    _add_control_commands(add_command)
    _add_store_commands(add_command)
    _add_output_commands(add_command)
    add_command("demo", "Try syntope out: find word classes in the English of Python's manual.")

    for parser in commands.choices.values():
        parser.add_argument(
            "--store",
            metavar="URI",
            help="The folder or s3:// address where runs are kept. By default, the one that the "
            "variable SYNTOPE_STORE names, or else ./syntope-store.",
        )
        parser.add_argument(
            "--json", action="store_true", help="Print the full result as JSON, for a program."
        )
    return program, dict(commands.choices)


def _add_job_commands(add_command: _AddCommand) -> None:
    """Add the commands that start a job."""
    for kind, spec in KINDS.items():
        job = add_command(kind, spec.__doc__ or "")
        _add_options(job, spec.options(), spec.positional, spec.last_positional)
        _add_detach(job)
        if kind == "tag":
            job.add_argument(
                "-o",
                "--output",
                metavar="FILE",
                help="Write the tagger's tags to this file, and record no run. A name in .vrt gets "
                "a vertical file, one in .parquet, .jsonl, .csv or .tsv that format, and any "
                f"other CoNLL-U. {_COMPRESSION} A single - means standard output.",
            )
            _add_overwrite(job)

    run = add_command(
        "run", "Run the job that a YAML or JSON file describes. Options override the file's."
    )
    _add_detach(run)
    submit = add_command("submit", "Start the job that a file describes, and do not wait for it.")
    for parser in (run, submit):
        parser.add_argument(
            "spec",
            metavar="SPEC",
            help="The job file. It names the job's kind, as in `kind: induce`, and its options.",
        )
        _add_options(parser, Spec.model_fields)


def _add_control_commands(add_command: _AddCommand) -> None:
    """Add the commands that watch, stop and continue a run."""
    logs = add_command("logs", "Print what a run has reported of its progress.")
    _add_run(logs)
    logs.add_argument(
        "-f", "--follow", action="store_true", help="Keep printing new lines until the run ends."
    )

    _add_run(add_command("cancel", "Stop a run. It can be resumed later."))

    resume = add_command("resume", "Continue a run that was cancelled, was interrupted or failed.")
    _add_run(resume)
    _add_detach(resume)
    resume.add_argument(
        "--ray",
        metavar="auto|local|off|ADDRESS",
        help="Where to continue, as in any job's --ray. By default, where the run was started.",
    )
    resume.add_argument(
        "--runtime-env",
        metavar="FILE",
        help="Ray's runtime_env, as for any job. By default, the run's own file.",
    )


def _add_store_commands(add_command: _AddCommand) -> None:
    """Add the commands that look through a store and tidy it."""
    add_command("runs", "List the runs in the store, newest first.")
    _add_run(add_command("show", "Show a run's results, with all its metrics."))

    compare = add_command("compare", "Show runs side by side, and how far their classes agree.")
    compare.add_argument(
        "runs",
        metavar="RUN",
        nargs="+",
        help=f"A run to compare. Agreement is measured against the first. {_RUN_FORMS}",
    )

    _add_run(add_command("delete", "Remove a run and its results from the store."))

    clean = add_command(
        "clean", "Free disk space by removing the caches and checkpoints that no recent run used."
    )
    clean.add_argument(
        "--days",
        metavar="N",
        type=float,
        help="Keep whatever a run has used in the last N days. Default: 7.",
    )

    serve = add_command("serve", "Serve the store over HTTP, as pages to browse and as an API.")
    _add_options(serve, Settings.model_fields)

    query = add_command("query", "Ask a question of all the runs in the store, in SQL.")
    query.add_argument(
        "sql",
        metavar="SQL",
        help="One SELECT statement. The table runs lists the runs. Every other table, such as "
        "classes, holds the rows of all runs, and its column run says which run a row is from. "
        "RUN.tokens has those of one run, with the runs that it came after.",
    )
    query.add_argument(
        "--format", metavar="F", help="Stream the rows as csv, tsv, jsonl or parquet."
    )
    _add_excel_and_output(query)

    labels = add_command(
        "labels", "List what was labelled on the server's pages, or write it as a file of labels."
    )
    labels.add_argument(
        "run", metavar="RUN", nargs="?", help="The labelling's name or id, or any run of it."
    )
    labels.add_argument(
        "--sentences",
        action="store_true",
        help="Write the sentences with corrected tags, as JSON Lines, and not the words as CSV.",
    )
    _add_output(labels)


def _add_output_commands(add_command: _AddCommand) -> None:
    """Add the commands that write a run's results to a file."""
    export = add_command("export", "Write one of a run's tables for another program to read.")
    _add_run(export)
    export.add_argument(
        "--table", metavar="T", help="The table to write. By default, the run's main result."
    )
    export.add_argument(
        "--format",
        metavar="F",
        help="The format to write. By default, the one that the suffix of -o names. "
        "mkcls lists each word with its class, and paths with its "
        "place in the tree of classes, as Brown clustering does. conllu and vertical write a "
        "tagged corpus. tagger writes a run's tagger as one file. csv, tsv, parquet, jsonl and npz "
        "can hold any table.",
    )
    export.add_argument(
        "--series",
        action="store_true",
        help="For a run of tag --after, also write the tokens or documents of the runs before it.",
    )
    export.add_argument(
        "--where",
        metavar="CONDITION",
        help='Write only the rows that meet this condition in SQL, such as "class = 3".',
    )
    _add_excel_and_output(export)

    report = add_command("report", "Draw some runs as a web page, or one figure as an image.")
    report.add_argument("runs", metavar="RUN", nargs="+", help=f"The runs. {_RUN_FORMS}")
    report.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        required=True,
        help="The file to write. A name that ends in .html gets a page with every figure, and "
        "one that ends in .png, .svg or .pdf gets a single figure. A .json gets that figure's "
        "Vega-Lite specification, to edit.",
    )
    _add_overwrite(report)
    report.add_argument(
        "--figure",
        metavar="NAME",
        help="Which figure to draw in an image. By default, the run's main figure.",
    )
    report.add_argument(
        "--components",
        metavar="C",
        nargs="+",
        default=[],
        help="Show only these components, such as a or a:b. The statement a ⫫ b counts as a:b.",
    )
    report.add_argument(
        "--size", metavar="WxH", help="The figure's size, as in 85x60mm, 6x4in or 640x400px."
    )
    report.add_argument(
        "--no-caption",
        dest="caption",
        action="store_false",
        help="Leave out the figure's title and caption.",
    )


def _add_excel_and_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--excel",
        action="store_true",
        help="Write CSV with the byte-order mark that Excel needs to read its accents.",
    )
    _add_output(parser)


def _add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help=f"The file to write. {_COMPRESSION} By default, standard output.",
    )
    _add_overwrite(parser)


def _add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite",
        action="store_const",
        const=True,
        help="Replace the file of -o even if it has been edited, or if syntope did not write it.",
    )


def _add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help=f"The run. {_RUN_FORMS}")


def _add_detach(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--detach",
        action="store_true",
        help="Print the run's id and return at once, while the job goes on in the background.",
    )


def _add_options(
    parser: argparse.ArgumentParser,
    fields: Mapping[str, FieldInfo],
    positional: str | None = None,
    last_positional: str | None = None,
) -> None:
    """Add an argument for each field of a spec. Values stay text, for the spec to validate."""
    for name, field in fields.items():
        flag = "--" + name.replace("_", "-")
        about = _help_text(field)
        metavar = _metavar(field)
        is_list = get_origin(field.annotation) is list
        if name == positional:
            parser.add_argument(name, nargs="*" if is_list else "?", metavar=metavar, help=about)
        elif name == last_positional:
            parser.add_argument(name, metavar=metavar, help=about)
        elif field.annotation is bool:
            parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=about)
        elif is_list:
            parser.add_argument(flag, action="extend", nargs="+", metavar=metavar, help=about)
        else:
            parser.add_argument(flag, metavar=metavar, help=about)


def _help_text(field: FieldInfo) -> str:
    """An option's description, followed by its default or by the word Required."""
    about = field.description or ""
    default = field.default
    if field.is_required():
        return f"{about} Required."
    if default is None or default is False or default == []:
        return about
    if default is True:
        default = "on"
    elif isinstance(default, list):
        default = " ".join(default)
    return f"{about} Default: {default}."


def _metavar(field: FieldInfo) -> str:
    """What stands for an option's value in its help: its choices, or the name its spec gave."""
    if get_origin(field.annotation) is Literal:
        return "|".join(get_args(field.annotation))
    extra = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
    return str(extra.get("metavar"))
