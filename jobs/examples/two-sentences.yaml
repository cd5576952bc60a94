# Example 1 of Bailly, Leblond and Gábor (2023): a minimal factorisation has an abstraction of 1.
kind: score
corpus: data/two-sentences.txt
partition: data/minimal.tsv
unit: sentence
