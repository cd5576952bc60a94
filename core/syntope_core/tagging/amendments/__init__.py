"""A person's own tags, laid over a text that a tagger has tagged.

A run's table never changes. So what people correct or rename later is applied as it is read.

    overlay     the tokens as they now stand
    places      where in the text each labelled token lies, however either of them was cut
    recutting   giving a sentence the tokens that a person labelled, where the tagger has others
"""
