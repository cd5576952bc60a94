"""What metrics mean, in a few words, for those whose names do not say enough."""

# Of the headline metrics, which a command prints. Those of `grammar` have none, since its
# `why_not_minimal` is a sentence that takes up the line.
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
    "estimate_is_doubtful": "if it is, none is given, and the log says why",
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
    "noise_share": "the share of the cells' variance that is noise, which the shares leave out",
    "additive_share": "the share of the variance that the factors explain one by one",
    "holdout_r2": "the share of the held-out cells' variance that the fit predicts",
    "holdout_top1": "the share of predictions that lie nearest to their own cell",
    "accuracy_before": "the share of trials whose likeliest output is right, with no edit",
    "trials": "prompts that were tested, each with its outputs",
}

# A page shows all of a run's metrics, and in an order in which "the same" would be unclear.
MEANINGS_ON_A_PAGE = MEANINGS | {
    "seen_accuracy": "accuracy on words that were in the tagger's corpus or labels",
    "unseen_accuracy": "accuracy on words that were in neither",
    "ambiguous_accuracy": "accuracy on words that have several gold tags",
    "estimated_accuracy_low": "the true accuracy is likely to be above this",
    "estimated_accuracy_high": "and below this",
    "one_to_one": "accuracy against gold, if no two classes may take the same tag",
    "tokens": "running words, with punctuation",
    "types": "distinct words",
    "distinct_sequences": "sentences or windows that differ in their words or their order",
    "labelled_words": "words with a label that holds wherever they occur",
    "labelled_tokens": "tokens with a label in a sentence",
    "cells": "combinations of one value of each factor",
    "missing_cells": "combinations that have no vector",
    "kl_divergence": "how far the model's predictions lie from ones that obey the statement",
}
