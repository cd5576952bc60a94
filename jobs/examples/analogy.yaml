# Example 7 of Trager et al. (2024): an analogy is exact when the pairwise component is 0.
kind: decompose
source: grids/royalty.yaml
model: sentence-transformers/all-MiniLM-L6-v2
