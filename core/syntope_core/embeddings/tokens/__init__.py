"""A corpus's tokens as the replicates of a grid's cells. None of this needs a model.

factors     what `lemma`, `Case` or `2.lemma` names, and each match's value
sentences   the tokens of a treebank's shard, or of a part of a `tag` run
typed       each sentence as it was typed, and each token's characters in it
sampling    from matches to distinct sentences, and to a bounded sample of each cell
values      which of a factor's values are left out, as absent or rare
summing     from a shard's vectors to its cells' statistics
"""
