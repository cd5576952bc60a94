"""Reading and writing bytes, locally or on S3.

Any file
    files, s3                            by local path or s3:// URI
    parquet, spreadsheets                opening Parquet, and text that must stay text in a cell

The files that users give
    sources, listing                     finding them behind names, folders and globs
    streams, archives                    unpacking them

The files that syntope writes for itself
    sealed, buckets                      with checksums, and in sections that tasks hand on
    shuffle                              one section from each of many files
"""
