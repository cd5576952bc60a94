# Example 9 of Trager et al. (2024): which factors does GPT-2's next word treat as independent?
kind: independence
inputs: grids/prompts.yaml
outputs: grids/verbs.yaml
model: openai-community/gpt2
