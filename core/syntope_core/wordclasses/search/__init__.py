"""The search for word classes: an exchange algorithm that moves blocks of words at once.

A large corpus is searched on a sample, and its rare words are then placed in wide passes.

docs/search.md explains the method. Read `exchange` first, and then `cpu.backend`.

What is searched, and in what stages
    problem       what stays the same throughout: word counts, evidence, seed, and the pins
    criteria      abstraction and the likelihoods, as sums of n·log n over views of patterns
    schedule      the stages, each with its criterion, number of classes and temperatures
    sample        how much of a large corpus the exchange sees, and which words it settles
    tail          placing the rarest words, which take no part in the search
    starts        the first classes, cold or from a user's partition
    numbering     how the labels of a start and of pins become the numbers of classes

The driver's side
    exchange      the loop over sweeps and blocks, and `SearchWorkers`, which it asks for moves
    constraints   holding words back: pins, a limit on growth, and no empty class
    merging       greedy merges of classes, between stages and for the hierarchy
    checkpoint    where a search stands between two sweeps, and its trace
    messages      what the driver and the workers send each other

A worker's side
    backend       `SearchBackend`, which scores moves against a copy of the tables
    cpu/          that protocol in Numba kernels
    torch/        that protocol in torch, for a GPU
    packing       the whole corpus's patterns as keys and pairs, for wide passes
    noise         the Gumbel noise of annealing, which is the same on every worker

Evidence beside contexts
    evidence      `Evidence`, the protocol of all of it on a CPU
    spelling      the features of a word's spelling, counted over types
    kinds         kinds of token, counted over tokens

Data that all of these share
    selection     which windows a search looks at: all, or a share that a hash chooses
    sharding      how words are divided into blocks and shards
    indexing      regrouping the selected windows by word, into shards
    contexts      such a shard: the windows around each of its words
    alphabet      the symbols of a pattern, and how they are packed into a key
    tallies       keys with their counts
    hash_table    the table in which kernels add up counts by key
    bigrams       the matrix of pairs of classes
    entropy       n·log n

In all of them, words have ids in order of falling frequency, `n_classes` is K, and V is the size of
the vocabulary's head. A *window* is a run of N symbols of the corpus, and its *pattern* is the run
of their classes. A *frame* of a word is a pattern with a hole wherever that word stands.
"""
