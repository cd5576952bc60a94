"""The search in torch, for a GPU. The same code runs on a CPU, where tests hold it to the kernels.

The classes, every table and the contexts stay on the device from block to block. Only a few scores
for each word, the moves, and the changes that they make go to and from the host.

    backend           `TorchBackend`, which puts the others together
    screen            an estimate of every class for a word, from its neighbours
    patterns          a word's frames, and what moves do to the counts of patterns
    moves             the exact change in a criterion's terms when a word moves
    evidence_tables   the evidence of spelling and of kinds of token
    counting          keys, their counts, and sums that do not depend on the order of their terms
"""
