"""Lemmas and morphological features, for tokens that have been tagged.

A *use* is a word together with one of its tags. Learning, in the order of use:

    evidence                    the corpus's uses, the labels among them, and how alike they are
    ranking                     a conditional logit among each use's candidates
    edits, lemma_ranking        the lemmas that a use might have, and the evidence for each
    bundles, feature_ranking    the same for its features
    capitals                    how each lemma is written
    context_training            what a token's neighbours say of its features
    tables, training            all of that as tables, with and without the corpus's rare words
    questions                   choosing the words to ask about, and suggesting answers

Tagging, which imports none of those, nor SciPy:

    analyser                    lemmas and features together, and their arrays in a tagger's file
    guesses                     the likeliest answers for a known word, and else for its affixes
    lemmatiser, features        each of the two
"""
