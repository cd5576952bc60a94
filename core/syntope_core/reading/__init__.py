"""All that a user hands in: corpora, gold text, labels, dictionaries, partitions and tables.

A file of words, with or without their tags, goes through these steps, whatever job asks for it:

    opening        unpacks it, and turns it into UTF-8 (`decoding`)
    format_table   lists the formats. The first that recognises a sample of the file gives its
                   `layout`, by the user's `options`
    cutting        cuts it into `pieces` of whole sentences
    formats/       reads a piece into `tokens`, with a `report` that has any `doubts`

`labels` takes those tokens for sentences or for a list of words, with the `tags` in their cells.
`analyses` adds lemmas and features, also from the `unimorph_schema`, and a `tag_map` renames tags.
`tracing` says which document each token is from, for the jobs that ask. `preview` shows what was
read. `tables/` finds the dialect, header and columns of any table, and `documents` reads YAML and
JSON.
"""
