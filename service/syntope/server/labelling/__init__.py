"""Labelling on the server's pages. `syntope.labellings` stores what people do there.

project          what the server keeps of an open labelling, and finding labellings
beginning        beginning one, from files or at a run
earlier          reading its earlier labels and dictionaries
changing_files   adding such files later, and dropping them
round_files      the files and options that its jobs are given
rounds           the jobs that retrain its tagger, and how far they have got
questions        the words that each page is asked, and all else that it is told
sentences        the sentences that each page is given to correct
advice           which kind of work would help most
tagged_text      tagging the whole text, and reading it with the labels on top
examples         sentences that show a word
listing          finding labels, and counting them by tag

routes, requests   the HTTP API, and the bodies that it takes
pages              the list of labellings, and the pages Words, Labels, Tags and Settings
sentence_routes    the page Sentences, with its API
corpus_routes      the page Finish, with its API
on_run_pages       what a run's page offers of labelling
"""
