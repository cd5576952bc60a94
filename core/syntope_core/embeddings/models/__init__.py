"""Pretrained models: loading them, and reading vectors off their layers. This needs no Ray."""
