"""Where word classes meet embeddings: a model's vectors for a corpus's words and tokens.

A vector for each word, for `probe` and `induce --vectors`:

    clustering, discriminants, kmeans   grouping the vectors

A vector for each token, for `induce --model` and `train --model`, in the order of use:

    reading                             running the model, for sums or for projected vectors
    token_space                         the few directions that are kept, found from sums
    token_sample                        the vectors of the corpus's sample in those directions
    token_classes, agglomeration        classes for tokens, with no labels
    vector_evidence, held_out           the vectors as further evidence for a tagger
    gaussian                            the classifier that both of those refine
    remembering                         classes that do not read the sample a third time
    model_of_tagger                     which model to load for a tagger
    word_uses                           each word's classes, with counts and examples
"""
