"""The store: runs, their manifests and their Parquet tables."""
