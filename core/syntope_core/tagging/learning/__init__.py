"""Learning a tagger's model from a corpus and its labels, in the order of use.

sample, profile, vectors    what a corpus says of its words, with no labels
corrections                 which sentences to learn from, and what becomes of the others
kernel, lexicon             spreading the labels over all words, by a Gaussian process
dictionary_weights          how far to trust a dictionary there
training, regression        adding what a token's context says
tag_order                   whether the first of a word's tags is its commonest
unseen_words                tags for the words that the corpus lacks
estimate, echoes            the tagger's estimate of its accuracy, and labels that belie it
sharing                     the tagger without its corpus's rare words, for its file
report                      the labels that it overrules or doubts
"""
