"""Learning how raw text is cut, from a sample of the corpus and from the labelled sentences.

Each of the two is heard only on the kinds of gap at which it has departed from the rules, and on
contractions only if it has any. So a treebank among the labels decides for a corpus of plain text.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np
import polars as pl
from scipy import optimize, sparse, special

from syntope_core.arrays import Bools, Int64s, UInt64s, offsets_of
from syntope_core.corpus.segmenting import sentences, short_text
from syntope_core.corpus.segmenting.scripts import UNSPACED
from syntope_core.corpus.segmenting.stretches import WordRules
from syntope_core.corpus.words import Folding
from syntope_core.reading.tokens import sentence_lengths
from syntope_core.tagging.cutting.choices import ONE, Choices, KnownWords, Weights, plain_words
from syntope_core.tagging.cutting.contractions import (
    BETWEEN_WORDS,
    STEM,
    Candidates,
    Rule,
    spellings,
)
from syntope_core.tagging.cutting.examples import Examples
from syntope_core.tagging.cutting.gaps import Atoms, are_among
from syntope_core.tagging.cutting.text import CutText
from syntope_core.tagging.privacy import LEAST_PUBLIC_COUNT, has_digit
from syntope_core.tagging.series import joined_in_runs
from syntope_core.tagging.tokenising import CutModel, Tokenising

_MOST_KNOWN_WORDS = 100_000
_LEAST_STEMS = 3  # of over two letters, before an affix of letters alone is tried on other stems
_PENALTY = 0.5  # on the squares of the weights
_MOST_STEPS = 60
_LEAST_WEIGHT = 4  # of ONE; smaller ones only fill the file
_NOT_IN_TEXT = r"[\p{Cc}\u2028\u2029\ufeff]"


def learn_tokenising(
    words: pl.DataFrame,
    listed: pl.Series,
    sources: Sequence[pl.Series],
    folding: Folding,
    public: pl.Series,
) -> tuple[Tokenising, Tokenising]:
    """The tokenising of a run's own tagger, and one that gives away no word but the `public`.

    `words` has the (word, count, class) of the corpus and the labels, commonest first. `sources`
    has lists of entries for each of the two.
    """
    examples = [Examples.of(entries) for entries in sources if len(entries)]
    examples = [it for it in examples if it.show_cuts]
    contractions = _contractions(examples, folding)
    is_spaced = ~words["word"].str.contains(UNSPACED)
    # Rules join a word wherever its pieces meet. That suits `e-mail`, but not Chinese.
    by_rule = words.filter(is_spaced | words["word"].str.contains(r"\W")) if examples else words
    rules = Tokenising.from_vocabulary(
        by_rule["word"], by_rule["count"].to_numpy(), folding, listed
    )
    parts = {word for rule in contractions for word in rule.words.split(BETWEEN_WORDS)}
    rules = replace(
        rules,
        leading_clitics=[it for it in rules.leading_clitics if it not in parts],
        trailing_clitics=[it for it in rules.trailing_clitics if it not in parts],
    )
    # A listed word is always one, unless examples can show when it is.
    depends = words["word"].filter(~is_spaced | words["word"].str.contains(r"\s"))
    listed = listed.filter(~listed.is_in(depends.implode())) if examples else listed
    rules = rules.with_listed(listed)
    if not examples:
        return rules, rules.only_words(public)

    def learnt(rules: Tokenising, words: pl.DataFrame, least_count: int) -> Tokenising:
        known = _known_words(words, folding)
        # To the rules too, the words that occur once stand for unseen ones.
        seen_twice = words.filter(pl.col("count") > 1)["word"]
        as_for_new_text = replace(
            rules.only_words(pl.concat([seen_twice, listed])), listed_words=[]
        )
        open_kinds, gaps = _learn_gaps(examples, as_for_new_text, known, folding, least_count)
        usable = _general_rules(contractions, least_count, spellings(words["word"], folding))
        weights = _learn_contractions(examples, usable, known, folding, least_count)
        if not usable and not len(open_kinds):
            return rules
        return replace(
            rules, contractions=usable, learnt=CutModel(open_kinds, gaps, weights, known)
        )

    shared = words.filter(pl.col("word").is_in(public.implode()))
    return learnt(rules, words, 1), learnt(rules.only_words(public), shared, LEAST_PUBLIC_COUNT)


def _known_words(words: pl.DataFrame, folding: Folding) -> KnownWords:
    words = words.filter(~has_digit(words["word"])).head(_MOST_KNOWN_WORDS)
    return KnownWords.of(words.with_columns(word=plain_words(words["word"], folding)))


def _learn_gaps(
    sources: list[Examples], rules: Tokenising, known: KnownWords, folding: Folding, least: int
) -> tuple[UInt64s, Weights]:
    """The kinds of gap at which the rules have failed, and the weights for such gaps."""
    found = []
    for examples in sources:
        if cut := _cut_again(examples, rules, folding):
            atoms, right, has_spacing = cut
            kinds = atoms.kinds_of_gaps()
            is_fair = has_spacing | atoms.are_surely_spaced_so()
            failed = np.unique(kinds[is_fair & (right != atoms.ends_token)])
            found.append((atoms, right, is_fair & are_among(kinds, failed), failed))
    open_kinds = np.unique(np.concatenate([np.zeros(0, np.uint64), *(it[3] for it in found)]))
    lessons = []
    for atoms, right, is_example, failed in found:
        if len(failed):
            is_open = are_among(atoms.kinds_of_gaps(), open_kinds)
            lessons.append(
                (atoms.choices(is_open, known, right), ~right[is_open], is_example[is_open])
            )
    return open_kinds, _fit(lessons, least)


def _cut_again(
    examples: Examples, rules: Tokenising, folding: Folding
) -> tuple[Atoms, Bools, Bools] | None:
    """The atoms as the rules cut them, where tokens truly end, and `has_spacing` for each atom.

    A sentence is left out if cutting changes its characters, as it does an invisible mark.
    """
    text = examples.text
    spaced = text.forms + pl.Series(["", " "]).gather(text.space_after.view(np.uint8))
    lines = joined_in_runs(spaced, offsets_of(text.lengths)).str.replace_all(_NOT_IN_TEXT, " ")
    # The stop keeps a line of nothing but invisible characters from vanishing.
    data = (lines + " .").str.join("\n").item().encode()
    word_rules = WordRules(folding.language, folding.apostrophes)
    found = short_text.segment(data, replace(word_rules, stops_end_sentences=False))
    by_line = CutText(pl.Series(found.tokens).cast(pl.String), found.lengths, found.space_after)
    sizes = _sizes_of_sentences(text)
    is_same = (sizes + 1 == _sizes_of_sentences(by_line)) & (sizes > 0)
    if not is_same.any():
        return None

    # As in new text, a sentence may be taken to end at `Mr.`.
    edges = offsets_of(found.lengths)
    lengths = sentences.segmented(found.tokens, found.space_after, edges, word_rules).lengths
    kept = np.repeat(is_same, found.lengths) & ~by_line.is_last()
    lengths = sentence_lengths(pl.Series(np.repeat(np.arange(len(lengths)), lengths)[kept]))
    cut = CutText(by_line.forms.filter(kept), lengths, found.space_after[kept])
    atoms = Atoms.of(rules.mend(cut, folding), folding)

    tokens = np.flatnonzero(np.repeat(is_same, text.lengths))
    ends, true_ends = _sizes(atoms.text.forms).cumsum(), _sizes(text.forms)[tokens].cumsum()
    token_of_atom = np.searchsorted(true_ends, ends)
    right = (true_ends[token_of_atom] == ends) | atoms.text.is_last()
    return atoms, right, examples.has_spacing[tokens[token_of_atom]]


def _sizes(forms: pl.Series) -> Int64s:
    """In characters, without spaces."""
    return forms.str.replace_all(r"\s", "").str.len_chars().to_numpy().astype(np.int64)


def _sizes_of_sentences(text: CutText) -> Int64s:
    return np.add.reduceat(_sizes(text.forms), offsets_of(text.lengths)[:-1])


def _spelt_out(examples: Examples, folding: Folding) -> pl.DataFrame:
    """(token, typed, words) for each contraction, as rules spell them."""
    tokens = examples.words.is_not_null().arg_true()
    typed, words = (
        spellings(it.gather(tokens), folding) for it in (examples.text.forms, examples.words)
    )
    return pl.DataFrame({"token": tokens, "typed": typed, "words": words})


def _contractions(sources: list[Examples], folding: Folding) -> Counter[Rule]:
    """How often each contraction occurs, in the source that has most of it."""
    counts: Counter[Rule] = Counter()
    for examples in sources:
        counts |= Counter(Rule(*row) for row in _spelt_out(examples, folding).drop("token").rows())
    return counts


def _with_stem(rule: Rule) -> Rule:
    """The rule for other stems. The stem is the longest stretch that a word shares with the token.

    The rule stays as it is if that is a single letter, as in `do` for `de o`.
    """
    matcher = SequenceMatcher(None, rule.typed, rule.words, autojunk=False)
    start, place, size = matcher.find_longest_match()
    if size < 2 or size == len(rule.typed):
        return rule
    return Rule(
        rule.typed[:start] + STEM + rule.typed[start + size :],
        rule.words[:place] + STEM + rule.words[place + size :],
    )


def _general_rules(counts: Counter[Rule], least_count: int, public: pl.Series) -> list[Rule]:
    """Rules for stems where those are borne out, and a rule of its own for each other token.

    A rule seen less than `least_count` times is kept only if all its words are `public`.
    """
    tokens_of: dict[Rule, list[Rule]] = {}
    for rule in counts:
        tokens_of.setdefault(_with_stem(rule), []).append(rule)
    known, found = set(public), []
    for general, tokens in tokens_of.items():
        n_affixed = sum(map(str.isalpha, general.typed))
        n_stems = sum(sum(map(str.isalpha, it.typed)) - n_affixed > 2 for it in tokens)
        is_general = general.is_likely or n_stems >= _LEAST_STEMS
        if is_general and sum(counts[it] for it in tokens) >= least_count:
            kept = [general]
        else:
            kept = [
                it
                for it in tokens
                if counts[it] >= least_count or known >= {it.typed, *it.words.split(BETWEEN_WORDS)}
            ]
        found += [it for it in kept if not any(map(str.isnumeric, "".join(it)))]
    return sorted(found)


def _learn_contractions(
    sources: list[Examples], rules: list[Rule], known: KnownWords, folding: Folding, least: int
) -> Weights:
    lessons = []
    for examples in sources:
        if not rules or not examples.words.count():
            continue
        found = Candidates.of(examples.text, rules, folding)
        if not len(found.tokens):
            continue
        spelt = spellings(found.forms.gather(found.fits["form"]), folding)
        pairs = zip(found.fits["rule"], spelt, strict=True)
        proposed = [BETWEEN_WORDS.join(rules[rule].words_of(it, folding)) for rule, it in pairs]
        right = spellings(examples.words.gather(found.tokens).fill_null(""), folding)
        is_right = (pl.Series(proposed).gather(found.rows) == right).to_numpy()
        choices = found.choices(rules, known, folding, is_right, (right != "").to_numpy())
        lessons.append((choices, is_right, np.ones(len(is_right), bool)))
    return _fit(lessons, least)


def _fit(lessons: list[tuple[Choices, Bools, Bools]], least_count: int) -> Weights:
    """Logistic regression on (choices, their answers, which of them count), for each source.

    A feature that spells something is used only if one source has it `least_count` times.
    """
    if not lessons:
        return Weights(np.zeros(0, np.uint64), np.zeros(0, np.int16))
    tables = [choices.keys()[:, counts] for choices, _, counts in lessons]
    start = np.concatenate([choices.start[counts] for choices, _, counts in lessons]) / ONE
    signs = np.concatenate([np.where(answers[counts], 1, -1) for _, answers, counts in lessons])
    encoded = pl.Series(np.hstack(tables).T.ravel()).to_arrow().dictionary_encode()
    keys, columns = (
        encoded.dictionary.to_numpy(),
        encoded.indices.to_numpy().reshape(len(signs), -1),
    )

    of_sources = np.split(columns, offsets_of(np.array([it.shape[1] for it in tables]))[1:-1])
    counts = np.max([np.bincount(it.ravel(), minlength=len(keys)) for it in of_sources], axis=0)
    is_used = counts >= least_count
    is_used[columns[:, : len(lessons[0][0].general)]] = True
    edges = np.arange(len(signs) + 1) * columns.shape[1]
    values = np.repeat(signs, columns.shape[1]).astype(np.float32)
    signed = sparse.csr_array((values, columns.ravel(), edges))[:, is_used]
    # Scaled so, common and rare features curve the loss alike, and L-BFGS needs few steps.
    scale = 1 / np.sqrt(_PENALTY + counts[is_used] / 50)

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        weights = scaled * scale
        margins = signed @ weights.astype(np.float32) + signs * start
        gradient = _PENALTY * weights - special.expit(-margins).astype(np.float32) @ signed
        return _PENALTY * weights @ weights / 2 - special.log_expit(margins).sum(), gradient * scale

    options = {"maxiter": _MOST_STEPS, "maxcor": 5, "ftol": 1e-4}
    best = optimize.minimize(
        loss, np.zeros(len(scale)), method="L-BFGS-B", jac=True, options=options
    )
    weights = np.rint(best.x * scale * ONE).astype(np.int16)
    kept = np.flatnonzero(abs(weights) >= _LEAST_WEIGHT)
    kept = kept[np.argsort(keys[is_used][kept])]
    return Weights(keys[is_used][kept], weights[kept])
