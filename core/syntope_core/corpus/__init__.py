"""Reading corpora: from the files that a user names to words and their counts.

Files are opened and cut up, and then the pieces are read:

    options          what the user asked for
    sniffing/        works out a file's `layout` from its name and first lines
    opening          cuts a file into `pieces`, with `cutting` for text and `table_cutting` for
                     CSV and Parquet
    shards           groups files into batches to open, and their pieces into shards
    stored_shards    takes shards from one task to another
    formats/         reads a piece into tokens; `segmenting` splits raw prose into words
    words            folds tokens into words, and counts them in one shard
    cached_shards    keeps a shard's words and sentences
    vocabulary       ranks the words of all shards, with the loops of `spellings`
    doubts           warns of a corpus that seems to have been misread

`classfiles` reads the other kind of input: lists of words, and of words with their classes.
"""
