# Example 12 of Trager et al. (2024). With `preset: paper` it takes hours on a CPU.
kind: emergence
preset: quick
