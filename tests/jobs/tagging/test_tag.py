import pytest

import syntope
from syntope_core.corpus import shards
from tests import languages
from tests.languages import LEXICON, TAGS, row


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("classes")


@pytest.fixture(scope="module")
def classes(toy, store):
    run = syntope.induce(toy, classes=6, name="classes", store=store)
    of_word = dict(run.table("classes").select("word", "class").rows())
    return {tag: str(of_word[words[0]]) for tag, words in LEXICON.items()}


def test_every_token_gets_its_class_in_order(monkeypatch, classes, store, write):
    monkeypatch.setattr(shards, "shard_size", lambda total: 500)
    sentences = languages.sentences(100, seed=5)
    tokens = syntope.tag(
        write("a.txt", languages.text(sentences).upper()), partition="classes", store=store
    ).table("tokens")
    assert tokens.select("sentence", "position", "form", "class").rows() == [
        (n, i, word.upper(), classes[TAGS[word]])
        for n, s in enumerate(sentences)
        for i, word in enumerate(s, 1)
    ]


@pytest.mark.parametrize("slot", range(5))
def test_an_unseen_word_is_placed_by_its_neighbours(classes, store, write, slot):
    tags = ["PRON", "VERB", "DET", "ADJ", "NOUN"]
    sentence = ["zzzzzz" if n == slot else LEXICON[tag][0] for n, tag in enumerate(tags)]
    run = syntope.tag(
        write("a.txt", languages.text([sentence] * 3)), partition="classes", store=store
    )
    assert run.table("tokens")["class"][:5].to_list() == [classes[tag] for tag in tags]
    assert run.table("tokens")["known"][:5].to_list() == [n != slot for n in range(5)]


def test_an_unseen_word_is_placed_by_its_spelling(write):
    lexicon = {"V": "walking talking singing going", "N": "12 345 67 8900"}
    write("p.tsv", "".join(f"{w}\t{k}\n" for k, words in lexicon.items() for w in words.split()))
    run = syntope.tag(write("a.txt", "jumping\n2026\n"), partition="p.tsv")
    assert run.table("tokens")["class"].to_list() == ["V", "N"]


def test_conllu_gets_the_class_in_misc_and_keeps_all_else(command, write):
    def treebank(first, second, third):
        rows = [row(1, "De")[:-2] + first, row(2, "el")[:-2] + second, row(1, "a b")[:-2] + third]
        rest = f"{row('2.1', 'x')}\n# next\n{rows[2]}\n"
        return f"# text = Del\n{row('1-2', 'Del')}{rows[0]}\n{rows[1]}\n{rest}"

    write("a.conllu", treebank("_", "SpaceAfter=No|Class=old", "_"))
    write("b.txt", "el de\n")
    partition = write("p.tsv", "de\tP\nel\tD $1\na b\tX\n")
    made_id = syntope.tag(["a.conllu", "b.txt"], partition=partition).table("documents")[1, 0]
    assert command("export", "last", "--format", "conllu").out == (
        treebank("Class=P", "SpaceAfter=No|Class=D_$1", "Class=X")
        + f"\n# newdoc id = {made_id}\n# sent_id = 3\n# text = el de\n"
        + "1\tel\t_\t_\t_\t_\t_\t_\t_\tClass=D_$1\n2\tde\t_\t_\t_\t_\t_\t_\t_\tClass=P\n\n"
    )
