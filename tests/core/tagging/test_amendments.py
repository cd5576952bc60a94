"""A person's tags on top of a tagged text, against writing that text afresh."""

import random
import re
import unicodedata
from itertools import count, zip_longest

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from syntope_core.corpus.words import Folding
from syntope_core.limits import LONGEST_PASSAGE
from syntope_core.tagging.amendments.overlay import Amendments
from syntope_core.tagging.writing import conllu

FORMS = ["a", "1", "#", "été", "học sinh", "猫", "."]
TAGS = ["NOUN", "VERB", "PUNCT"]
COLUMNS = dict.fromkeys(["form", "tag", "lemma", "features"], pl.String)
TEXTS = [*COLUMNS, "typed", "contraction"]
NO_TEXT, NO_NUMBER = pl.lit(None, pl.String), pl.lit(None, pl.Int64)


def table(sentences):
    """Each token is (form, tag, lemma, features)."""
    rows = [(n, at, *it) for n, tokens in enumerate(sentences) for at, it in enumerate(tokens, 1)]
    return pl.DataFrame(rows, {"sentence": pl.Int64, "position": pl.Int64} | COLUMNS, orient="row")


def as_tagged(sentences, column):
    tokens = table(sentences).with_columns(
        space_after=True, contraction=NO_TEXT, n_words=NO_NUMBER, start=NO_NUMBER
    )
    return conllu.with_text(tokens, np.array(list(map(len, sentences))), column, [])


def written(amendments, tokens, size=7):
    return pl.concat(amendments.written([tokens.clear(), *tokens.iter_slices(size)]))


@pytest.mark.parametrize(
    ("tags", "new_names"),
    [
        (TAGS, TAGS),
        (TAGS, ["VERB", "NOUN", "NOUN"]),  # swapped, and merged
        (TAGS, ["jina", "VERB", "PUNCT"]),  # from UPOS to XPOS
        (["n", "v", "p"], TAGS),  # and back
    ],
)
def test_the_text_is_as_if_the_tagger_had_given_those_tags(tags, new_names):
    rng, names = random.Random(0), dict(zip(tags, new_names, strict=True))
    texts = [tuple(rng.choices(FORMS, k=rng.randint(1, 4))) for _ in range(80)]
    tagged = [[(form, rng.choice(tags), "l", "A=B") for form in text] for text in texts]
    cells = [[None, *new_names], [None, "own"], [None, "", "C=D"]]
    labels = {text: [(form, *map(rng.choice, cells)) for form in text] for text in texts[::2]}

    def amended(token, label):
        (form, tag, lemma, features), (_, own_tag, own_lemma, own_features) = token, label
        if own_tag is None:
            return form, names[tag], lemma, features
        if own_features is None and own_tag == names[tag]:
            own_features = features
        return form, own_tag, own_lemma or lemma, own_features or "_"

    given = [labels.get(text, [[None] * 4] * len(text)) for text in texts]
    expected = [list(map(amended, *pair)) for pair in zip(tagged, given, strict=True)]
    amendments = Amendments.of(names, table(labels.values()).with_columns(typed=NO_TEXT), Folding())
    found = written(amendments, as_tagged(tagged, conllu.column_of(tags)))
    assert found.drop("is_labelled").equals(as_tagged(expected, conllu.column_of(new_names)))
    assert found["is_labelled"].to_list() == [bool(it[1]) for tokens in given for it in tokens]


def test_a_treebank_keeps_its_comments_ranges_tree_and_xpos():
    rows = [
        "# text = du vin\n1-2\tdu\t_\t_\t_\t_\t_\t_\t_\t_\n1\tde\tde\t{}\tP\t_\t3\tdep\t_\t_\n",
        "2\tle\tle\tDET\tD\t_\t3\tdep\t_\t_\n",
        "3\tvin\tvin\tNOUN\tN\t_\t0\troot\t_\tGloss=wine\n3.1\tx\t_\t_\t_\t_\t_\t_\t3:dep\t_\n\n",
    ]
    tokens = pl.DataFrame(
        {"sentence": 0, "form": ["de", "le", "vin"], "tag": ["DET", "DET", "NOUN"]}
    ).with_columns(conllu=pl.Series([row.format("DET") for row in rows]), start=NO_NUMBER)
    amendments = amendments_of("de/ADP le vin")
    assert written(amendments, tokens, 2)["conllu"].to_list() == [it.format("ADP") for it in rows]


def cut(text):
    """Sentences on lines. | parts tokens with no space, _ is a space within one, and du=de+le."""
    rows, offset = [], 0
    for number, line in enumerate(text.split("\n")):
        position = count(1)
        for token, gap in re.findall(r"([^ |]+)([ |]?)", line):
            typed, _, words = token.partition("/")[0].replace("_", " ").partition("=")
            words, tags = (words or typed).split("+"), token.partition("/")[2].split("+")
            for nth, (form, tag) in enumerate(zip_longest(words, tags)):
                own = None if len(words) == 1 else "" if nth else typed
                rows.append(
                    {"sentence": number, "position": next(position), "form": form}
                    | {"tag": tag or None, "lemma": None, "features": None}
                    | {"start": offset, "end": offset + len(typed), "space_after": gap != "|"}
                    | {"typed": own, "contraction": own or None, "n_words": len(words)}
                )
            offset += len(typed) + (gap != "|")
    tokens = pl.DataFrame(rows, schema_overrides=dict.fromkeys(TEXTS, pl.String))
    return tokens.with_columns(word=Folding().words(tokens["form"]))


def tagged(text):
    tokens = cut(text).with_columns(pl.col("tag").fill_null("X")).drop("typed", "lemma", "features")
    lengths = tokens["sentence"].rle().struct["len"].to_numpy().astype(np.int64)
    tokens = conllu.with_text(tokens, lengths, "upos", [])
    comment = (
        pl.when(position=1).then(pl.format("# sent_id = {}\n", "sentence")).otherwise(pl.lit(""))
    )
    tokens = tokens.with_columns(conllu=comment + pl.col("conllu"))
    return tokens.drop("space_after", "contraction", "n_words")


def amendments_of(labels):
    tokens = cut(labels).select("sentence", "form", "typed", "tag", "lemma", "features")
    return Amendments.of({"X": "X"}, tokens, Folding())


ETE = unicodedata.normalize("NFD", "été")
LONG = " ".join(f"w{n}" for n in range(LONGEST_PASSAGE - 3))


@pytest.mark.parametrize(
    ("text", "labels", "expected"),
    [
        ("Peut-être|.\nPeut-être|!", "Peut/VERB - être .", "Peut/VERB|-être|.\nPeut-être|!"),
        ("il Peut|-|être|.", "il Peut-être/ADV .", "il Peut-être/ADV|."),
        ("a New_York b", "a New/ADJ York b/NOUN", "a New/ADJ York b/NOUN"),
        ("a New York|!", "a New_York/PROPN !", "a New_York/PROPN|!"),
        ("研究生|命", "研究 生命/NOUN", "研究|生命/NOUN"),
        (f"{ETE}-là", "été/NOUN - là/ADV", f"{ETE}/NOUN|-|là/ADV"),
        ("a part", "apart/ADV", "a part"),  # another sentence, with the same letters
        # A contraction as a person saw it, whichever way the tagger has it.
        ("du=de+le vin du=de+le|!", "du/DET vin du !", "du/DET vin du=de+le|!"),
        ("du vin du", "du=de+le/ADP+ vin/NOUN du=de+le", "du=de+le/ADP+ vin/NOUN du"),
        ("du=de+le vin", "de/ADP le vin/NOUN", "du=de+le/ADP+ vin/NOUN"),  # from a treebank
        ("don't=do+n't", "do/AUX n't", "don't=do+n't/AUX+"),
        # The later label counts.
        ("du=de+le vin", "du/DET vin/ADJ\ndu=de+le/ADP+ vin", "du=de+le/ADP+ vin/ADJ"),
        ("du=de+le vin", "du=de+le/ADP+ vin\ndu/DET vin", "du/DET vin"),
        # A long sentence is labelled in parts, whose edges move with every other cut.
        (f"a-b {LONG} c-d e", f"a/DET - b {LONG}\nc - d/ADJ e", f"a/DET|-b {LONG} c-|d/ADJ e"),
        (f"x-y {LONG} a-b {LONG} z", f"a - b/ADJ {LONG}", f"x-y {LONG} a-|b/ADJ {LONG} z"),
        (f"a-b {LONG} c d e f", "d/ADJ e f", f"a-b {LONG} c d/ADJ e f"),
        # But a short sentence is no part of every long one that ends like it.
        (f"{LONG} {'the ' * 60}well .", "well/INTJ .", f"{LONG} {'the ' * 60}well ."),
    ],
)
def test_a_labelled_token_stays_as_the_person_saw_it(text, labels, expected):
    found = written(amendments_of(labels), tagged(text), 100)
    assert_frame_equal(found.drop("is_labelled"), tagged(expected))
    assert found["is_labelled"].equals(found["tag"] != "X")


def test_a_text_that_came_in_tokens_is_not_cut_anew():
    tokens = tagged("New_York été").with_columns(start=NO_NUMBER)
    found = amendments_of("New/ADJ York été/NOUN").applied(tokens)
    assert found.select("form", "tag").rows() == [("New York", "X"), ("été", "NOUN")]
