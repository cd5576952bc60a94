import pytest

from syntope_core.corpus.options import ReadingOptions
from syntope_core.corpus.words import Folding
from syntope_core.io import sources
from syntope_core.tagging.label_checks import join_label_files
from syntope_core.tagging.label_files import read_label_file
from tests.languages import row


@pytest.fixture
def read(write):
    def checked(content, name="labels.txt"):
        source = sources.describe(str(write(name, content)))
        return join_label_files([read_label_file(source, ReadingOptions())], "auto", Folding())

    return checked


WORD_LISTS = {
    "tabs": "'yan\tNOUN\n=\tSYM\nbook\tNOUN VERB\nhm\t\n",
    "spaces": "'yan NOUN\n= SYM\nbook NOUN VERB\nhm\n",
    "a row for each tag": "'yan\tNOUN\n=\tSYM\nbook\tNOUN\nbook\tVERB\nhm\t_\n",
    "a comment and a typed space": "# my first words\n'yan\tNOUN\n= SYM\nbook\tNOUN|VERB\nhm\n",
    "grouped by tag": "'yan\tNOUN\nbook\tNOUN\n\n=\tSYM\n\nbook\tVERB\n\nhm\n",
    "commas": '\'yan,NOUN\r\n=,SYM\r\nbook,"NOUN, VERB"\r\nhm,\r\n',
    "a table": "Tag;Word;note\nNOUN;'yan;\nSYM;'=;\nNOUN/VERB;book;ask\n;hm;\n;;\n",
    "UTF-16": "word\ttag\n'yan\tNOUN\n=\tSYM\nbook\tNOUN;VERB\nhm\t\n".encode("utf-16"),
}


@pytest.mark.parametrize("content", WORD_LISTS.values(), ids=WORD_LISTS)
def test_a_word_list_in_any_form_says_the_same(read, content):
    labels = read(content).labels
    wanted = [("'yan", "NOUN"), ("=", "SYM"), ("book", "NOUN"), ("book", "VERB")]
    assert sorted(labels.words.select("word", "tag").rows()) == wanted
    assert labels.unanswered.to_list() == ["hm"]
    assert labels.forms.is_empty()


SENTENCES = {
    "a.txt": "We/PRON book it/PRON\nGo/VERB and/or\n",
    "a.tsv": "We\tPRON\nbook\t\nit\tPRON\n\nGo\tVERB\nand/or\t_\n",
    "a.csv": "sentence,form,tag\n1,We,PRON\n1,book,\n1,it,PRON\n2,Go,VERB\n2,and/or,\n",
    "header.tsv": "word\ttag\nWe\tPRON\nbook\t\nit\tPRON\n\nGo\tVERB\nand/or\t_\n",
    "a.jsonl": '{"tokens": ["We", "book", "it"], "tags": ["PRON", null, "PRON"]}\n'
    '{"tokens": ["Go", "and/or"], "tags": ["VERB", "_"]}\n',
    "a.conllu": row(1, "We", "PRON")
    + row(2, "book", "_")
    + row(3, "it", "PRON")
    + "\n"
    + row(1, "Go", "VERB")
    + row(2, "and/or", "_"),
}


@pytest.mark.parametrize("name", SENTENCES)
def test_partly_tagged_sentences_in_any_form_say_the_same(read, name):
    labels = read(SENTENCES[name], name).labels
    assert labels.forms.to_list() == ["We", "book", "it", "Go", "and/or"]
    assert labels.tags.to_list() == ["PRON", None, "PRON", "VERB", None]
    assert labels.lengths.tolist() == [3, 2]
    assert labels.words.is_empty()


def test_a_list_stays_a_list_with_blank_lines_between_rounds_or_a_column_of_examples(read):
    rows = [f"{chr(97 + n % 26)}{n}\t{['NOUN', 'VERB'][n % 2]}" for n in range(60)]
    in_rounds = "\n".join([*rows[:30], "", *rows[30:]])
    with_examples = "word\ttag\tsentence\n" + "".join(
        f"{row}\t我们{row[:3]}\n".replace("\t\n", "\n") for row in rows[10:]
    )
    assert len(read(in_rounds).labels.words) == 60
    assert len(read(with_examples).labels.words) == 50


def test_a_tag_of_one_s_own_is_never_split(read):
    labels = read("a\tproper noun\nb\tnoun\nc\tN|Sg\nd\tverb\ne\tnoun, verb\nf\t,\n").labels
    assert labels.tag_names().to_list() == [",", "N|Sg", "noun", "proper noun", "verb"]


def test_a_table_can_fix_some_of_its_words(read):
    labels = read("word,tag,fixed\na,X,yes\nb,X,\nc,X,FALSE\n").labels
    assert labels.words["fixed"].to_list() == [True, False, False]


def listing(*tags):
    return "".join(f"w{n}\t{tag}\n" for n, tag in enumerate(tags))


@pytest.mark.parametrize("slip", ["NUON", "noun", "NOUNS", "NON", "MOUN"])
def test_a_slip_among_universal_tags_is_left_out(read, slip):
    checked = read(listing("NOUN", "NOUN", "VERB", slip))
    assert checked.labels.tag_names().to_list() == ["NOUN", "VERB"]
    assert "misspelling of NOUN" in checked.warnings[0]


def test_one_s_own_tags_are_doubted_but_kept(read):
    assert (
        read(listing("NN", "NN", "NNS", "NNP", "NNP", "NNPS", "VBD", "VBD", "VBG")).warnings == []
    )
    checked = read(listing("nomino", "nomino", "nomnio", "kitenzi"))
    assert len(checked.labels.tag_names()) == 3
    assert "misspelling of nomino" in checked.warnings[0]
    assert "DEM" in read(listing("DET", "DET", "NOUN", "DEM")).labels.tag_names()
