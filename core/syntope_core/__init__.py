"""The mathematics, the file formats and the store. Nothing here imports Ray."""
