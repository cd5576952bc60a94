"""A corpus: from the tokens that `reading` gives to words and their counts.

shards           groups files into batches to open, and their pieces into shards
stored_shards    takes shards from one task to another
segmenting/      finds the sentences and words of running text
words            folds tokens into words, and counts them in one shard
cached_shards    keeps a shard's words and sentences
ranking          gives ids to the words of all shards, with the loops of `word_hashing`
vocabulary       keeps those words in pages, and finds their ids
examples         chooses sentences that show how a word is used
"""
