"""All that a user hands in: corpora, gold text, labels, partitions, tables and job files."""
