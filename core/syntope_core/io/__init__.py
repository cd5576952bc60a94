"""Reading and writing files, locally or on S3: bytes, archives, tables and documents.

Any file
    files, s3                            by local path or s3:// URI

The files that users give
    sources, listing                     finding them behind names, folders and globs
    streams, archives, decoding          unpacking and decoding them
    tabular, parquet, delimited          tables
    delimited_blocks, stray_quotes       a large CSV file a block at a time, and the quotes of TSV
    column_names, spreadsheets           their columns' names, and words that must stay text
    documents                            job files and grids, in YAML or JSON

The files that syntope writes for itself
    sealed, buckets                      with checksums, and in sections that tasks hand on
    shuffle                              one section from each of many files
"""
