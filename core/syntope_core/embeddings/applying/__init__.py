"""Applying a decomposition to new vectors. None of this needs torch.

moments        all that the two below need to know of the vectors
tables         how a run stores those
from_components   finding them for a run that stored none
erasure        LEACE (Belrose and others, 2023)
discriminant   a regularised linear discriminant
"""
