"""Finding the sentences and words of running text, by Unicode's rules (UAX #29).

    scripts      says what characters do in the world's scripts
    lines        joins the lines of wrapped text, and the words that were broken at their ends
    splitting    splits text at its spaces, which is all that tokenised text needs
    stretches    cuts each distinct stretch between two spaces into words
    sentences    finds the stops that end sentences
    prose        takes raw prose through the last three
    short_text   does the same for a tagger, more slowly, but with no Numba to load

`splitting` and `prose` load Numba, so they are imported only when text is read.
"""
