"""Implicit disentanglement: how much of a likelihood criterion's success is due to abstraction.

Bailly, Leblond and Gábor (2023), section 5.2 and the end of the appendix.
"""

import numpy as np
from numpy.typing import ArrayLike


def implicit_disentanglement(confusion: ArrayLike) -> dict[str, float | None]:
    """Explain a criterion's right and wrong answers as a mix of abstraction's and of chance.

    `confusion` (2, 2) is the paper's M, indexed by whether abstraction is right about a word and
    then by whether the criterion is. It is written as λ·M⇔ + (1 − λ)·M⊥: with probability `lambda`
    the criterion copies abstraction, and otherwise it is independent and succeeds with probability
    `mu`. `certainty` is the paper's F, the share of the criterion's successes that is imputed to
    abstraction. A value that M does not determine is None.
    """
    shares = np.asarray(confusion, float) / np.sum(confusion)
    (neither, only_criterion), (only_abstraction, both) = shares
    abstraction_right = only_abstraction + both
    criterion_right = only_criterion + both
    if not abstraction_right or not neither + only_criterion:  # never right, or never wrong
        return dict.fromkeys(["certainty", "lambda", "mu"])

    lucky = only_criterion / (1 - abstraction_right)  # (1 − λ)·μ
    unlucky = only_abstraction / abstraction_right  # (1 − λ)·(1 − μ)
    certainty = None
    if criterion_right:
        certainty = (both / criterion_right - abstraction_right) / (1 - abstraction_right)
    return {
        "certainty": certainty,
        "lambda": 1 - lucky - unlucky,
        "mu": lucky / (lucky + unlucky) if lucky + unlucky else None,
    }
