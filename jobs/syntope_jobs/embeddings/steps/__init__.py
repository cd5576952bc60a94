"""The steps that the drivers of the jobs on embeddings are made of.

From a source to vectors
    cell_sources, embedder, bags                    a grid's cells, by a model or by their spelling
    token_options                                   whether the source is a corpus's tokens
    token_sources, token_sample, token_statistics   a corpus's tokens, summed in their cells
    mean_vectors                                    each word of a corpus

`decompose`
    decompose_options, controls, memory             what all its steps share
    whole_grid, slabs                               a grid with every cell, by coordinate
    ragged_plan, ragged                             any other grid, by layer
    held_out, phrases, moments                      further results
    decomposition_tables                            writing the shares

`independence` and `intervene`
    softmax, output_tokens, scorer, probabilities   what a model gives each output
    edit_plan                                       the edit to make
"""
