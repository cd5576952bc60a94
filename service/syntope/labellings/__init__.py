"""Labellings: the projects in which people label a text on the server's pages.

records       what is stored: a labelling's settings, each thing that was done, and each retraining
tagset        its tags, and what every earlier name has come to mean
state         what the records add up to: the labels that stand
storage       the files in the store, and finding a labelling
deleting      deleting one, with its runs
label_files   the labels as tables and downloads that `train` reads
"""
