"""The kernel, the Gaussian process and the regression, against their literal definitions."""

import math
import unicodedata
from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

from syntope_core.corpus.words import Folding
from syntope_core.tagging import scoring
from syntope_core.tagging.labels import Labels
from syntope_core.tagging.learning import kernel, lexicon, regression
from syntope_core.tagging.learning.lexicon import fit_lexicon
from syntope_core.tagging.learning.vectors import unit_rows
from syntope_core.tagging.model import TaggerModel
from syntope_core.tagging.spelling import keys_of, letters_of, shapes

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
    total += kernel.RARITY * np.prod(kernel.RARE_COUNT / (kernel.RARE_COUNT + table.counts[[i, j]]))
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
        noise = (kernel.OWN_VARIANCE + lexicon.TOKEN_VARIANCE) * np.eye(len(others))
        noisy = covariance[np.ix_(others, others)] + noise
        wanted = covariance[word, others] @ np.linalg.solve(noisy, np.eye(3)[tags][others])
        np.testing.assert_allclose(scores[word], wanted, atol=1e-4)


def literal_ngrams(word):
    marked = f" {word} "
    return [
        marked[at : at + n] for at in range(len(marked)) for n in (2, 3, 4) if at + n <= len(marked)
    ]


def test_runs_of_letters_have_the_same_key_if_and_only_if_they_are_the_same():
    keys, owners = letters_of(pl.Series(WORDS)).ngrams(4)
    wanted = [(n, run) for n, word in enumerate(WORDS) for run in literal_ngrams(word)]
    assert owners.tolist() == [n for n, _ in wanted]
    runs = [run for _, run in wanted]
    assert len(set(keys)) == len(set(runs)) == len(set(zip(keys, runs, strict=True)))


N_TOKENS = 14


@pytest.fixture
def text():
    """Windows, what is seen of the middle word, the tokens' shares, and the tokens as examples."""
    random = np.random.default_rng(2)
    forms, lengths = pl.Series(random.choice(WORDS, N_TOKENS)), np.array([6, 1, 7])
    nothing = np.zeros(0, np.uint64), np.zeros((1, 3), np.int16)
    windows = scoring.windows_of(forms, lengths, Folding(), *nothing)
    own = scoring.Features.of_columns(windows.features[:, scoring.SPELLING])
    own = own.joined(scoring.Features.of_ngrams(windows.words))
    shares, start, targets = random.dirichlet(np.full(3, 9), (3, N_TOKENS)).astype(np.float32)
    weights = random.random(N_TOKENS, np.float32)
    examples = regression.Examples(random.permutation(N_TOKENS), targets, weights, start)
    return windows, own, shares, examples


def inputs_of(token, windows, own, shares):
    """The token's value for each input of the regression, by (offset's place, key or tag)."""
    inputs = Counter()
    for key, owner, value in zip(*own, strict=True):
        inputs[0, int(key)] += value * (owner == windows.entries[0, token])
    for place, entry in enumerate(windows.entries[:, token]):
        if place:
            inputs.update(
                (place, int(key)) for key in windows.features[entry, scoring.COLUMNS[place]]
            )
        if entry != windows.boundary:
            for tag, share in enumerate(shares[token + scoring.OFFSETS[place]]):
                inputs[place, f"tag {tag}"] = share
    return inputs


def literal_adagrad(text, schedule, private):
    """The weights, and the forecasts of the first epoch."""
    *seen, examples = text
    weights = defaultdict(lambda: np.zeros(3))
    squares = defaultdict(lambda: schedule.damping)
    forecasts = []
    turns = [*range(N_TOKENS), *np.random.default_rng(0).permutation(N_TOKENS)]
    for n, rate in zip(
        turns, np.linspace(schedule.rate, schedule.rate / 10, len(turns)), strict=True
    ):
        inputs = inputs_of(examples.tokens[n], *seen)
        powers = np.exp(examples.start[n] + sum(x * weights[k] for k, x in inputs.items()))
        forecasts.append(powers / powers.sum())
        for key, value in inputs.items():
            gradient = value * examples.weights[n] * (forecasts[-1] - examples.targets[n])
            squares[key] += gradient**2
            if key[1] not in private:
                weights[key] -= rate * gradient / np.sqrt(squares[key])
    return weights, forecasts[:N_TOKENS]


@pytest.mark.parametrize("n_private", [0, 9])
def test_the_regression_takes_adagrad_s_steps_on_the_cross_entropy(text, n_private):
    windows, own, *_ = text
    schedule = regression.Schedule(epochs=2, rate=0.1, damping=0.5)
    private = windows.features[0, :n_private]
    public = np.setdiff1d(np.append(windows.features, own.keys), private)
    learnt, forecasts = regression.fit_window(*text, schedule, True, public)
    weights, wanted_forecasts = literal_adagrad(text, schedule, private.tolist())
    np.testing.assert_allclose(forecasts, wanted_forecasts, atol=1e-5)
    for place, part in enumerate(learnt.by_offset):
        assert not np.isin(part.keys, private).any()
        wanted = [weights[place, key] for key in part.keys.tolist()]
        np.testing.assert_allclose(part.weights[:-1], wanted, atol=2e-4)
        wanted = [weights[place, f"tag {tag}"] for tag in range(3)]
        np.testing.assert_allclose(learnt.transitions[place], wanted, atol=1e-5)


def literal_score(weights, keys):
    rows = dict(zip(weights.keys.tolist(), weights.weights[:-1].astype(float), strict=True))
    return sum(rows.get(key, np.zeros(3)) for key in keys.tolist())


def test_a_token_s_score_is_that_of_its_word_and_of_the_window_for_such_a_word(text):
    random = np.random.default_rng(3)
    window, unseen_window, by_spelling = (
        regression.fit_window(*text, regression.Schedule(2, rate, 1.0), True)[0]
        for rate in (0.1, 0.3, 0.2)
    )
    known = np.sort(keys_of(pl.Series(WORDS[::2])))
    model = TaggerModel(
        pl.Series(["A", "B", "C"]),
        Folding(),
        known,
        np.zeros((len(known) + 1, 3), np.int16),
        random.normal(size=(len(known) + 1, 3)).astype(np.float16),
        by_spelling.by_offset[0],
        window.plus(window),
        unseen_window,
    )
    forms, lengths = pl.Series(random.choice(WORDS, 30)), np.array([9, 1, 20])
    windows = model.windows(forms, lengths)

    def out_of_context(entry):
        logits = model.logits[windows.rows[entry]].astype(float)
        if windows.words[int(entry)] in WORDS[::2]:
            return logits
        ngrams, _ = letters_of(windows.words[[entry]]).ngrams(4)
        logits += literal_score(model.spelling, windows.features[entry, scoring.OF_UNSEEN_WORDS])
        return logits + literal_score(model.spelling, ngrams) * math.sqrt(26 / len(ngrams))

    for token, scores in enumerate(model.scores(forms, lengths)):
        weights, times = (window, 2) if forms[token] in WORDS[::2] else (unseen_window, 1)
        wanted = out_of_context(windows.entries[0, token])
        for place, entry in enumerate(windows.entries[:, token]):
            features = windows.features[entry, scoring.COLUMNS[place]]
            wanted += times * literal_score(weights.by_offset[place], features)
            if entry != windows.boundary:
                wanted += times * softmax(out_of_context(entry)) @ weights.transitions[place]
        np.testing.assert_allclose(scores, wanted, atol=1e-4)
