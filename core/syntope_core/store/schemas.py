"""The schema of every table. A name means the same columns in every kind of job."""

import pyarrow as pa

_TEXT, _COUNT, _NUMBER = pa.string(), pa.int64(), pa.float64()
_SYMBOLS = pa.list_(_TEXT)  # null is the sentence boundary
_INDEX, _TRUTH = pa.int32(), pa.bool_()
_CELL = {"layer": _INDEX, "position": _COUNT, "cell": pa.list_(_TEXT)}
_VECTOR = {"vector": pa.list_(pa.float32())}


def _numbers(*names: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(names, _NUMBER)


SCHEMAS: dict[str, pa.Schema] = {
    "vocabulary": pa.schema({"word": _TEXT, "count": _COUNT}),
    "sequences": pa.schema({"sequence": _SYMBOLS, "count": _COUNT}),
    "word_bags": pa.schema({"bag": _SYMBOLS, "count": _COUNT}),
    "classes": pa.schema(
        {
            "word": _TEXT,
            "class": pa.int32(),
            "count": _COUNT,
            "runner_up": pa.int32(),
            "margin": _NUMBER,
            "capitalised": _NUMBER,
        }
    ),
    "moves": pa.schema(
        {"word": _TEXT, "count": _COUNT, "previous": _TEXT, "class": _INDEX, "pinned": _TRUTH}
    ),
    "search_trace": pa.schema(
        {
            "stage": pa.int32(),
            "objective": _TEXT,
            "classes": pa.int32(),
            "sweep": pa.int32(),
            "temperature": _NUMBER,
            "moved": _COUNT,
            "bigram_information": _NUMBER,
            "x": _NUMBER,
            "y": _NUMBER,
        }
    ),
    "scores": pa.schema(
        {
            "partition": _TEXT,
            "classes": _COUNT,
            "unclassed_words": _COUNT,
            "structural_information": _NUMBER,
            "contextual_information": _NUMBER,
            "structural_information_max": _NUMBER,
            "contextual_information_max": _NUMBER,
            "x": _NUMBER,
            "y": _NUMBER,
            "distance": _NUMBER,
            "abstraction": _NUMBER,
            "once_seen_share": _NUMBER,
        }
    ),
    "patterns": pa.schema({"partition": _TEXT, "pattern": _SYMBOLS, "count": _COUNT}),
    "class_bags": pa.schema({"partition": _TEXT, "bag": _SYMBOLS, "count": _COUNT}),
    "confusion": pa.schema({"class": _TEXT, "tag": _TEXT, "count": _COUNT}),
    "hierarchy": pa.schema(
        {"path": _TEXT, "class": _INDEX, "tokens": _COUNT, "classes": _INDEX, "loss": _NUMBER}
    ),
    "transitions": pa.schema({"source": _INDEX, "target": _INDEX, "count": _COUNT}),
    "tokens": pa.schema(
        {"sentence": _COUNT, "position": _INDEX, "form": _TEXT, "word": _TEXT, "class": _TEXT}
        | {"known": _TRUTH, "conllu": _TEXT}
    ),
    "points": pa.schema(
        {"family": _TEXT, "classes": _COUNT, "noise": _NUMBER, "members": _TEXT}
        | _numbers("structural_information", "contextual_information")
        | _numbers("x", "y", "distance", "abstraction")
    ),
    "criteria": pa.schema(
        {"criterion": _TEXT}
        | _numbers("accuracy", "token_accuracy", "both", "only_abstraction", "only_criterion")
        | _numbers("neither", "certainty", "lambda", "mu")
        | {"commonest_error": _TEXT}
    ),
    "decisions": pa.schema(
        {"criterion": _TEXT, "word": _TEXT, "count": _COUNT, "gold": _TEXT, "chosen": _TEXT}
        | {"correct": _TRUTH, "margin": _NUMBER}
    ),
    "examples": pa.schema({"pattern": _SYMBOLS, "count": _COUNT, "sentence": _TEXT}),
    "samples": pa.schema({"sentence": _TEXT, "pattern": _SYMBOLS}),
    "judgements": pa.schema(
        {"sentence": _TEXT, "grammatical": _TRUTH, "reason": _TEXT, "score": _NUMBER}
        | {"offenders": pa.list_(_TEXT), "word_scores": pa.list_(_NUMBER)}
    ),
    "layers": pa.schema(
        {"layer": _INDEX, "classes": _COUNT}
        | _numbers("x", "y", "abstraction", "agreement")
        | _numbers("additive_share", "scrambled_additive_share")
    ),
    "frames": pa.schema(
        {"layer": _INDEX, "pattern": _SYMBOLS, "count": _COUNT}
        | {"scrambled": _SYMBOLS, "scrambled_count": _COUNT, "example": _TEXT}
        | _numbers("additive_share", "scrambled_additive_share")
    ),
    "factors": pa.schema({"side": _TEXT, "factor": _TEXT, "value": _TEXT}),
    "vectors": pa.schema(_CELL | {"template": _INDEX, "text": _TEXT} | _VECTOR),
    "output_vectors": pa.schema(
        _CELL | {"template": _INDEX, "text": _TEXT, "token": _TEXT, "token_id": _COUNT} | _VECTOR
    ),
    "energies": pa.schema(
        {"layer": _INDEX, "component": _TEXT, "order": _INDEX}
        | _numbers("energy", "share", "share_low", "share_high", "noise")
        | _numbers("chance_share", "chance_high", "p_value")
        | {"dimension": _COUNT, "rank": _COUNT, "effective_rank": _NUMBER}
        | {"withheld": _TEXT}
    ),
    "components": pa.schema({"layer": _INDEX, "component": _TEXT} | _CELL | _VECTOR),
    "cells": pa.schema(
        _CELL | {"replicates": _COUNT} | _numbers("interaction_norm", "reconstruction_error")
    ),
    "predictions": pa.schema(_CELL | _VECTOR),
    "pairs": pa.schema(
        {"layer": _INDEX, "input": _TEXT, "output": _TEXT}
        | _numbers("energy", "share", "rms_logit")
        | {"forbidden": _TRUTH}
    ),
    "statements": pa.schema(
        {"layer": _INDEX, "statement": _TEXT, "a": pa.list_(_TEXT), "b": pa.list_(_TEXT)}
        | _numbers("violation", "violation_low", "violation_high")
        | _numbers("rms_logit", "rms_logit_low", "rms_logit_high")
        | {"holds": _TRUTH, "proposition": _INDEX, "span": _COUNT, "spans_space": _TRUTH}
        | _numbers("kl_divergence")
    ),
    "alignment": pa.schema(
        {"layer": _INDEX, "input": _TEXT, "output": _TEXT, "paired": _TRUTH}
        | _numbers("share", "duality")
    ),
    "training_trace": pa.schema(
        {"condition": _TEXT, "step": _COUNT, "component": _TEXT}
        | _numbers("share", "norm_ratio", "divergence")
    ),
}
