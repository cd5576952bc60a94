"""Actor calls that load and run a pretrained model, for every subject."""
