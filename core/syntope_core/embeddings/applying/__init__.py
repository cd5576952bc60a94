"""Applying a decomposition to new vectors. None of this needs torch.

What a run keeps
    moments            each value's mean, and the principal axes
    tables             those as a run's tables
    from_components    those of a run that stored only its components

What is made of it
    discriminant       the classifier: a linear discriminant with a ridge
    erasure            the eraser: LEACE (Belrose and others, 2023)
"""
