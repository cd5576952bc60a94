"""Implicit disentanglement: how much of a likelihood's success is abstraction's.

Bailly, Leblond and Gábor (2023), section 5.2 and the end of the appendix.
"""

import numpy as np
from numpy.typing import ArrayLike


def implicit_disentanglement(confusion: ArrayLike) -> dict[str, float | None]:
    """From M[abstraction is right, the criterion is right], with M = λ·M⇔ + (1 − λ)·M⊥.

    μ is the success rate of the independent part, and `certainty` is F, the share of the
    criterion's successes that is imputed to abstraction. None where M does not determine one.
    """
    (neither, only_b), (only_a, both) = np.asarray(confusion, float) / np.sum(confusion)
    a, b = only_a + both, only_b + both
    if not (a and neither + only_b):
        return dict.fromkeys(["certainty", "lambda", "mu"])
    lucky, unlucky = only_b / (1 - a), only_a / a  # (1 − λ)·μ and (1 − λ)·(1 − μ)
    return {
        "certainty": (both / b - a) / (1 - a) if b else None,
        "lambda": 1 - lucky - unlucky,
        "mu": lucky / (lucky + unlucky) if lucky + unlucky else None,
    }
