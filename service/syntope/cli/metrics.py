"""A run's metrics as rows to print: all of them, or the few that head a job's summary."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from syntope.results import RunResults

_MOST_ITEMS = 40  # that are printed of a metric that is a list

# The headline metrics of each kind of job, most wanted first. A run prints those that it has.
# A figure that an excerpt of the run's tables already shows is not repeated here.
HEADLINES = {
    "induce": (
        "many_to_one",
        "v_measure",
        "coverage",
        "abstraction",
        "moved_words",
        "pinned_classes",
        "other_class_share",
        "sample_tokens",
        "tokens",
        "types",
    ),
    "count": ("sentences", "tokens", "types", "distinct_sequences"),
    "score": ("abstraction", "x", "y", "classes", "unclassed_words"),
    "evaluate": (
        "accuracy",
        "seen_accuracy",
        "unseen_accuracy",
        "ambiguous_accuracy",
        "many_to_one",
        "one_to_one",
        "v_measure",
        "coverage",
    ),
    "ask": ("questions", "labelled_words"),
    "train": (
        "estimated_accuracy",
        "estimated_accuracy_low",
        "estimated_accuracy_high",
        "estimate_is_doubtful",
        "labelled_words",
        "labelled_tokens",
        "model_weight",
        "overruled_words",
        "doubtful_labels",
    ),
    "tag": ("tokens", "unseen_tokens"),
    "space": ("abstraction", "best_abstraction", "better_points", "points"),
    "criteria": ("tested_words", "classes"),
    "grammar": (
        "judged",
        "judged_grammatical",
        "minimal",
        "why_not_minimal",
        "factorises",
        "classes",
        "patterns",
        "pattern_coverage",
    ),
    "embed": ("model", "vectors", "dimension", "layers"),
    "decompose": (
        "additive_share",
        "control_additive_share",
        "holdout_r2",
        "control_holdout_r2",
        "holdout_top1",
        "control_holdout_top1",
        "holdout_cells",
        "cells",
        "missing_cells",
        "noise_share",
    ),
    "independence": ("kl_divergence",),
    "intervene": ("accuracy_before", "trials"),
    "emergence": ("pairwise_share_start", "pairwise_share_end", "divergence"),
    "probe": ("most_syntactic_layer", "abstraction"),
}

# Printed beside the headline metrics whose names do not say enough. Those of `grammar` have none,
# since its `why_not_minimal` is a sentence that takes up the line.
MEANINGS = {
    "accuracy": "the share of the gold tokens that get the right tag",
    "seen_accuracy": "the same, for words that were in the tagger's corpus or labels",
    "unseen_accuracy": "the same, for all other words",
    "ambiguous_accuracy": "the same, for words that have several gold tags",
    "model_weight": "the pretrained model's share of the evidence, which is not its gain",
    "other_class_share": "the share of tokens that are not in their word's commonest class",
    "sample_tokens": "tokens that the classes were learnt from; see --sample-tokens",
    "estimated_accuracy": "on the corpus, from the labels alone and trusting them",
    "estimated_accuracy_low": "the truth is likely to lie between this",
    "estimated_accuracy_high": "and this; `evaluate --tagger` measures it",
    "estimate_is_doubtful": "if it is, a warning says why",
    "overruled_words": "words that sometimes get a tag outside their labels; see --fixed",
    "doubtful_labels": "labels that the others speak against",
    "many_to_one": "accuracy against gold, with each class read as its commonest tag",
    "one_to_one": "the same, but no two classes may take the same tag",
    "v_measure": "agreement between the classes and the gold tags, from 0 to 1",
    "coverage": "the share of the gold tokens whose word has a class",
    "abstraction": "how well the classes separate syntax from meaning; 1 is best",
    "x": "the share of the information in word order that the classes keep",
    "y": "the share that they keep of the information on which words go together",
    "moved_words": "words that left the class they started in",
    "unclassed_words": "words of the corpus that the partition lacks",
    "unseen_tokens": "tokens whose word the tagger or the partition has never seen",
    "better_points": "variants with a higher abstraction than the partition",
    "noise_share": "the share of the variance that is noise between replicates",
    "additive_share": "the share of the variance that the factors explain one by one",
    "holdout_r2": "the share of the held-out cells' variance that the fit predicts",
    "holdout_top1": "the share of predictions that lie nearest to their own cell",
    "accuracy_before": "the share of trials whose likeliest output is right, with no edit",
    "trials": "prompts that were tested, each with its outputs",
}


def headline_metrics(run: RunResults) -> dict[str, Any]:
    headlines = {name: run.metrics[name] for name in HEADLINES[run.kind] if name in run.metrics}
    if "accuracy" in headlines and headlines["accuracy"] is None:  # the tagger's tags are classes
        return {name: value for name, value in headlines.items() if value is not None}
    return headlines


def as_rows(metrics: Mapping[str, Any], omit: Collection[str] = ()) -> Iterator[tuple[str, Any]]:
    """Each metric as (name, value). A mapping takes a row for each key, and a list one row."""
    for name, value in metrics.items():
        if name in omit or value == []:
            continue
        if isinstance(value, dict):
            for key, item in value.items():
                is_withheld = name == "shares" and item is None
                yield f"{name}: {key}", "withheld" if is_withheld else item
        elif isinstance(value, list):
            yield name, " ".join(map(str, value[:_MOST_ITEMS]))
        else:
            yield name, value
