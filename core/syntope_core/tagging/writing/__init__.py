"""Tagged text for other programs.

conllu         CoNLL-U, made anew or from the lines that were read
tagged_text    a tagged corpus as rows, each with its document's data
vertical       those rows as a vertical file
"""
