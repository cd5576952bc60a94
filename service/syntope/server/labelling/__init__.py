"""Labelling on the server's pages. `syntope.labellings` stores what people do there.

project       what the server keeps of an open labelling
beginning     beginning one, from files or at a run
earlier       the labels and dictionaries that it began with
round_files   the files and options that its jobs are given
rounds        the jobs that retrain its tagger, and how far they have got
questions     the words that each page is asked, and all else that it is told
examples      sentences that show a word
listing       finding labels, and counting them by tag
routes        the HTTP API
pages         the list of labellings, and the pages Words, Labels and Tags
"""
