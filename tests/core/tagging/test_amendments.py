"""A person's tags on top of a tagged text, against writing that text afresh."""

import random
import unicodedata

import numpy as np
import polars as pl
import pytest

from syntope_core.limits import LONGEST_PASSAGE
from syntope_core.tagging.amendments import Amendments
from syntope_core.tagging.writing import conllu

FORMS = ["a", "1", "#", "été", "học sinh", "猫", "."]
TAGS = ["NOUN", "VERB", "PUNCT"]
COLUMNS = dict.fromkeys(["form", "tag", "lemma", "features"], pl.String)


def table(sentences):
    """Each token is (form, tag, lemma, features)."""
    rows = [(n, at, *it) for n, tokens in enumerate(sentences) for at, it in enumerate(tokens, 1)]
    return pl.DataFrame(rows, {"sentence": pl.Int64, "position": pl.Int64} | COLUMNS, orient="row")


def as_tagged(sentences, column):
    tokens = table(sentences).with_columns(
        space_after=True, contraction=pl.lit(None, pl.String), n_words=pl.lit(None, pl.Int64)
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
    amendments = Amendments.of(names, table(labels.values()))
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
    ).with_columns(conllu=pl.Series([row.format("DET") for row in rows]))
    label = [("de", "ADP", None, None), ("le", None, None, None), ("vin", None, None, None)]
    amendments = Amendments.of({"DET": "DET", "NOUN": "NOUN"}, table([label]))
    assert written(amendments, tokens, 2)["conllu"].to_list() == [it.format("ADP") for it in rows]


def test_a_label_reaches_its_token_in_another_cut_spelling_or_part_of_a_sentence():
    def sentence(forms, tag):
        return [(form, tag, None, None) for form in forms]

    long = [f"w{n}" for n in range(LONGEST_PASSAGE + 2)]
    text = [["New York", "été", "!"], long, ["été", "!"]]
    labels = [["New", "York", unicodedata.normalize("NFD", "été"), "!"], long[-2:]]
    amendments = Amendments.of({"X": "X"}, table([sentence(it, "NOUN") for it in labels]))
    found = amendments.applied(table([sentence(it, "X") for it in text]))
    assert found.filter(tag="NOUN")["form"].to_list() == ["été", "!", *long[-2:]]


def test_a_sentence_keeps_its_labels_though_the_tagger_splits_a_contraction():
    def sentence(text, *tags):
        return [(form, tag, "_", "_") for form, tag in zip(text.split(), tags, strict=True)]

    tokens = table([sentence("bois de le vin", *"XXXX"), sentence("de le vin", *"XXX")])
    is_first = pl.col("form") == "de"
    tokens = tokens.with_columns(
        space_after=True,
        contraction=pl.when(is_first).then(pl.lit("du")),
        n_words=pl.when(is_first).then(pl.lit(2, pl.Int64)),
    )
    tokens = conllu.with_text(tokens, np.array([4, 3]), "upos", [])
    confirmed = sentence("bois du vin", "VERB", "DET", "ADJ")
    from_a_match = sentence("bois de le vin", None, "ADP", None, "NOUN")
    amendments = Amendments.of({"X": "X"}, table([confirmed, from_a_match]))
    assert written(amendments, tokens, 3)["tag"].to_list() == ["VERB", "ADP", "X", "NOUN", *"XXX"]
