"""Searching tagged tokens for a pattern.

pattern       the query language: from a pattern's text to its conditions and their sequence
typed         plain words in a search box, as a pattern
conditions    what a pattern asks of one token
sequences     a sequence of conditions as a regular expression
automaton     where that expression matches, given which tokens meet each condition
token_files   the fields of a part of the table `tokens`
concordance   a part's matches, with their places and contexts
scope         which parts to search, and whether they have the fields
groups        each document's value in a kept column
"""
