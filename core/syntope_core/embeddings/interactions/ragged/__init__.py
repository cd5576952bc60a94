"""Grids in which cells are missing or differ in their counts. Only the observed cells are held.

rows             each cell's count, mean and scatter, from the rows of a table
noise            each cell's error, and its weight
sentences        how much more noise a term can have because its tokens share sentences
least_squares    the weighted fit of some terms
design           which terms the cells determine, and why not the others
selection        the terms and cells to fit, given those that are asked for
probes           measuring what noise adds to a sum of squares
statistics       the sums of squares of a fit
estimates        from those to the whole grid's energies
pooling          a steadier sum over lemmas that are measured unequally well
errors           how far the estimates may be off
distances        each cell's distance from some components
layer            all of that, for one layer
"""
