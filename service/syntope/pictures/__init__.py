"""The figures and pages of runs, which `report` and `serve` share.

The figures are in a folder for each subject, and there in a module for each job. `figures` lists
them all, `charts` and `by_layer` hold their common pieces, `comparing` joins those of several runs,
and `drawing` and `html` turn them into files.
"""
