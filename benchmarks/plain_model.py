"""What one would do with transformers alone, for other benchmarks to compare with.

python benchmarks/plain_model.py MODEL TEXT    # one batched pass of the whole model
"""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

Sentences = list[list[str]]
Vectors = dict[tuple[str, ...], NDArray[np.float32]]  # (tokens, d) for each sentence

_PIECES_IN_A_BATCH = 1024  # as syntope has them on a CPU


def load(name: str, **settings: Any) -> Any:
    transformers.logging.set_verbosity_error()
    return transformers.AutoModel.from_pretrained(name, **settings).eval()


def batches(name: str, sentences: Sentences, size: int) -> Iterator[tuple[list[int], Any, Any]]:
    """Sentences of like lengths, `size` pieces at a time: numbers, pieces' words, and tensors."""
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
    encoded = tokenizer(sentences, is_split_into_words=True, truncation=True)
    left = sorted(range(len(sentences)), key=lambda row: -len(encoded.input_ids[row]))
    while left:
        n_rows = max(size // len(encoded.input_ids[left[0]]), 1)
        rows, left = left[:n_rows], left[n_rows:]
        ids = {"input_ids": [encoded.input_ids[row] for row in rows]}
        yield rows, map(encoded.word_ids, rows), tokenizer.pad(ids, return_tensors="pt")


def _last_states(
    name: str, sentences: Sentences, **settings: Any
) -> Iterator[tuple[int, Any, Any]]:
    """Each sentence's number, its pieces' words and their states."""
    network = load(name, **settings)
    for rows, words, batch in batches(name, sentences, _PIECES_IN_A_BATCH):
        with torch.inference_mode():
            states = network(**batch).last_hidden_state
        yield from zip(rows, words, states, strict=True)


def middle_layer(name: str, sentences: Sentences) -> Vectors:
    """The mean of each token's pieces, with every coordinate standardised."""
    depth = transformers.AutoConfig.from_pretrained(name).num_hidden_layers
    vectors = {}
    for row, words, states in _last_states(name, sentences, num_hidden_layers=depth // 2):
        is_piece_of = np.array(words) == np.arange(len(sentences[row]))[:, None]
        means = is_piece_of / is_piece_of.sum(axis=1, keepdims=True).clip(1)
        vectors[tuple(sentences[row])] = means.astype(np.float32) @ states[: len(words)].numpy()
    every = np.vstack(list(vectors.values()))
    mean, deviation = every.mean(axis=0), every.std(axis=0)
    return {sentence: (rows - mean) / deviation for sentence, rows in vectors.items()}


def regression(vectors: Vectors, labelled: Any, sentences: Sentences) -> Sentences:
    """The tags that scikit-learn's logistic regression gives, after the `labelled` treebank."""
    from sklearn.linear_model import LogisticRegression

    features = np.vstack([vectors[tuple(sentence)] for sentence in labelled.sentences])
    fitted = LogisticRegression(max_iter=1000).fit(features, list(chain(*labelled.tags)))
    return [fitted.predict(vectors[tuple(sentence)]).tolist() for sentence in sentences]


def save_tiny(folder: Path) -> None:
    """A BERT of 64 dimensions with random weights, which reads numbers three digits at a time."""
    numbers = [f"{n:0{width}}" for width in (1, 2, 3) for n in range(10**width)]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *numbers, *(f"##{n}" for n in numbers)]
    tokenizer = transformers.BertTokenizer({piece: n for n, piece in enumerate(pieces)})
    _save_random(folder, tokenizer, hidden_size=64, intermediate_size=128, num_attention_heads=2)


def save_free(folder: Path) -> None:
    """A BERT that costs next to nothing, with mBERT's tokenizer."""
    tokenizer = transformers.AutoTokenizer.from_pretrained("bert-base-multilingual-cased")
    _save_random(folder, tokenizer, hidden_size=8, intermediate_size=8, num_attention_heads=1)


def _save_random(folder: Path, tokenizer: Any, **sizes: int) -> None:
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        "bert", vocab_size=len(tokenizer), num_hidden_layers=2, **sizes
    )
    transformers.AutoModel.from_config(config).save_pretrained(folder)


if __name__ == "__main__":
    model, text = sys.argv[1:]
    for _ in _last_states(model, [line.split() for line in Path(text).read_text().splitlines()]):
        pass
