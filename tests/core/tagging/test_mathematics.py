"""The kernel, the Gaussian process and the regression, against their literal definitions."""

import math
import unicodedata
from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest

from syntope_core.corpus.words import Folding
from syntope_core.tagging import kernel, regression, scoring
from syntope_core.tagging.labels import Labels
from syntope_core.tagging.lexicon import fit_lexicon
from syntope_core.tagging.spelling import shapes
from syntope_core.tagging.vectors import unit_rows

WORDS = ["a", "at", "cat", "cats", "catalan", "banana", "café", "né", "e-mail", "17", ".", "한국"]
ALL = np.arange(len(WORDS))


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    counts = random.integers(1, 500, len(WORDS))
    usage = unit_rows(random.normal(size=(len(WORDS), 64)))
    vectors = np.hstack([usage, random.normal(size=(len(WORDS), 96)) / 10]).astype(np.float16)
    shares = (counts / 50_000).astype(np.float32)
    capitals = random.random(len(WORDS), np.float32)
    classes = random.integers(0, 3, (len(WORDS), 3), np.int16)
    return kernel.WordTable(pl.Series(WORDS), counts, shares, capitals, classes, vectors)


def literal_covariance(table, i, j):
    first, second = WORDS[i], WORDS[j]
    u, v = table.vectors[[i, j]].astype(float)
    total = kernel.CONSTANT + kernel.TRAITS * u[64:] @ v[64:]
    total += kernel.USAGE * math.exp(kernel.USAGE_SHARPNESS * (u[:64] @ v[:64] - 1))
    total += kernel.CAPITALS * table.capitals[i] * table.capitals[j]
    total += kernel.SHAPE * shapes(pl.Series([first, second])).all(axis=0).sum()
    total += np.dot(kernel.CLASSES, table.classes[i] == table.classes[j])
    for variance, values, centres, width in [
        (kernel.LENGTH, [len(first), len(second)], np.linspace(0, 2.6, 6), 0.4),
        (kernel.FREQUENCY, table.shares[[i, j]], np.linspace(-11, -3, 6), 4),
    ]:
        x, y = np.log(values)
        total += variance * np.exp(-((x - centres) ** 2 + (y - centres) ** 2) / width).sum()

    decomposed = [unicodedata.normalize("NFD", word) for word in (first, second)]
    for variances, (a, b) in [
        (kernel.PREFIXES, (first, second)),
        (kernel.SUFFIXES, (first[::-1], second[::-1])),
        (kernel.DECOMPOSED_SUFFIXES, [word[::-1] for word in decomposed]),
    ]:
        total += sum(variance for n, variance in enumerate(variances, 1) if a[:n] == b[:n])

    a, b = (Counter(f" {word} "[n : n + 3] for n in range(len(word))) for word in (first, second))
    shared = sum(a[trigram] * b[trigram] for trigram in a)
    return total + kernel.TRIGRAMS * shared / math.sqrt(len(first) * len(second))


def test_the_kernel_is_the_sum_of_its_likenesses_and_a_valid_covariance(table):
    covariance = kernel.covariance(table, ALL)
    wanted = [[literal_covariance(table, i, j) for j in ALL] for i in ALL]
    np.testing.assert_allclose(covariance, wanted, rtol=1e-4)
    assert np.linalg.eigvalsh(covariance).min() > 0


def test_a_prediction_is_the_covariance_times_the_weights(table):
    basis, weights = ALL[::2], np.random.default_rng(1).random((6, 3), np.float32)
    wanted = kernel.covariance(table, ALL)[:, basis] @ weights
    np.testing.assert_allclose(kernel.predict(table, ALL, basis, weights), wanted, rtol=1e-4)


def test_each_word_gets_the_posterior_mean_from_the_labels_of_all_other_words(table):
    tags = [0, 1, 2, 0, 1, 1, 2, 0]
    labels = Labels(
        forms=pl.Series(WORDS[:8]), tags=pl.Series(map(str, tags)), lengths=np.array([8])
    )
    scores = fit_lexicon(table, labels, Folding()).scores(ALL)
    covariance = kernel.covariance(table, ALL).astype(float)
    for word in ALL:
        others = [n for n in range(8) if n != word]
        noisy = covariance[np.ix_(others, others)] + kernel.OWN_VARIANCE * np.eye(len(others))
        wanted = covariance[word, others] @ np.linalg.solve(noisy, np.eye(3)[tags][others])
        np.testing.assert_allclose(scores[word], wanted, atol=1e-4)


@pytest.fixture
def examples():
    random = np.random.default_rng(2)
    forms, lengths = pl.Series(random.choice(WORDS, 14)), np.array([6, 1, 7])
    nothing = np.zeros(0, np.uint64), np.zeros((1, 3), np.int16)
    windows = scoring.windows_of(forms, lengths, Folding(), *nothing)
    own_shares, start, targets = random.dirichlet(np.ones(3), (3, 14)).astype(np.float32)
    shares = random.dirichlet(np.ones(3), len(windows.rows)).astype(np.float32)
    features = windows.features
    return regression.Examples(
        windows.entries, features, features, own_shares, shares, start, targets
    )


def inputs_of(examples, token):
    """The token's value for each input of the regression, by (offset's place, key or tag)."""
    inputs = {}
    for place, entry in enumerate(examples.entries[:, token]):
        inputs |= {
            (place, int(key)): 1.0 for key in examples.features[entry, scoring.COLUMNS[place]]
        }
        shares = examples.shares[entry] if place else examples.own_shares[token]
        inputs |= {(place, f"tag {tag}"): share for tag, share in enumerate(shares)}
    return inputs


def literal_adagrad(examples, schedule, held_at_zero):
    """The weights, and the first forecasts, when each epoch is one batch."""
    weights = defaultdict(lambda: np.zeros(3))
    squares = defaultdict(lambda: schedule.damping)
    forecasts = []
    for epoch in range(schedule.epochs):
        gradients = defaultdict(float)
        for token, target in enumerate(examples.targets):
            inputs = inputs_of(examples, token)
            powers = np.exp(examples.start[token] + sum(x * weights[k] for k, x in inputs.items()))
            forecasts.append(powers / powers.sum())
            for key, value in inputs.items():
                gradients[key] += value * (forecasts[-1] - target)
        rate = schedule.rate * (1 - epoch / (schedule.epochs + 1))
        for key, gradient in gradients.items():
            squares[key] += gradient**2
            if key[1] not in held_at_zero:
                weights[key] -= rate * gradient / np.sqrt(squares[key])
    return weights, forecasts[: len(examples.targets)]


@pytest.mark.parametrize("n_held", [0, 5])
def test_the_regression_takes_adagrad_s_steps_on_the_cross_entropy(examples, n_held):
    schedule = regression.Schedule(epochs=3, batch=14, rate=0.1, damping=0.5)
    held = examples.features[0, :n_held]
    learnt, forecasts = regression.fit_window(examples, schedule, held)
    weights, wanted_forecasts = literal_adagrad(examples, schedule, held.tolist())
    np.testing.assert_allclose(forecasts, wanted_forecasts, atol=1e-5)
    for place, part in enumerate(learnt.by_offset):
        wanted = [weights[place, key] for key in part.keys.tolist()]
        np.testing.assert_allclose(part.weights[:-1], wanted, atol=2e-4)
        wanted = [weights[place, f"tag {tag}"] for tag in range(3)]
        np.testing.assert_allclose(learnt.transitions[place], wanted, atol=1e-5)


def test_a_token_s_score_is_the_sum_over_its_window(examples):
    window, _ = regression.fit_window(examples, regression.Schedule(2, 4, 0.1, 1.0))
    window = regression.add_windows(window, window)
    tables = window.tables(examples.features, examples.shares)
    for token, scores in enumerate(scoring.add_up_windows(tables, examples.entries)):
        wanted = np.zeros(3)
        for place, entry in enumerate(examples.entries[:, token]):
            part = window.by_offset[place]
            is_present = np.isin(part.keys, examples.features[entry, scoring.COLUMNS[place]])
            wanted += part.weights[:-1][is_present].sum(axis=0, dtype=float)
            wanted += examples.shares[entry] @ window.transitions[place]
        np.testing.assert_allclose(scores, wanted, atol=1e-5)
