"""Labelling words on the server's pages. `syntope.labellings` stores the answers.

routes      the HTTP API of a labelling
questions   which questions each page gets, and all else that it is told
rounds      beginning a labelling, and the jobs that retrain its tagger
"""
