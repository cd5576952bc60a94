"""The charts of runs' results, which reports and the server's pages share.

They are in a folder for each subject, and there in a module for each job. A figure is laid out anew
for each width that it is asked for.

| Module | Holds |
|---|---|
| `catalogue` | The list of all figures |
| `charts`, `by_layer`, `heat_maps`, `colours` | Their common pieces |
| `labels`, `placing` | Names, shortened to fit and put where they cover nothing |
| `comparing` | The figures of several runs |
| `drawing`, `inline` | Figures as files, and within pages |
"""
