"""Pretrained models: loading them, and reading vectors off their layers. This needs no Ray.

Loading
    request                           what a driver asks for
    hub, hub_cache, mirror            fetching one commit of a model
    model_files, loading, families/   its files, and how each family of models is read
    failures                          whether the model or the machine is at fault

Running
    tokens, pieces                    from texts, or a corpus's forms, to the model's tokens
    extraction                        from batches to vectors
    scoring                           the log-probabilities of outputs after prompts
    sites, editing                    reading attention and MLP outputs, and adding to any state
    in_context                        the vectors of a corpus's forms in their sentences
    spans                             the vectors of chosen tokens, in sentences as they were typed
    shortcuts, prefixes, early_exit   faster passes, each checked against the plain one
"""
