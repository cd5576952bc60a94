"""What a tagger learns of cutting raw text, from sentences that have been cut.

There are two choices, and one kind of logistic regression makes both from their surroundings.

    text            tokens with their spaces and contractions
    choices         the regression's features and weights, and the words that it looks up
    gaps            whether a token ends at a gap between two letters, syllables or marks
    contractions    whether a token stands for several words, and for which
    examples        sentences as they were typed and as they were cut
    training        learning both choices; only this module needs SciPy

`tagging/tokenising.py` applies them, after the rules that a vocabulary alone shows.
"""
