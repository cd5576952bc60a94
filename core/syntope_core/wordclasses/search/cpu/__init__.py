"""The search on a CPU, in Numba kernels.

backend          `CpuBackend`, which puts the others together
screen           a quick estimate of every class for a word, from its neighbours
choice           picking a shortlist, or drawing a class, from such estimates
patterns         a word's frames, and what moves do to the counts of patterns
moves            the exact change in a criterion's terms when a word moves
views            counting a view of patterns, such as their bags
count_table      the table that holds such counts
fields           reading and sorting the fields of a key
spelling_prior   the evidence of spelling
kind_likelihood  the evidence of kinds of token
"""
