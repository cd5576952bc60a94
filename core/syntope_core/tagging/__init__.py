"""Part-of-speech taggers from raw text and a few labels.

Making one:

    labels, joined_labels       a person's labels, once they have been read, and their conflicts
    dictionary_tags             a dictionary in the labels' tags
    dictionary_words            and in the corpus's spelling
    learning/                   a model, from those and from what the corpus says of its words
    privacy                     which of the corpus's strings its file may hold
    asking/                     what the person should label next

Tagging, which imports none of those, nor SciPy:

    tagger                      a model with its tokenising, and its file
    model, scoring, spelling    the tags of tokens
    labelled_sentences          the sentences that were among the labels, and their corrections
    tokenising, cutting/        cutting raw text as the corpus was cut
    storage                     arrays for that file, and records for the cache
    series                      fast operations on many texts
    writing/                    the result as CoNLL-U, as rows, or as a vertical file
    amendments/                 a person's later corrections, laid over the result
    evaluation                  judging it against gold tags

`in_context/` has both halves again, for a tagger that also reads a pretrained model. So has
`morphology/`, for lemmas and features.
"""
