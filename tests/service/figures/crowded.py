"""Stored runs that have every figure between them, with long names and crowded points."""

from itertools import combinations, product

import numpy as np
import polars as pl

from tests.service.pictured import induction, stored

# Long, in several scripts, and alike until near their ends.
LONG = "whether_the_noun_that_intervenes_is_"
FACTORS = {
    f"{LONG}plural": [f"достопримечательностями{n}" for n in ("", "-то", "-нибудь")],
    f"{LONG}animate": ["中华人民共和国国家统计局", "中华人民共和国国家税务局"],
    "case": ["NOMINATIVE WWW", "שלום עולם"],
}
COMPONENTS = [":".join(each) for n in (1, 2, 3) for each in combinations(FACTORS, n)]


def _numbers(rows, names, scale=1.0):
    """The rows with these columns of noise, each with its interval."""
    random = np.random.default_rng(0)
    table = pl.DataFrame(rows)
    for name in names.split():
        value = scale * (0.2 + 0.6 * random.random(len(table)))
        columns = {name: value, f"{name}_low": value * 0.8, f"{name}_high": value * 1.2}
        table = table.with_columns(**columns)
    return table


def _by_layer(n_layers, rows=({},)):
    return [{"layer": layer} | row for layer in range(n_layers) for row in rows]


def curves(n_layers):
    """The tables that give curves by layer."""
    components = [{"component": name, "order": name.count(":") + 1} for name in COMPONENTS]
    measures = "additive_share holdout_r2 holdout_top1"
    measures += "".join(f" control_{name}" for name in measures.split())
    measures += " holdout_r2_difference holdout_top1_difference"
    energies = _by_layer(n_layers, components)
    return {
        "energies": _numbers(energies, "share control_share chance_share", 0.2),
        "additivity": _numbers(_by_layer(n_layers), measures),
    }


def of_a_model(tables, n_layers=13, **fields):
    metrics = {"layers": list(range(n_layers)), "shares": dict.fromkeys(COMPONENTS, 0.1)}
    spec = {"control": "random-weights", "edit": "remove", "component": COMPONENTS[0]}
    return stored(tables, kind="decompose", spec=spec, metrics=metrics, **fields)


def of_vectors(n_layers):
    """A run with the figures of `decompose`, `independence`, `intervene` and `emergence`."""
    last = {"layer": n_layers - 1}
    cells = list(map(list, product(*FACTORS.values())))
    random = np.random.default_rng(0)
    sides = list(combinations([*FACTORS, "out.verb", "out.number"], 2))
    statements = [
        {"statement": f"{a} ⫫ {b}", "a": [a], "b": [b], "verdict": "fails" if i % 4 else "holds"}
        for i, (a, b) in enumerate(sides)
    ]
    effects = "accuracy random_accuracy accuracy_before log_odds_change"
    steps = product(["aligned", "permuted", "unfactored"], range(0, 20001, 2000), ["z1", "z1:z2"])
    tables = curves(n_layers) | {
        "factors": [
            {"side": "input", "factor": name, "value": value}
            for name, values in FACTORS.items()
            for value in values
        ],
        "cells": _numbers(
            [last | {"position": i, "cell": cell, "replicates": 1} for i, cell in enumerate(cells)],
            "interaction_norm",
        ),
        "components": [
            last | {"component": name, "position": i, "vector": vector.tolist()}
            for name in COMPONENTS
            for i, vector in enumerate(random.normal(size=(12, 5)) / (1 + 4 * name.count(":")))
        ],
        "statements": _numbers(_by_layer(n_layers, statements), "rms_logit control_rms_logit"),
        "pairs": _numbers(
            [last | {"input": a, "output": b} for a, b in product(COMPONENTS, repeat=2)], "share"
        ),
        "interventions": _numbers(
            _numbers(_by_layer(n_layers), effects), "kl_divergence random_kl_divergence", 3e-5
        ),
        "conditions": _numbers(_by_layer(n_layers, [{"input": cell} for cell in cells]), effects),
        "training_trace": _numbers(
            [dict(zip(["condition", "step", "component"], row, strict=True)) for row in steps],
            "share norm_ratio",
        ),
    }
    return of_a_model(tables, n_layers)


def of_phrases():
    """A run with the figures that others in `of_vectors` and `of_classes` would displace."""
    words = next(iter(FACTORS.values()))
    phrases = [
        {"layer": 12, "cell": [words[i % 3], f"слово{i}"], "count": 7 * i**3 + 2, "rank": i + 1}
        for i in range(30)
    ]
    partitions = [f"/corpora/{LONG}{i}/classes.tsv" for i in range(20)]
    scores = _numbers({"partition": partitions, "classes": 17}, "x y abstraction", 0.3)
    return of_a_model({"phrases": _numbers(phrases, "idiomaticity"), "scores": scores})


def of_classes(n_classes=19):
    """A run with the figures of the jobs on word classes."""
    stages = [
        {"stage": i // 8, "objective": "abstraction", "classes": 1000 + i // 8, "moved": 5}
        for i in range(24)
    ]
    families = ["partition", *["random", "split", "merged", "noisy"] * 40]
    layers = "x y abstraction agreement additive_share scrambled_additive_share"
    tables = {
        "search_trace": _numbers(stages, "x y bigram_information", 0.002),
        "points": _numbers({"family": families, "classes": 5}, "x y abstraction"),
        "criteria": _numbers(
            {"criterion": ["abstraction", "ci", "mk", "brown"]}, "accuracy token_accuracy certainty"
        ),
        "layers": _numbers(_by_layer(25), layers, 0.01),
        "vocabulary": {"word": [f"w{i}" for i in range(999)], "count": 10**7 // np.arange(1, 1000)},
    }
    return induction(400, n_classes, more_tables=tables, metrics={"x": 0.5, "y": 0.3})
