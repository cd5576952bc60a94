"""Reading corpora: from the files that a user names to words and their counts.

The driver cuts the files up, and workers read the pieces:

    options          what the user asked for
    sniffing/        works out a file's `layout` from its name and first lines
    shards           cuts files into `pieces`, with `cutting` for text and `table_cutting` for
                     CSV and Parquet, and groups the pieces into shards
    formats/         reads a piece into tokens; `segmenting` splits raw prose into words
    words            folds tokens into words, and counts them in one shard
    vocabulary       ranks the words of all shards
    doubts           warns of a corpus that seems to have been misread

`classfiles` reads the other kind of input: lists of words, and of words with their classes.
"""
