"""A corpus's pairs of words, from idiomatic to compositional.

additive_fit   a vector for each word, and each pair's residual and leverage
posterior      the sizes of interaction that a pair's residual leaves plausible
ranking        which pairs can be judged, and each one's idiomaticity
"""
