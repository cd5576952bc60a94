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
        "lemma_accuracy",
        "features_accuracy",
        "many_to_one",
        "one_to_one",
        "v_measure",
        "coverage",
    ),
    "ask": ("questions", "asked_sentences", "second_tags", "labelled_words"),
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
    "tag": ("tokens", "unseen_tokens", "tagged_files", "replaced_documents"),
    "find": ("matches", "distinct_matches", "tokens"),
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
    "embed": ("model", "tokens", "vectors", "dimension", "layers"),
    "decompose": (
        "additive_share",
        "additive_share_low",
        "additive_share_high",
        "control_additive_share",
        "holdout_r2",
        "holdout_r2_low",
        "holdout_r2_high",
        "holdout_ceiling",
        "control_holdout_r2",
        "holdout_r2_difference",
        "holdout_r2_difference_low",
        "holdout_r2_difference_high",
        "holdout_top1",
        "holdout_top1_low",
        "holdout_top1_high",
        "control_holdout_top1",
        "holdout_folds",
        "holdout_cells",
        "holdout_items",
        "tokens",
        "cells",
        "missing_cells",
        "noise_share",
        "ranked_phrases",
    ),
    "independence": ("kl_divergence",),
    "intervene": ("accuracy_before", "trials"),
    "emergence": ("pairwise_share_start", "pairwise_share_end", "divergence"),
    "probe": ("most_syntactic_layer", "abstraction"),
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
