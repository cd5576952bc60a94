"""Part-of-speech taggers from raw text and a few labels.

Learning, in the order of use:

    labels, joined_labels       a person's labels, once they have been read, and their conflicts
    dictionary_tags             a dictionary in the labels' tags
    dictionary_words            and in the corpus's spelling
    corrections                 which sentences to learn from, and what becomes of the others
    sample, profile, vectors    what a corpus says of its words, with no labels
    kernel, lexicon             spreading the labels over all words, by a Gaussian process
    dictionary_weights          how far to trust a dictionary there
    training, regression        adding what a token's context says
    unseen_words                tags for the words that the corpus lacks
    estimate, echoes            the tagger's estimate of its accuracy, and labels that belie it
    sharing, privacy            the tagger without its corpus's rare words, for its file
    report                      the labels that it overrules or doubts

What a person should do next:

    questions                   the words to label
    sentence_questions          the sentences to correct
    second_tags                 listed words that seem to have another tag too
    advice                      which kind of work would help most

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
