"""The families of models. Each gives its layers' states, and pools them in its own way."""
