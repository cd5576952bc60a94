"""Reading corpora: from the files that a user names to words and their counts.

Files are opened and cut up, and then the pieces are read:

    options          what the user asked for
    sniffing/        works out a file's `layout` from its name and first lines
    opening          cuts a file into `pieces`, with `cutting` for text and `table_cutting` for
                     CSV and Parquet; `markup` and `subtitles` first take the text out of those
    shards           groups files into batches to open, and their pieces into shards
    stored_shards    takes shards from one task to another
    formats/         reads a piece into tokens
    segmenting/      finds sentences and words, by what `scripts` knows of characters
    words            folds tokens into words, and counts them in one shard
    cached_shards    keeps a shard's words and sentences
    vocabulary       ranks the words of all shards, with the loops of `spellings`
    read_as          tells the user how the files were read
    doubts           checks what was read, and warns of a file that seems to have been misread

`preview` does this for the start of each file. `classfiles` reads the other kind of input: lists of
words, and of words with their classes.
"""
