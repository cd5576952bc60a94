"""Tags and classes from a pretrained model's vector for each token.

Learning, for `induce --model`, `train --model` and `--teacher`, in the order of use:

    token_space                 the few directions that are kept, found from sums
    token_sample                the vectors of the corpus's sample in those directions
    token_classes               classes for tokens, with no labels
    vector_evidence, held_out   the vectors as further evidence for a tagger
    gaussian                    the classifier that both of those refine
    student                     a plain tagger that learns from the one with the vectors
    remembering                 classes that do not read the sample a third time

Tagging:

    contextual, vector_scores   the tags of tokens, from linear scores of their vectors
    layer_reader                running the model, for tags, sums or projected vectors
"""
