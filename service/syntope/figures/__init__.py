"""The charts of runs' results, which reports and the server's pages share.

They are in a folder for each subject, and there in a module for each job. `catalogue` lists them
all, `charts` and `by_layer` hold their common pieces, `comparing` joins those of several runs, and
`drawing` turns them into files.
"""
