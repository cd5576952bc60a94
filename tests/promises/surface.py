"""All that a user's program can depend on in the installed version, as JSON values.

`compatibility.py` compares two such descriptions, and says what their special keys mean.
"""

import contextlib
import inspect
import io
import json
import re
import runpy
import signal
from unittest import mock

import numpy as np

import syntope
from syntope.cli import arguments
from tests.promises import product, readings

# The fewest and the most values for each of argparse's `nargs`. None is any number.
_ARITY = {0: (0, 0), None: (1, 1), "?": (0, 1), "*": (0, None), "+": (1, None)}
_LIMITS = ("minimum", "exclusiveMinimum", "minItems", "maximum", "exclusiveMaximum", "maxItems")


def describe(workplace, jobs, runs):
    """The surface. `runs` are what the `jobs` made in the workplace, both by name."""
    with product.serving(workplace) as http:
        openapi = http.get("/openapi.json").json()
        return {
            "commands": {verb: _command(parser) for verb, parser in arguments.parsers()[1].items()},
            "job_keys": _job_keys(openapi),
            "python": _python(workplace, runs, str(http.base_url)),
            "routes": _routes(openapi),
            "result_keys": _printed_keys(workplace) | _served_keys(http),
            "jobs": {name: _outcome(jobs[name], run, workplace) for name, run in runs.items()},
        }


def _command(parser):
    """A command's arguments, with the choices and the defaults that its --help gives."""
    described = {}
    positionals = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        fewest, most = _ARITY[action.nargs]
        argument = {"minimum": fewest}
        if most is not None:
            argument["maximum"] = most
        if "|" in (action.metavar or ""):
            argument["choices"] = action.metavar.split("|")
        if default := re.search(r"Default: (.*)\.$", action.help):
            argument["default"] = default[1]
        is_required = action.required if action.option_strings else fewest > 0
        if is_required:
            argument["required"] = True
        if action.option_strings:
            described |= dict.fromkeys(action.option_strings, argument)
        else:
            described[f"argument {positionals.index(action) + 1}"] = argument
    return described


def _job_keys(openapi):
    body = openapi["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]
    return {job["properties"]["kind"]["const"]: _keys(job) for job in body["schema"]["oneOf"]}


def _keys(schema):
    """The keys of a JSON object, from its schema."""
    return {
        name: _accepted(value, name in schema.get("required", []))
        for name, value in schema.get("properties", {}).items()
    }


def _accepted(schema, is_required):
    """What a JSON schema accepts."""
    alternatives = schema.get("anyOf", [schema])
    described = {"types": sorted({each["type"] for each in alternatives if "type" in each})}
    for each in alternatives:
        described |= {limit: each[limit] for limit in _LIMITS if limit in each}
        if choices := each.get("enum") or each.get("items", {}).get("enum"):
            described["choices"] = choices
    if "default" in schema:
        described["default"] = json.dumps(schema["default"])
    if is_required:
        described["required"] = True
    return described


def _routes(openapi):
    routes = {}
    for path, methods in openapi["paths"].items():
        for method, route in methods.items():
            parameters = {
                f"{each['name']} in {each['in']}": _accepted(each["schema"], each["required"])
                for each in route.get("parameters", [])
            }
            if body := route.get("requestBody", {}).get("content", {}).get("application/json"):
                keys = _keys(body["schema"])
                parameters |= {f"{name} in body": key for name, key in keys.items()}
            routes[f"{method.upper()} {path}"] = {
                "parameters": parameters,
                "statuses": [status for status in route["responses"] if status.startswith("2")],
            }
    return routes


def _python(workplace, runs, url):
    """The package's names, and the members of an object of each class that users are handed."""
    client, run = syntope.Client(url), runs["induce"]
    objects = {
        "Run": run,
        "Store": syntope.Store(workplace / "store"),
        "Client": client,
        "Client.run()": client.run(run.id),
        "Interactions": syntope.interactions(np.arange(8.0).reshape(2, 2, 2)),
        "Information": syntope.information(["a b", "b c"], ["a", "b c"]),
    }
    if "train" in runs:
        objects["Tagger"] = runs["train"].tagger()
        objects["Token"] = objects["Tagger"].tag_text("the cat")[0][0]
    described = {"syntope": {name: _member(getattr(syntope, name)) for name in syntope.__all__}}
    return described | {label: members(instance) for label, instance in objects.items()}


def members(instance):
    """An object's public methods and attributes."""
    names = [name for name in dir(instance) if not name.startswith("_")]
    return {name: _member(getattr(instance, name)) for name in names}


def _member(value):
    if inspect.isroutine(value) or value is syntope.Store or value is syntope.Client:
        return {"is": "callable", "parameters": _parameters(value)}
    if not inspect.isclass(value):
        return {"is": "attribute"}
    # Users catch the errors, and are handed objects of the other classes without making them.
    bases = [base.__name__ for base in value.__mro__ if base.__module__ == "builtins"]
    return {"is": "class", "bases": bases}


def _parameters(function):
    described = {}
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            described["*" if parameter.kind == parameter.VAR_POSITIONAL else "**"] = {}
            continue
        facts = {}
        if parameter.kind != parameter.KEYWORD_ONLY:
            facts["position"] = position
        if parameter.kind != parameter.POSITIONAL_ONLY:
            facts["by_name"] = True
        if parameter.default is parameter.empty:
            facts["required"] = True
        else:
            facts["default"] = repr(parameter.default)
        described[parameter.name] = facts
    return described


def _printed_keys(workplace):
    """The shape of what commands print with --json."""
    product.run_job(workplace, {"kind": "count", "corpus": "inputs/judged.txt"}, name="spare")
    commands = [
        ["show", "count"],
        ["runs"],
        ["compare", "induce", "induce"],
        ["logs", "count"],
        ["query", "select * from runs where name = 'count'"],
        ["export", "count", "--format", "csv", "-o", f"{workplace}/exported.csv"],
        ["report", "count", "-o", f"{workplace}/report.html"],
        ["delete", "spare"],
        ["clean", "--days", "1000"],
    ]
    return {
        words[0]: _top_keys(_printed([*words, "--json", "--store", f"{workplace}/store"]))
        for words in commands
    }


def _printed(words):
    """What the command line prints. It runs in this process, to save a start for each command."""
    printed = io.StringIO()
    handler = signal.getsignal(signal.SIGTERM)
    with (
        mock.patch("sys.argv", ["syntope", *words]),
        contextlib.redirect_stdout(printed),
        contextlib.suppress(SystemExit),
    ):
        runpy.run_module("syntope", run_name="__main__")
    signal.signal(signal.SIGTERM, handler)
    return json.loads(printed.getvalue())


def _served_keys(http):
    paths = [
        "/health",
        "/v1/runs",
        "/v1/runs/induce",
        "/v1/runs/induce/logs",
        "/v1/runs/induce/tables/classes",
        "/v1/runs/induce/words?word=cat",
        "/v1/runs/no-such-run",
    ]
    answers = {f"GET {path}": http.get(path) for path in paths}
    answers["POST /v1/query"] = http.post("/v1/query", json={"sql": "select 1"})
    return {
        request: {"status": answer.status_code} | _top_keys(answer.json())
        for request, answer in answers.items()
    }


def _top_keys(result):
    """A result's type, and its keys or those of its first item."""
    first = result[0] if isinstance(result, list) else result
    return {"type": _type(result), "keys": sorted(first) if isinstance(first, dict) else []}


def _outcome(job, run, workplace):
    """What a job gives."""
    return {
        "job": json.dumps(job),
        "metrics": _shape(run.metrics),
        "main_table": run.main_table,
        "tables": {
            table: {column: str(kind) for column, kind in run.table(table).schema.items()}
            for table in run.tables
        },
        "export_formats": readings.export_formats(run),
        "figures": readings.figure_names(run, workplace),
    }


def _shape(value):
    """The keys of nested objects, with the type of each value."""
    if isinstance(value, dict):
        return {key: _shape(item) for key, item in value.items()}
    return _type(value)


def _type(value):
    return "number" if type(value) in (int, float) else type(value).__name__
