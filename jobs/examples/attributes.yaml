# Example 8 of Trager et al. (2024): idioms have the largest interactions.
kind: decompose
source: grids/phrases.yaml
model: sentence-transformers/all-MiniLM-L6-v2
