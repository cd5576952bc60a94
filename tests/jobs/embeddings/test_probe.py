from itertools import product

import numpy as np
import torch
from pytest import approx
from sklearn.metrics import v_measure_score

import syntope
from syntope_core.wordclasses.vectors import clustering
from tests import languages
from tests.jobs.embeddings.test_decompose import matrix
from tests.jobs.wordclasses.test_induce import groups
from tests.models import MINILM, need, shared_models  # noqa: F401

WORDS = {"D": ["the", "a", "this"], "N": ["dog", "cat", "horse"], "V": ["runs", "sleeps", "eats"]}


def test_k_means_finds_clusters_beside_a_huge_coordinate():
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=200)
    points = rng.standard_normal((4, 30))[truth] + 0.1 * rng.standard_normal((200, 30))
    points[:, 0] = 1000 * rng.standard_normal(200)
    found = clustering.cluster(torch.tensor(points, dtype=torch.float32), 4, seed=0)
    assert len(set(zip(found.tolist(), truth, strict=True))) == len(set(found.tolist())) == 4


def test_each_layer_is_placed_and_its_frames_decomposed(write):
    need(MINILM)
    corpus = write("a.txt", languages.text(product(*WORDS.values())))
    write("p.tsv", "".join(f"{w}\t{k}\n" for k, words in WORDS.items() for w in words))
    run = syntope.probe(corpus, partition="p.tsv", model=MINILM, layers=[0, 6])
    assert run.table("layers")["layer"].to_list() == [0, 6]
    embedded = syntope.embed(corpus, model=MINILM).table("vectors")
    found = clustering.cluster(torch.tensor(matrix(embedded)).float(), 3, seed=0).tolist()
    clusters = dict(zip(embedded["text"], found, strict=True))
    exact = syntope.information(corpus.read_text().splitlines(), clusters)
    pairs = [(k, clusters[word]) for k, words in WORDS.items() for word in words]
    assert run.table("layers").select("x", "y", "agreement").row(1) == approx(
        (exact.x, exact.y, v_measure_score(*zip(*pairs, strict=True)))
    )

    [frame] = run.table("frames").filter(layer=6).to_dicts()
    assert (frame["pattern"], frame["count"], frame["scrambled_count"]) == (list("DNV"), 27, 0)
    for order, name in [
        ("DNV", "additive_share"),
        (frame["scrambled"], "scrambled_additive_share"),
    ]:
        grid = write(
            "g.yaml", f"template: '{' '.join(f'{{{k}}}' for k in order)}'\nfactors: {WORDS}"
        )
        w = matrix(syntope.embed(grid, model=MINILM, pooling="mean").table("vectors"))
        shares = syntope.interactions(w.reshape(3, 3, 3, -1), max_order=1).shares
        assert frame[name] == approx(1 - shares["(higher)"], abs=1e-5)


def test_frames_are_filled_with_words_that_the_model_tells_apart(write):
    need(MINILM)
    words = WORDS | {"N": ["dog", "dóg", "cat", "ሰላም"]}
    corpus = write("a.txt", languages.text(product(*words.values())))
    write("p.tsv", "".join(f"{w}\t{k}\n" for k, own in words.items() for w in own))
    run = syntope.probe(corpus, partition="p.tsv", model=MINILM, layers=[1])
    grid = {"template": "{D} {N} {V}", "factors": WORDS | {"N": ["cat", "dog"]}}
    expected = syntope.decompose(grid, model=MINILM, pooling="mean", layers=[1]).metrics
    assert run.metrics["additive_share"] == approx(expected["additive_share"], abs=1e-5)


def test_a_models_word_vectors_decide_where_contexts_cannot(command, write):
    need(MINILM)
    kinds = [["cat", "dog", "horse", "rabbit"], ["friday", "monday", "sunday", "tuesday"]]
    corpus = write("a.txt", "\n".join(kinds[0] + kinds[1]))
    vectors = syntope.embed(corpus, model=MINILM)
    assert groups(syntope.induce(corpus, classes=2, spelling=False)) != kinds
    assert groups(syntope.induce(corpus, classes=2, spelling=False, vectors=vectors)) == kinds
    refused = command("induce", corpus, "--classes", 2, "--vectors", corpus)
    assert "is not an `embed` run" in refused.refusal
