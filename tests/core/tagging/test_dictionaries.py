"""Dictionaries: their formats, their tags, and which of their words match a corpus's."""

import unicodedata

import polars as pl
import pytest

from syntope_core.corpus.words import Folding
from syntope_core.errors import InputError
from syntope_core.io import sources
from syntope_core.reading import labels
from syntope_core.reading.options import ReadingOptions
from syntope_core.reading.tag_map import TagMap, read_tag_map
from syntope_core.reading.unimorph_schema import universal_features
from syntope_core.tagging import dictionary_words
from syntope_core.tagging.dictionary_tags import DictionaryTags
from syntope_core.tagging.dictionary_words import MatchedDictionary, without_tone_marks
from syntope_core.tagging.joined_labels import join_label_files
from syntope_core.tagging.labels import ANALYSES, WORD_LABELS, Labels

TOOLBOX = r"""\_sh v3.0  400  MDF 4.0

\lx ba1
\ps n
\de a word whose definition
goes on
\pl baw
\va baa, bah (north)
\se ba
  kun
\ps adj
\se baya
\ge no part of speech

\lx ba
\hm 2
\ps v
\sn 2
\ps n/adj

\lx -ka
\ps sfx

\lx tun-
\lc matun
\ps_en v

\lx bo
\mn ba 1
"""
VERBS = (
    "cantar\tcantaba\tV;IND;PST;1;SG;IPFV\ncantar\tcantando\tV.CVB;PRS\n\n"
    "cantar\t--\tV;IMP;1;SG\nsol\tsoles\tN;PL\n"
)


@pytest.fixture
def source(write):
    return lambda content, name="file": sources.find([str(write(name, content))])[0][0]


@pytest.fixture
def entries(source):
    def read(content, answers="", tag_map="", language=None):
        rows = [(*pair.split("/"), False) for pair in answers.split()]
        given = Labels(pl.DataFrame(rows, WORD_LABELS, orient="row"))
        renames = read_tag_map(source(tag_map, "map"), "utf-8") if tag_map else TagMap()
        tags = DictionaryTags(given, renames, "auto", Folding(language=language))
        options = ReadingOptions(expects="dictionary", analyses=("lemma", "features"))
        parts = [tags.entries(part) for part in labels.read_dictionary(source(content), options)]
        tags.check()
        return pl.concat(parts)

    return read


def test_toolbox_gives_variants_subentries_and_homonyms_their_own_tags(entries):
    assert set(entries(TOOLBOX).drop("features").rows()) == {
        ("ba", "n", "ba"),
        ("baw", "n", "ba"),
        ("baa", "n", "baa"),
        ("bah", "n", "bah"),
        ("ba kun", "adj", "ba kun"),
        ("ba", "v", "ba"),
        ("ba", "adj", "ba"),
        ("matun", "v", "matun"),
        ("bo", "n", "bo"),
    }
    assert entries("\\lx ma1\n\\ps n\n\\lx ma3\n\\ps v\n")["word"].to_list() == ["ma1", "ma3"]


@pytest.mark.parametrize(
    "content",
    [
        VERBS,
        "lemma,form,features\r\n" + VERBS.replace("\t", ",").replace("\n", "\r\n"),
        "".join('"{1}";"{0}";"{2}"\n'.format(*r.split("\t")) for r in VERBS.split("\n") if r),
    ],
)
def test_unimorphs_forms_get_universal_tags_and_features(entries, content):
    past = "Aspect=Imp|Mood=Ind|Number=Sing|Person=1|Tense=Past|VerbForm=Fin"
    assert entries(content).rows() == [
        ("cantaba", "VERB", "cantar", past),
        ("cantando", "VERB", "cantar", "Tense=Pres|VerbForm=Conv"),
        ("soles", "NOUN", "sol", "Number=Plur"),
    ]


def test_unimorph_follows_the_labels_and_the_language(entries):
    assert entries(VERBS, "es/V el/D")["tag"].to_list() == ["V", "V", "N"]
    assert entries(VERBS, "es/v sol/n", "V v\nNOUN n")["tag"].to_list() == ["v", "v", "n"]
    assert entries(VERBS, language="es")["features"].to_list()[:2] == [
        "Mood=Ind|Number=Sing|Person=1|Tense=Imp|VerbForm=Fin",
        "VerbForm=Ger",
    ]
    assert universal_features("N;IN+ALL;PL;PSS3S;LGSPEC1") == (
        "Case=Ill|Number=Plur|Number[psor]=Sing|Person[psor]=3"
    )
    assert universal_features("ADJ;NOM/ACC;SG") == "Case=Acc,Nom|Number=Sing"


@pytest.mark.parametrize(
    "content",
    [
        "cats\tcat\tN\nran\trun\tV\n\x92\t\x92\tV\n",
        "Headword,Part of speech,lemma,gloss\ncats,N,cat,felines\nran,V,run,sped\n,V,,\n",
    ],
)
def test_a_list_keeps_its_first_column_and_loses_entries_with_no_word(entries, content):
    assert entries(content).rows() == [("cats", "N", "cat", None), ("ran", "V", "run", None)]


def test_a_dictionary_is_the_same_in_parts(entries, monkeypatch):
    listed = "".join(f"word{n}\t{'nv'[n % 2]}\tgloss of {n}\n" for n in range(60))
    wholes = [entries(listed), entries(VERBS * 9)]
    monkeypatch.setattr(labels, "_PART_OF_A_DICTIONARY", 400)
    assert [entries(listed).rows(), entries(VERBS * 9).rows()] == [it.rows() for it in wholes]
    assert wholes[0]["tag"].to_list() == ["n", "v"] * 30


@pytest.mark.parametrize(
    ("answers", "strangers"),
    [
        ("the/DET cat/NOUN", r"n \(as for 'cat'\), a \(as for 'big'\), v "),
        ("the/DT cat/NN", r"n \(as"),
        ("cat/n ran/v big/adj red/adj old/adj", r"\): a \(as for 'big'\)\. "),
    ],
)
def test_a_second_set_of_tags_is_refused_by_name(entries, answers, strangers):
    listed = "cat n\ndog n\nrat n\nowl n\nran v\nbig a\nred a\nold a\n"
    with pytest.raises(InputError, match=f"{strangers}.*--tag-map"):
        entries(listed, answers)
    assert set(entries(listed, "cat/n ran/v the/d")["tag"]) == {"n", "v", "a"}


def test_a_map_renames_in_one_step_widens_drops_and_keeps(entries):
    listed = "cat n\nand conj\nis VERB\nboom ideo\nka sfx\nbig adj\nx ADP\ny PART\n"
    tag_map = "n NOUN\nconj CCONJ SCONJ\nVERB VERB AUX\nideo ideo\nsfx _\nADP PART\nPART ADP\n"
    renamed = entries(listed, "the/DET", tag_map).select("word", "tag").rows()
    assert " ".join(map("/".join, sorted(renamed))) == (
        "and/CCONJ and/SCONJ big/ADJ boom/ideo cat/NOUN is/AUX is/VERB x/PART y/ADP"
    )


@pytest.mark.parametrize(
    "content",
    [
        "n\tNOUN\nconj\tCCONJ\nconj\tSCONJ\n,\t.\n",
        '\ufefffrom,to\r\nn,NOUN\r\nconj,"CCONJ, SCONJ"\r\n",",.\r\n,\r\n',
        "# for my dictionary\nn -> NOUN\nconj: CCONJ SCONJ\n, → .\n",
        "My tags\nTO\tNOTE\tFROM\nNOUN\tnouns\tn\nCCONJ SCONJ\t\tconj\n.\tcomma\t,\n",
        "n;NOUN;\nconj;CCONJ;SCONJ\n,;.;\n",
    ],
)
def test_a_map_is_read_as_people_write_it(source, content):
    names = read_tag_map(source(content), "utf-8").names
    assert names == {"n": ("NOUN",), "conj": ("CCONJ", "SCONJ"), ",": (".",)}


def test_a_line_with_no_new_name_or_with_a_note_is_named(source):
    with pytest.raises(InputError, match="line 2: expected a tag and its new name"):
        read_tag_map(source("n\tNOUN\nv\t\n"), "utf-8")
    with pytest.raises(InputError, match=r"line 1: .* seems to have a note"):
        read_tag_map(source("n\tNOUN\tnouns\n"), "utf-8")


def test_a_map_leaves_sentences_whole_and_a_persons_tag_exact(source):
    files = [
        source("We/PRON ran/VERB and/conj cats/n slept/VERB too/ADV ./PUNCT\n", "a"),
        source("or\tconj\nis\tVERB\n", "b"),
    ]
    read = [file for it in files for file in labels.read(it, ReadingOptions(expects="labels"))]
    tag_map = read_tag_map(source("n NOUN\nconj CCONJ SCONJ\nVERB VERB AUX\nPUNCT _"), "utf-8")
    checked = join_label_files(read, "auto", Folding(), tag_map)
    assert checked.labels.tags.to_list() == ["PRON", "VERB", None, "NOUN", "VERB", "ADV", None]
    assert checked.labels.words["tag"].to_list() == ["CCONJ", "SCONJ", "VERB"]
    assert checked.are_whole.all()


def test_a_listed_word_gets_the_names_of_its_tag_in_the_order_of_the_map(source):
    read = labels.read(source("is\tv\ncat\tNOUN\n"), ReadingOptions(expects="words"))
    tag_map = read_tag_map(source("v VERB AUX\n", "map"), "utf-8")
    checked = join_label_files(list(read), "auto", Folding(), tag_map)
    assert checked.labels.words["tag"].to_list() == ["VERB", "AUX", "NOUN"]


def matched(listed, corpus):
    rows = [(word, f"T{n}", word, None) for n, word in enumerate(listed.split())]
    words = pl.Series("word", corpus.split()).value_counts()
    return MatchedDictionary.of([pl.DataFrame(rows, ANALYSES, orient="row")], words)


def test_tone_marks_are_not_the_marks_that_make_letters():
    words = unicodedata.normalize("NFC", "ọ̀rọ̀ ṣé ńlá dɔ́gɔ̌ šǎ pã́ ü й руки́ ѓ")
    assert (
        " ".join(without_tone_marks(pl.Series(words.split()))) == "ọrọ ṣe nla dɔgɔ ša pã ü й руки ѓ"
    )


def test_tones_are_ignored_where_only_one_side_writes_them():
    toned = matched("bá bà mùso dɔ́gɔ ka sǒ", "ba ba muso dɔgɔ ka tɛ tɛ tɛ")
    assert toned.differs_in_tone_marks()
    assert (toned.coverage(False), toned.coverage(True)) == (1 / 8, 5 / 8)
    spelt = toned.spelt_as_the_corpus(True)
    assert spelt["word"].to_list() == ["ba", "ba", "dɔgɔ", "ka", "muso", "so"]
    assert spelt["lemma"].equals(spelt["word"])
    assert matched("ba muso ka", "bá bà mùso ka").differs_in_tone_marks()
    verbs = "dé doy das da está estoy habló hablo habla"
    assert not matched(verbs, f"{verbs} {'de ' * 99}").differs_in_tone_marks()


def test_a_corpus_that_often_leaves_its_tones_out_needs_the_option():
    mixed = matched("bá bà mùso", "bá mùso ba muso bǎ")
    with pytest.raises(InputError, match=r"covers 40% .* and 80% .* --tone-marks ignore"):
        mixed.differs_in_tone_marks()
    tags = mixed.spelt_as_the_corpus(True).group_by("word").agg(pl.col("tag").str.join(" "))
    assert dict(tags.rows()) == {"bá": "T0", "ba": "T0 T1", "mùso": "T2", "muso": "T2"}


def test_few_entries_are_kept_of_words_that_the_corpus_lacks(monkeypatch):
    monkeypatch.setattr(dictionary_words, "MOST_OTHER_ENTRIES", 2)
    forms = {"walk": ["walked", "walking", "is walking"], "go": ["go", "goes"], "run": ["runs"]}
    parts = [
        pl.DataFrame([(form, "V", lemma, None) for form in its], ANALYSES, orient="row")
        for lemma, its in forms.items()
    ]
    found = MatchedDictionary.of(parts, pl.DataFrame({"word": ["walked"], "count": [1]}))
    assert found.spelt_as_the_corpus(False)["word"].to_list() == ["go", "walked", "walking"]
    assert found.n_left_out == 2
