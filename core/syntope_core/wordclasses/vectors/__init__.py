"""Grouping a model's vectors into classes.

The modules, of which the first three need torch:

    kmeans          Lloyd's algorithm, and its first centres
    clustering      word vectors as they are
    discriminants   word vectors along the directions that tell classes apart
    agglomeration   merging many clusters into few
"""
