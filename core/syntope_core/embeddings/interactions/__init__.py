"""Trager et al., "Compositional Structures in Neural Embeddings and Interaction Decompositions".

The decomposition
    components                        Proposition 1
    terms                             the components that a formula names
    plan, slabs, totals               dividing the work by coordinate
    replicates, items                 a cell's mean and its noise
    shares, significance, spectra     a component's share, p-value and rank
    draws                             shuffles and bootstrap samples, many at a time
    ragged/                           grids with missing cells, weighted by their counts
    folds, holdout, nearest           predicting cells that the fit has not seen
    phrases/                          how idiomatic each pair of words in a corpus is

Conditional independence
    statements                        Theorem 3: the pairs of components that must vanish
    independence                      measuring those pairs, and removing them
    emergence                         Example 12: how components change in training

Interventions
    edits, effects                    what is added to a model's states, and what that changes
"""
