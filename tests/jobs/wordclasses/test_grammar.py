import math
import random
from itertools import product

import numpy as np
import polars as pl
import pytest
from pytest import approx

import syntope
from syntope_core.wordclasses.grammar.syntax import Syntax
from tests import languages, literal
from tests.jobs.embeddings.test_decompose import array
from tests.jobs.wordclasses.test_induce import groups
from tests.languages import LEXICON, TAGS, TWO_SENTENCES


def test_the_two_sentences_have_a_minimal_syntax_of_eight(write):
    judged = write("judged.txt", "cats build mice\neat cats mice\ndogs eat mice\n")
    run = syntope.grammar(write("two.txt", "\n".join(TWO_SENTENCES)), judge=judged)
    assert groups(run) == [["build", "eat"], ["cats", "men"], ["houses", "mice"]]
    wanted = {
        "minimal": True,
        "factorises": True,
        "grammatical_sentences": 8,
        "pattern_coverage": 1,
    }
    assert run.metrics.items() >= wanted.items()
    assert run.table("judgements").select("sentence", "grammatical", "reason").rows() == [
        ("cats build mice", True, None),
        ("eat cats mice", False, "its pattern is not in the corpus"),
        ("dogs eat mice", False, "dogs has no class"),
    ]
    eight = set(map(" ".join, product(["cats", "men"], ["eat", "build"], ["mice", "houses"])))
    assert set(run.table("samples")["sentence"]) == eight - set(TWO_SENTENCES)


@pytest.mark.parametrize("seed", range(12))
def test_a_minimal_factorisation_is_found_exactly_if_one_exists(write, seed):
    rng = random.Random(seed)
    sentences = [rng.sample("abcde", rng.randint(1, 3)) for _ in range(3)]
    words = sorted({word for sentence in sentences for word in sentence})
    most = literal.information(sentences, {word: word for word in words}, "sentence")[0]
    minimal = [
        sorted(map(sorted, p))
        for p in languages.partitions(words)
        if literal.information(sentences, {w: n for n, g in enumerate(p) for w in g}, "sentence")
        == approx((most, 0))
    ]
    run = syntope.grammar(write("a.txt", languages.text(sentences)))
    assert run.metrics["minimal"] == bool(minimal)
    if minimal:
        assert groups(run) == max(minimal, key=len)
    else:
        assert "into one class" in run.metrics["why_not_minimal"]


def test_a_partitions_syntax_has_its_patterns_examples_and_new_sentences(toy):
    run = syntope.grammar(toy, partition="gold:upos", samples=30)
    sentences = {" ".join(sentence) for sentence in languages.sentences(3000)}
    patterns = [pattern.split() for pattern in languages._PATTERNS]
    assert run.metrics["grammatical_sentences"] == sum(
        math.prod(len(LEXICON[t]) for t in p) for p in patterns
    )
    assert (run.metrics["minimal"], run.metrics["partition_is_minimal"]) == (False, False)

    examples, samples = run.table("examples"), run.table("samples")
    assert (examples["count"].sum(), len(samples)) == (3000, 30)
    for table, in_corpus in [(examples, True), (samples, False)]:
        for sentence, pattern in table.select("sentence", "pattern").rows():
            assert [TAGS[word] for word in sentence.split()] == pattern in patterns
            assert (sentence in sentences) == in_corpus


@pytest.mark.parametrize(
    ("unit", "verdicts"), [("sentence", [False, False]), ("window:3", [True, False])]
)
def test_the_graded_score_points_at_the_offending_word(toy, write, unit, verdicts):
    new, broken = "DET ADJ NOUN VERB ADP DET NOUN", "PRON VERB DET VERB NOUN"
    lines = [[LEXICON[tag][n % 4] for n, tag in enumerate(p.split())] for p in (new, broken)]
    run = syntope.grammar(
        toy, partition="gold:upos", judge=write("j.txt", languages.text(lines)), unit=unit
    )
    good, bad = run.table("judgements").to_dicts()
    assert [good["grammatical"], bad["grammatical"]] == verdicts
    assert good["score"] > 0 > bad["score"]
    assert (good["offenders"], bad["offenders"][0]) == ([], lines[1][3])


@pytest.mark.parametrize("coupled", [False, True])
def test_a_context_free_grammars_expansions_do_not_interact(coupled):
    """Example 10 of the Interactions paper, for the sentential form NP V PP.

    NP → Det N | Pron and PP → P Pron have 8 and 4 complete expansions, and V has 3.
    """
    rng = np.random.default_rng(0)

    def log_probabilities():
        rule, det, noun, pron, verb, p = (rng.dirichlet([1] * n) for n in (2, 2, 3, 2, 3, 2))
        noun_phrase = np.r_[rule[0] * np.outer(det, noun).ravel(), rule[1] * pron]
        joint = np.einsum("i,j,k->ijk", noun_phrase, verb, np.outer(p, pron).ravel())
        if coupled:  # the verb agrees with its subject
            joint *= rng.uniform(0.2, 1, (8, 3, 1))
        return np.log(joint / joint.sum()).ravel()

    left, values, right = np.linalg.svd(
        [log_probabilities() for _ in range(6)], full_matrices=False
    )
    # Two more coordinates, which no u(x) has, leave v itself free to interact.
    u = np.c_[left * values, np.zeros((6, 2))]
    v = np.c_[right.T, rng.standard_normal((96, 2))].reshape(8, 3, 4, 8)

    def interaction(**options):
        shares = syntope.decompose(array(v), permutations=0, **options).metrics["shares"]
        return sum(share for name, share in shares.items() if ":" in name)

    assert interaction() > 0.1
    projected = interaction(
        project=array(np.r_[u, np.zeros((1, 8))], "u.npy")
    )  # 0 makes differences span u
    assert projected > 0.01 if coupled else projected < 1e-20


def test_samples_follow_the_frequencies_of_more_patterns_than_are_kept():
    """Patterns 0 to 4 have 100 of the 2,100 sentences, and the other 2,000 patterns one each."""
    counts = [20] * 5 + [1] * 2000
    words = np.arange(400_000)
    patterns = pl.DataFrame({"pattern": [[n] for n in range(len(counts))], "count": counts})
    # A second slot with very many words keeps the sentences distinct.
    patterns = patterns.with_columns(pl.col("pattern").list.concat(pl.lit([len(counts)])))
    classes = np.minimum(words, len(counts)).astype(np.int32)
    shares = []
    for seed in range(5):
        syntax = Syntax.from_patterns(patterns.iter_slices(700), np.bincount(classes), 20, seed)
        sentences = syntax.sample(classes, np.ones_like(words), 4000, seed)
        shares.append((sentences.list.first() < 5).mean())
    assert np.mean(shares) == pytest.approx(100 / 2100, abs=0.01)


def test_a_judged_word_that_the_partition_lacks_is_in_its_class_for_unk(write):
    corpus = write("two.txt", "\n".join(TWO_SENTENCES))
    partition = write("p.tsv", "cats\tS\nmen\tS\neat\tV\nbuild\tV\n<unk>\tO\n")
    judged = write("judged.txt", "cats eat mice\ncats eat zebras\nzebras eat mice\n")
    found = syntope.grammar(corpus, partition=partition, judge=judged).table("judgements")
    assert found["reason"].to_list() == [None, None, "its pattern is not in the corpus"]
    assert found["score"][1] == found["score"][0]
