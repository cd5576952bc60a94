# Finds that factorisation without being told it. Point `corpus` at your own text.
kind: induce
corpus: data/two-sentences.txt
classes: 3
spelling: false
