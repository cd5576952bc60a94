"""The search in torch, for a GPU. The same code runs on a CPU, where tests hold it to the kernels.

The classes, every table and the contexts stay on the device from block to block. A GPU spends
microseconds on starting any operation, and stands idle while the host waits for it. So like terms
are stacked and computed together: all features of spelling, all kinds of token, all views of a
criterion. A batch of words then takes a fixed number of operations, with one copy to the device
and one back. The tests bound both.

    backend           `TorchBackend`, which puts the others together
    screen            an estimate of every class for a word, from its neighbours
    patterns          a word's rows and frames, and what moves do to the counts of patterns
    moves             the exact change in a criterion's terms when a word moves
    views             the keys under which a criterion's views count a pattern
    evidence_tables   the evidence of spelling and of kinds of token
    counting          keys, their counts, and sums that do not depend on the order of their terms
"""
