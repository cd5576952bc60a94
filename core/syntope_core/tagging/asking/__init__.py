"""What a person should do next, to make a tagger better.

questions             the words to label
sentence_questions    the sentences to correct
second_tags           listed words that seem to have another tag too
advice                which kind of work would help most
"""
