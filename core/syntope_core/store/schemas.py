"""The schema of every table. A name means the same columns in every kind of job.

docs/tables.md explains each column. In a list of words or classes, null is the sentence boundary.
"""

import pyarrow as pa

_TEXT = pa.string()
_COUNT = pa.int64()
_INDEX = pa.int32()
_NUMBER = pa.float64()
_TRUTH = pa.bool_()
_TEXTS = pa.list_(_TEXT)
_NUMBERS = pa.list_(_NUMBER)
_VECTOR = pa.list_(pa.float32())
# The mean effects of an edit on some trials.
_EFFECTS = {
    "kl_divergence": _NUMBER,
    "kl_divergence_low": _NUMBER,
    "kl_divergence_high": _NUMBER,
    "changed": _NUMBER,
    "accuracy_before": _NUMBER,
    "accuracy": _NUMBER,
    "accuracy_low": _NUMBER,
    "accuracy_high": _NUMBER,
    "log_odds_change": _NUMBER,
    "log_odds_change_low": _NUMBER,
    "log_odds_change_high": _NUMBER,
    "random_kl_divergence": _NUMBER,
    "random_changed": _NUMBER,
    "random_accuracy": _NUMBER,
    "random_log_odds_change": _NUMBER,
    "control_kl_divergence": _NUMBER,
    "control_accuracy_before": _NUMBER,
    "control_accuracy": _NUMBER,
}

_COLUMNS = {
    # Each word of a corpus, most frequent first.
    "vocabulary": {"word": _TEXT, "count": _COUNT},
    # Each distinct sentence or window of words.
    "sequences": {"sequence": _TEXTS, "count": _COUNT},
    # Each distinct bag of words: a sequence with its order erased.
    "word_bags": {"bag": _TEXTS, "count": _COUNT},
    # Each word's class, most frequent word first.
    "classes": {
        "word": _TEXT,
        "class": _INDEX,
        "count": _COUNT,
        "runner_up": _INDEX,
        "margin": _NUMBER,
        "capitalised": _NUMBER,
    },
    # Each class that a word's tokens have in context.
    "word_classes": {
        "word": _TEXT,
        "class": _INDEX,
        "count": _COUNT,
        "share": _NUMBER,
        "examples": _TEXTS,
    },
    # Each class's typical endings, and a sentence for each of its most frequent words.
    "class_descriptions": {"class": _INDEX, "endings": _TEXTS, "words": _TEXTS, "examples": _TEXTS},
    # Each word that left the class that --start gave it.
    "moves": {"word": _TEXT, "count": _COUNT, "previous": _TEXT, "class": _INDEX, "pinned": _TRUTH},
    # Each word that --pin holds in its class, in this run or in the one that it started from.
    "pins": {"word": _TEXT, "class": _INDEX},
    # Each sweep of a search.
    "search_trace": {
        "stage": _INDEX,
        "objective": _TEXT,
        "classes": _INDEX,
        "sweep": _INDEX,
        "temperature": _NUMBER,
        "moved": _COUNT,
        "bigram_information": _NUMBER,
        "x": _NUMBER,
        "y": _NUMBER,
    },
    # Each partition's place in the information space.
    "scores": {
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
    },
    # Each distinct sequence of classes.
    "patterns": {"partition": _TEXT, "pattern": _TEXTS, "count": _COUNT},
    # Each distinct bag of classes.
    "class_bags": {"partition": _TEXT, "bag": _TEXTS, "count": _COUNT},
    # How many tokens of each class have each gold tag.
    "confusion": {"class": _TEXT, "tag": _TEXT, "count": _COUNT},
    # Each node of the tree in which the classes are merged.
    "hierarchy": {
        "path": _TEXT,
        "class": _INDEX,
        "tokens": _COUNT,
        "classes": _INDEX,
        "loss": _NUMBER,
    },
    # How often each class follows each other class. A null class is the sentence boundary.
    "transitions": {"source": _INDEX, "target": _INDEX, "count": _COUNT},
    # Each token of a tagged corpus.
    "tokens": {
        "sentence": _COUNT,
        "position": _INDEX,
        "form": _TEXT,
        "word": _TEXT,
        "class": _TEXT,
        "known": _TRUTH,
        "conllu": _TEXT,
        "tag": _TEXT,
        "probability": _NUMBER,
        "document": _TEXT,
        "start": _COUNT,
        "end": _COUNT,
        "lemma": _TEXT,
        "features": _TEXT,
    },
    # Each document of a tagged corpus, also an empty one.
    "documents": {
        "document": _TEXT,
        "file": _TEXT,
        "row": _COUNT,
        "tokens": _COUNT,
        "metadata": _TEXT,
    },
    # Each file that a `tag` run, or one that it came after, has read.
    "files": {"file": _TEXT, "path": _TEXT, "size": _COUNT, "stamp": _TEXT, "digest": _TEXT},
    # Each document of an earlier run that `tag --after` supersedes.
    "replaced": {"earlier_run": _TEXT, "document": _TEXT},
    # Each match of a pattern, in the order of the corpus.
    "matches": {
        "tag_run": _TEXT,
        "document": _TEXT,
        "sentence": _COUNT,
        "position": _INDEX,
        "tokens": _INDEX,
        "start": _COUNT,
        "end": _COUNT,
        "left": _TEXT,
        "match": _TEXT,
        "right": _TEXT,
    },
    # Each distinct match, commonest first.
    "match_counts": {"match": _TEXT, "group": _TEXT, "count": _COUNT},
    # Each word that a person is asked to label. The tag is left empty for the answer.
    "questions": {
        "word": _TEXT,
        "tag": _TEXT,
        "lemma": _TEXT,
        "features": _TEXT,
        "suggested": _TEXT,
        "suggested_lemma": _TEXT,
        "suggested_features": _TEXT,
        "count": _COUNT,
        "examples": _TEXT,
    },
    # Each token of the sentences that a person is asked to correct.
    "sentences": {
        "sentence": _COUNT,
        "position": _INDEX,
        "word": _TEXT,
        "tag": _TEXT,
        "lemma": _TEXT,
        "features": _TEXT,
        "checked": _TEXT,
        "suggested": _TEXT,
        "suggested_lemma": _TEXT,
        "suggested_features": _TEXT,
    },
    # Each listed word that seems to have a second tag. `tag2` is left empty for the answer.
    "second_tags": {
        "word": _TEXT,
        "tag": _TEXT,
        "tag2": _TEXT,
        "suggested": _TEXT,
        "count": _COUNT,
        "examples": _TEXT,
        "second_examples": _TEXT,
    },
    # One row: the tagger's file, and the run's own tagger, which also knows the rare words.
    "tagger": {"file": pa.binary(), "full_file": pa.binary()},
    # Each tag of a tagger.
    "tags": {
        "tag": _TEXT,
        "labelled_words": _COUNT,
        "labelled_tokens": _COUNT,
        "share": _NUMBER,
        "words": _TEXTS,
    },
    # Each word's likeliest tag out of context, most frequent word first.
    "word_tags": {"word": _TEXT, "count": _COUNT, "tag": _TEXT, "probability": _NUMBER},
    # Each tag that the tagger gives a listed word against its labels.
    "overruled": {
        "word": _TEXT,
        "tags": _TEXTS,
        "given": _TEXT,
        "tokens": _COUNT,
        "sampled": _COUNT,
    },
    # Each label that the others speak against.
    "doubtful_labels": {
        "word": _TEXT,
        "tag": _TEXT,
        "tag_probability": _NUMBER,
        "suggested": _TEXT,
        "probability": _NUMBER,
        "file": _TEXT,
        "sentence": _COUNT,
        "position": _INDEX,
    },
    # Each word whose labels disagree.
    "conflicts": {"word": _TEXT, "tags": _TEXTS, "files": _TEXTS},
    # How well a tagger finds each tag.
    "tag_scores": {
        "tag": _TEXT,
        "gold_tokens": _COUNT,
        "predicted_tokens": _COUNT,
        "precision": _NUMBER,
        "recall": _NUMBER,
        "f1": _NUMBER,
        "mistaken_for": _TEXT,
    },
    # Each word with a wrong tag that it got.
    "errors": {
        "word": _TEXT,
        "predicted": _TEXT,
        "gold": _TEXT,
        "count": _COUNT,
        "example": _TEXT,
    },
    # Each partition that `space` scored.
    "points": {
        "family": _TEXT,
        "classes": _COUNT,
        "noise": _NUMBER,
        "members": _TEXT,
        "structural_information": _NUMBER,
        "contextual_information": _NUMBER,
        "x": _NUMBER,
        "y": _NUMBER,
        "distance": _NUMBER,
        "abstraction": _NUMBER,
    },
    # Each criterion's local accuracy.
    "criteria": {
        "criterion": _TEXT,
        "accuracy": _NUMBER,
        "token_accuracy": _NUMBER,
        "both": _NUMBER,
        "only_abstraction": _NUMBER,
        "only_criterion": _NUMBER,
        "neither": _NUMBER,
        "certainty": _NUMBER,
        "lambda": _NUMBER,
        "mu": _NUMBER,
        "commonest_error": _TEXT,
    },
    # The class that each criterion chose for each word.
    "decisions": {
        "criterion": _TEXT,
        "word": _TEXT,
        "count": _COUNT,
        "gold": _TEXT,
        "chosen": _TEXT,
        "correct": _TRUTH,
        "margin": _NUMBER,
    },
    # The most frequent patterns, each with a sentence that has it.
    "examples": {"pattern": _TEXTS, "count": _COUNT, "sentence": _TEXT},
    # Generated sentences that fit the patterns and are not in the corpus.
    "samples": {"sentence": _TEXT, "pattern": _TEXTS},
    # The verdict on each sentence of --judge.
    "judgements": {
        "sentence": _TEXT,
        "grammatical": _TRUTH,
        "reason": _TEXT,
        "score": _NUMBER,
        "offenders": _TEXTS,
        "word_scores": _NUMBERS,
    },
    # What `probe` found at each layer of a model.
    "layers": {
        "layer": _INDEX,
        "classes": _COUNT,
        "x": _NUMBER,
        "y": _NUMBER,
        "abstraction": _NUMBER,
        "agreement": _NUMBER,
        "additive_share": _NUMBER,
        "scrambled_additive_share": _NUMBER,
    },
    # How additive each filled pattern is at each layer.
    "frames": {
        "layer": _INDEX,
        "pattern": _TEXTS,
        "count": _COUNT,
        "scrambled": _TEXTS,
        "scrambled_count": _COUNT,
        "example": _TEXT,
        "additive_share": _NUMBER,
        "scrambled_additive_share": _NUMBER,
    },
    # Each value of each factor, in the grid's order.
    "factors": {"side": _TEXT, "factor": _TEXT, "value": _TEXT},
    # Each cell's vector, for each template.
    "vectors": {
        "layer": _INDEX,
        "position": _COUNT,
        "cell": _TEXTS,
        "template": _INDEX,
        "text": _TEXT,
        "vector": _VECTOR,
        "item": _TEXT,
        "count": _COUNT,
        "scatter": _NUMBER,
    },
    # Each row of the covariance matrix of all a grid's tokens.
    "covariances": {"layer": _INDEX, "row": _INDEX, "vector": _NUMBERS},
    # Each sentence that a grid of tokens was read from, with the cell and place of each match.
    "replicates": {
        "text": _TEXT,
        "positions": pa.list_(_COUNT),
        "starts": pa.list_(pa.list_(_INDEX)),
        "ends": pa.list_(pa.list_(_INDEX)),
    },
    # The output vector v(y) of each cell of a grid of outputs.
    "output_vectors": {
        "layer": _INDEX,
        "position": _COUNT,
        "cell": _TEXTS,
        "template": _INDEX,
        "text": _TEXT,
        "token": _TEXT,
        "token_id": _COUNT,
        "vector": _VECTOR,
        "item": _TEXT,
    },
    # Each interaction component's share of the variance.
    "energies": {
        "layer": _INDEX,
        "component": _TEXT,
        "order": _INDEX,
        "energy": _NUMBER,
        "share": _NUMBER,
        "share_low": _NUMBER,
        "share_high": _NUMBER,
        "noise": _NUMBER,
        "chance_share": _NUMBER,
        "chance_high": _NUMBER,
        "p_value": _NUMBER,
        "dimension": _COUNT,
        "rank": _COUNT,
        "effective_rank": _NUMBER,
        "withheld": _TEXT,
        "control_share": _NUMBER,
        "estimate_of": _TEXT,
        "control_share_low": _NUMBER,
        "control_share_high": _NUMBER,
    },
    # How additive each layer is, and how well it predicts cells that were held out.
    "additivity": {
        "layer": _INDEX,
        "additive_share": _NUMBER,
        "additive_share_low": _NUMBER,
        "additive_share_high": _NUMBER,
        "holdout_r2": _NUMBER,
        "holdout_top1": _NUMBER,
        "holdout_median_rank": _NUMBER,
        "control_additive_share": _NUMBER,
        "control_holdout_r2": _NUMBER,
        "control_holdout_top1": _NUMBER,
        "control_holdout_median_rank": _NUMBER,
        "estimate_of": _TEXT,
        "control_additive_share_low": _NUMBER,
        "control_additive_share_high": _NUMBER,
        "holdout_ceiling": _NUMBER,
        "control_holdout_ceiling": _NUMBER,
        "holdout_r2_low": _NUMBER,
        "holdout_r2_high": _NUMBER,
        "control_holdout_r2_low": _NUMBER,
        "control_holdout_r2_high": _NUMBER,
        "holdout_r2_difference": _NUMBER,
        "holdout_r2_difference_low": _NUMBER,
        "holdout_r2_difference_high": _NUMBER,
        "holdout_top1_low": _NUMBER,
        "holdout_top1_high": _NUMBER,
        "control_holdout_top1_low": _NUMBER,
        "control_holdout_top1_high": _NUMBER,
        "holdout_top1_difference": _NUMBER,
        "holdout_top1_difference_low": _NUMBER,
        "holdout_top1_difference_high": _NUMBER,
    },
    # Each component's vector for each combination of its own factors' values.
    "components": {
        "layer": _INDEX,
        "component": _TEXT,
        "position": _COUNT,
        "cell": _TEXTS,
        "vector": _VECTOR,
    },
    # The mean of all rows or tokens, with no factor, and how far that of each value lies from it.
    "value_means": {
        "layer": _INDEX,
        "factor": _TEXT,
        "position": _COUNT,
        "value": _TEXT,
        "count": _COUNT,
        "vector": _VECTOR,
    },
    # The directions in which the rows or tokens vary most.
    "principal_axes": {"layer": _INDEX, "axis": _INDEX, "variance": _NUMBER, "vector": _VECTOR},
    # How far each cell's vector is from the sum of its first-order components.
    "cells": {
        "layer": _INDEX,
        "position": _COUNT,
        "cell": _TEXTS,
        "replicates": _COUNT,
        "interaction_norm": _NUMBER,
        "reconstruction_error": _NUMBER,
        "interaction_norm_low": _NUMBER,
    },
    # How far each pair of words is from the sum of its words, the most idiomatic first.
    "phrases": {
        "layer": _INDEX,
        "rank": _COUNT,
        "position": _COUNT,
        "cell": _TEXTS,
        "count": _COUNT,
        "idiomaticity": _NUMBER,
        "idiomaticity_low": _NUMBER,
        "idiomaticity_high": _NUMBER,
        "withheld": _TEXT,
    },
    # The fitted vector of each missing or held-out cell.
    "predictions": {
        "layer": _INDEX,
        "position": _COUNT,
        "cell": _TEXTS,
        "vector": _VECTOR,
        "held_out": _TRUTH,
        "text": _TEXT,
        "nearest_cell": _TEXTS,
        "nearest_text": _TEXT,
        "rank": _COUNT,
        "item": _TEXT,
        "nearest_item": _TEXT,
    },
    # What a model gives each output after each input.
    "probabilities": {
        "layer": _INDEX,
        "edit": _TEXT,
        "item": _TEXT,
        "input": _TEXTS,
        "output": _TEXTS,
        "text": _TEXT,
        "continuation": _TEXT,
        "log_probability": _NUMBER,
        "probability": _NUMBER,
    },
    # What an edit at each layer does to the outputs.
    "interventions": {"layer": _INDEX, "edit_norm": _NUMBER, **_EFFECTS},
    # The same, for the prompts of each cell.
    "conditions": {"layer": _INDEX, "input": _TEXTS, "trials": _COUNT, **_EFFECTS},
    # What each pair of an input and an output component adds to the logits.
    "pairs": {
        "layer": _INDEX,
        "input": _TEXT,
        "output": _TEXT,
        "energy": _NUMBER,
        "share": _NUMBER,
        "rms_logit": _NUMBER,
        "forbidden": _TRUTH,
    },
    # Each statement of conditional independence that was tested.
    "statements": {
        "layer": _INDEX,
        "statement": _TEXT,
        "a": _TEXTS,
        "b": _TEXTS,
        "violation": _NUMBER,
        "violation_low": _NUMBER,
        "violation_high": _NUMBER,
        "rms_logit": _NUMBER,
        "rms_logit_low": _NUMBER,
        "rms_logit_high": _NUMBER,
        "holds": _TRUTH,
        "proposition": _INDEX,
        "span": _COUNT,
        "spans_space": _TRUTH,
        "kl_divergence": _NUMBER,
        "verdict": _TEXT,
        "rms_logit_corrected": _NUMBER,
        "control_violation": _NUMBER,
        "control_rms_logit": _NUMBER,
        "control_verdict": _TEXT,
    },
    # How well each input factor pairs with each output factor.
    "alignment": {
        "layer": _INDEX,
        "input": _TEXT,
        "output": _TEXT,
        "paired": _TRUTH,
        "share": _NUMBER,
        "duality": _NUMBER,
    },
    # Each component's share at each measured step of training.
    "training_trace": {
        "condition": _TEXT,
        "step": _COUNT,
        "component": _TEXT,
        "share": _NUMBER,
        "norm_ratio": _NUMBER,
        "divergence": _NUMBER,
    },
}
SCHEMAS: dict[str, pa.Schema] = {table: pa.schema(columns) for table, columns in _COLUMNS.items()}
