"""Reading a person's labels, in the order of use.

files          choosing the reader for a file
tables         a file whose header or keys name its columns
pairs          a word and its tags on each line
rows           whether the rows of those two are a list of words, or sentences
tagged_text    sentences that are written as word/TAG
label_file     what any of the readers returns
joining        all the files as one set of labels, and its conflicts
tag_spelling   which tags a cell holds, and which look like slips
"""
