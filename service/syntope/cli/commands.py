"""What each command does, and what it prints."""

import json
import sys
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any, BinaryIO

from rich.console import Console, RenderableType

import syntope
from syntope import agreement, demo, exports
from syntope.cli import comparison, layout, previews, summary
from syntope.outputs import format_by_name
from syntope.store import Run, Store, report, run_store_at
from syntope.terminal import plain
from syntope_core.errors import InputError
from syntope_core.store import export, query_results


def perform(command: str, options: dict[str, Any]) -> None:
    """Carry out a command. `options` are as `arguments.parse` returns them."""
    as_json = options.pop("json")
    store = options.pop("store", None)
    match command:
        case "runs":
            _list_runs(Store(store), as_json)
        case "preview":
            _preview(syntope.preview(options.pop("corpus", []), store=store, **options), as_json)
        case "show":
            run = Store(store).run(options["run"])
            _print_result(as_json, run.to_dict(), summary.full_summary(run, store), run.warnings)
        case "query":
            _query(Store(store), as_json, **options)
        case "labels":
            _labels(Store(store), as_json, **options)
        case "export":
            _export(Store(store).run(options.pop("run")), as_json, **options)
        case "report":
            _report(list(map(Store(store).run, options.pop("runs"))), as_json, **options)
        case "demo":
            _summarise(demo.run(store), store, as_json)
            print(demo.NEXT_STEPS, file=sys.stderr if as_json else sys.stdout)
        case "compare":
            named = [Store(store).run(reference) for reference in options["runs"]]
            # A run that was asked for several numbers of classes stands for its run for each.
            runs = [run for parent in named for run in parent.children() or [parent]]
            _compare(runs, as_json)
        case "logs":
            lines = Store(store).run(options["run"]).logs(options["follow"])
            _print_log(lines, as_json)
        case "cancel":
            _summarise(Store(store).run(options["run"]).cancel(), store, as_json)
        case "resume":
            _summarise(Store(store).run(options.pop("run")).resume(**options), store, as_json)
        case "delete":
            run = Store(store).run(options["run"])
            _print_freed({"run": run.id, "freed_bytes": run.delete()}, as_json)
        case "clean":
            _print_freed({"freed_bytes": Store(store).clean(**options)}, as_json)
            if not as_json and "days" not in options:
                print("What runs have used lately is kept. To free that too, add --days 0")
        case "serve":
            from syntope.server.main import serve

            serve(Store(store).uri, options, as_json)
        case "run" | "submit":
            options.setdefault("detach", command == "submit")
            _summarise(syntope.run(options.pop("spec"), store=store, **options), store, as_json)
        case "tag" if "output" in options:
            _tag_to_file(options, store, as_json)
        case "tag" if "overwrite" in options:
            raise InputError("--overwrite is for the file that -o names")
        case kind:
            _summarise(syntope.run({"kind": kind}, store=store, **options), store, as_json)


def _list_runs(store: Store, as_json: bool) -> None:
    runs = store.runs()
    shown = summary.run_list(runs) if runs else plain(f"No runs in {store.uri}")
    _print_result(as_json, [run.to_dict() for run in runs], [shown])


def _preview(found: dict[str, Any], as_json: bool) -> None:
    if as_json:
        _print_json(found)
    else:
        for file in found["files"]:
            print(*map(plain, previews.lines_of(file)), sep="\n", end="\n\n")
        for table in previews.tables_of(found["grid"]) if "grid" in found else ():
            _print([table, ""])
        _warn(found["warnings"])
    n_refused = sum(bool(file["error"]) for file in found["files"])
    if n_refused:
        raise InputError(f"a job would refuse {n_refused:,} of these file(s)")


def _summarise(run: Run, store: str | None, as_json: bool) -> None:
    """Print the outcome of a command that started, stopped or continued a job."""
    _print_result(as_json, run.to_dict(), summary.job_summary(run, store))


def _print_log(lines: Iterable[str], as_json: bool) -> None:
    if as_json:
        _print_json(list(lines))
    else:
        for line in lines:
            print(plain(line), flush=True)


def _print_freed(result: dict[str, Any], as_json: bool) -> None:
    _print_result(as_json, result, [plain(f"Freed {result['freed_bytes'] / 1e6:,.1f} MB")])


def _compare(runs: list[Run], as_json: bool) -> None:
    agreements = agreement.agreements(runs)
    pairs = list(zip(runs, agreements, strict=True))
    records = [
        run.to_dict() | {"agreement": v_measure, "agreement_note": note}
        for run, (v_measure, note) in pairs
    ]
    notes = [f"{run.name or run.id}: {note}" for run, (_, note) in pairs if note]
    table = comparison.side_by_side(runs, [each.v_measure for each in agreements])
    _print_result(as_json, records, [table], notes + _warnings_of(runs))


def _query(
    store: Store,
    as_json: bool,
    sql: str,
    excel: bool,
    format: str | None = None,
    output: str | None = None,
    overwrite: bool = False,
) -> None:
    if format or excel or output:
        format = format or ("csv" if excel else format_by_name(output, query_results.FORMATS))
        to = _destination(output, format, as_json)
        store.export_query(sql, to, format, excel=excel, overwrite=overwrite)
        _print_result(as_json, {"format": format, "output": output})
        return
    with store.query_batches(sql) as batches:
        # The first batch is empty. An error in the next one should come before any output.
        frames = map(query_results.as_printable_frame, batches)
        *_, first = islice(frames, 2)
        if as_json:
            sys.stdout.writelines(export.json_in_pieces(chain([first], frames)))
            print()
            return
        for number, rows in enumerate(chain([first], frames)):
            table = layout.from_frame(rows, exact=True)
            table.show_header = number == 0
            _print([table])


def _labels(
    store: Store,
    as_json: bool,
    sentences: bool,
    run: str | None = None,
    output: str | None = None,
    overwrite: bool = False,
) -> None:
    if run:
        to = _destination(output, "csv", as_json)
        store.export_labels(run, to, sentences, overwrite=overwrite)
        _print_result(as_json, {"output": output})
    else:
        found = store.labellings()
        names = (it["name"] + " (put away)" * it["is_put_away"] for it in found)
        rows = [
            (it["labelling"], name, it["answers"], " ".join(it["corpus"]))
            for it, name in zip(found, names, strict=True)
        ]
        columns = ["labelling", "name", "answers", "corpus"]
        _print_result(as_json, found, [layout.from_rows(columns, rows)])


def _destination(output: str | None, format: str, as_json: bool) -> str | BinaryIO:
    """The file that -o names, or else standard output."""
    if output and output != "-":
        return output
    if as_json or (format in ("parquet", "tagger") and sys.stdout.isatty()):
        raise InputError("standard output cannot take this export; name a file with -o")
    return sys.stdout.buffer


def _tag_to_file(options: dict[str, Any], store: str | None, as_json: bool) -> None:
    from syntope.piping import tag_to_file

    output, overwrite = options.pop("output"), options.pop("overwrite", False)
    if options.pop("detach"):
        raise InputError("-o records no run, so it cannot be used with --detach")
    if as_json and output == "-":
        raise InputError("standard output cannot take both CoNLL-U and --json; name a file with -o")
    metrics = tag_to_file(options, output, overwrite, run_store_at(store))
    if as_json:
        _print_json({"output": output, "metrics": metrics})
    elif output != "-":
        print(plain(f"Wrote {metrics['sentences']:,} sentence(s) to {output}"))


def _export(
    run: Run,
    as_json: bool,
    excel: bool,
    series: bool,
    format: str | None = None,
    table: str | None = None,
    where: str | None = None,
    output: str | None = None,
    overwrite: bool = False,
) -> None:
    format = format or ("csv" if excel else format_by_name(output, exports.FORMATS))
    to = _destination(output, format, as_json)
    run.export(to, format, table, series=series, excel=excel, where=where, overwrite=overwrite)
    _warn(run.warnings)
    _print_result(as_json, {"run": run.id, "format": format, "output": output})


def _report(runs: list[Run], as_json: bool, output: str, **options: Any) -> None:
    report(runs, output, **options)
    _warn(_warnings_of(runs))
    _print_result(as_json, {"run": runs[0].id, "runs": [run.id for run in runs], "output": output})


def _warnings_of(runs: list[Run]) -> list[str]:
    return [f"{run.name or run.id}: {warning}" for run in runs for warning in run.warnings]


def _print_result(
    as_json: bool, result: Any, shown: Iterable[RenderableType] = (), warnings: Iterable[str] = ()
) -> None:
    """Print a command's result for a program, or else what a person is `shown` of it."""
    if as_json:
        _print_json(result)
    else:
        _print(shown)
        _warn(warnings)


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        print(plain(f"warning: {message}"), file=sys.stderr)


def _print(items: Iterable[RenderableType]) -> None:
    console = Console()
    if not console.is_terminal:  # a file or a pipe has no width to wrap at
        console = Console(width=100_000)
    for item in items:
        console.print(item)


def _print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))
