"""The steps of the tagging jobs.

For `ask` and `train`, in the order of use:

    labels, dictionaries            reading what a person gives
    label_checks                    what `train` refuses of it
    profiling                       all that they learn from a corpus, which is cached
    inductions, sampling            its word classes, and its sample of sentences
    sentences_to_correct            what `ask --sentences` adds
    morphology                      what --lemmas and --features add
    tokenising                      learning to cut raw text
    tagger_results                  writing the tagger and its tables

With a pretrained model:

    model_passes, sample_vectors    running it, and its cached vectors for the sample
    model_vectors                   `train --model` and `--teacher`
    corpus_uses                     `induce --model`: a class for every token

For `tag` and `evaluate`:

    taggers                         finding the tagger that --tagger names, and storing a run's own
    unseen_words                    a class for each word that a --partition lacks
    earlier_run                     the run that --after names
    token_tables                    the tables `tokens` and `documents`
    outcomes                        counting right and wrong tags
"""
