"""The drivers of the jobs that label a corpus's tokens, one module for each job.

`induce` is here only with --model, which makes a tagger. `tag_with_classes` is `tag --partition`.
"""
