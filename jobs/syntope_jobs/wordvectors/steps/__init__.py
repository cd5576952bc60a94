"""The steps that the drivers of this folder are made of."""
