"""Labelling on the server's pages. `syntope.labellings` stores what people do there.

project       what the server keeps of an open labelling
beginning     beginning one, from files or at a run
earlier       the labels and dictionaries that it began with
round_files   the files and options that its jobs are given
rounds        the jobs that retrain its tagger, and how far they have got
questions     the words that each page is asked, and all else that it is told
sentences     the sentences that each page is given to correct
advice        which kind of work would help most
tagged_text   tagging the whole text, and reading it with the labels on top
examples      sentences that show a word
listing       finding labels, and counting them by tag
routes        the HTTP API
pages         the list of labellings, and the pages Words, Labels and Tags
sentence_routes, corpus_routes   the pages Sentences and Finish, with their API
"""
