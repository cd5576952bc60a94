"""The small files of `tests/inputs`, each of a kind that is easy to misread."""

import re
import shutil
from collections import Counter

import pytest

import syntope
from tests import models
from tests.conftest import ROOT

HINDI = ["लड़का घर जाता है ।", "लड़की किताब पढ़ती है ।", "वे खाना खाते हैं ।"]
AMHARIC = ["ልጁ ወደ ቤት ሄደ ።", "እናቱ ቡና አፈላች ።"]
TIBETAN = ["ང སློབ གྲྭར འགྲོ གི ཡིན །", "ཁོང ནང ལ བསྡད ཀྱི རེད །"]
KHMER = ["ខ្ញុំ ទៅ សាលា ។", "គាត់ ញ៉ាំ បាយ ។"]
PETS = ["cats sleep .", "dogs bark ."]
LATE_QUOTES = [
    *["they came , and we went home at last ."] * 1500,
    '" we left early , he said .',
    *["they stayed , of course ."] * 20,
    "it rained , and we stayed in .",
]

# A file, its options, and its sentences. None of these raises a doubt.
READ_RIGHTLY = [
    ("hindi-danda-after-vowel-sign.txt", {}, HINDI),
    ("amharic-full-stop.txt", {}, [AMHARIC[0], "እናቱ ቡና አፈላች ፣ አባቱ መጣ ።"]),
    ("amharic-wordspace.txt", {}, AMHARIC),
    ("amharic-wordspace.txt", {"tokenize": "unicode"}, AMHARIC),
    ("tibetan-tsheg.txt", {}, TIBETAN),
    ("tibetan-tsheg.txt", {"tokenize": "unicode", "language": "bo"}, TIBETAN),
    ("khmer-zwsp.txt", {}, KHMER),
    ("khmer-zwsp.txt", {"tokenize": "unicode"}, KHMER),
    ("direction-marks.txt", {}, ["او کتاب را خواند ، و من کتاب را دیدم ."]),
    ("url-hashtag-mention.txt", {},
     ["look , see https://example.org/a?x=1 with @pat #goodday :-) please ."]),
    ("hyphen-at-line-end.txt", {},
     ["we met the people , and then the representatives of the town came to see us at the house "
      "by the river , where they all stayed ."]),
    ("turkish-three-letter-code.txt", {"language": "tur"}, ["ışık geldi , istanbul güzel ."]),
    ("spanish-with-one-turkish-name.conllu", {}, ["llegó yıldız a la isla con isabel ."]),
    ("two-apostrophes.txt", {"language": "sw", "apostrophes": "letters"},
     ["ng'ombe wanakula , na ng'ombe wanalala ."]),
    ("headlines-joined.txt", {"sentence_ends": "lines"},
     ["council votes to close the old bridge", "farmers warn of a poor harvest , again",
      "will the new school open in spring ?", "local team wins the cup , at long last",
      "rain expected over the whole weekend"]),
    ("tagged-with-sentence-markup.pos", {}, PETS),
    ("tagged-with-sentence-markup.pos", {"input_format": "tagged", "skip_errors": True}, PETS),
    ("vertical-glue-tag.vrt", {}, ["dogs bark , often ."]),
    ("vertical-one-column.vrt", {}, PETS),
    ("word-in-fourth-column.conll", {}, PETS),
    ("treebank-with-twin.tgz", {}, PETS[:1]),
    ("wikiextractor-doc-lines.txt", {},
     ["river", *["the river rises in the hills , and it flows to the sea ."] * 6]),
    ("subtitles.srt", {}, ["we left early , he said .", "they stayed , of course ."]),
    ("novel-tei.xml", {}, ["he came , and she left ."]),
    ("tokens-printed-by-numpy.csv", {}, ["the cat sat", "a dog ran"]),
    ("token-rows.parquet", {}, ["cats sleep", "dogs bark"]),
    ("tsv-late-quotes-swallow-rows.tsv.gz", {}, [*LATE_QUOTES, 'it was late , she said . "']),
    ("tsv-late-quotes-skipped.tsv.gz", {"skip_errors": True},
     [*LATE_QUOTES, '" it was late , she said .']),
    ("id-sentence-quotes-swallow-rows.txt", {"text_column": "2"},
     ["it rained today .", '" we left early .', "they stayed there .", 'it was late . "',
      "nobody came .", "we slept well ."]),
    ("leipzig-id-sentence.txt", {},
     ["the river rises , and flows north .", "it reaches the sea .", "farmers live there , too ."]),
    ("two-short-files", {},
     ["the farmer bought a horse .", "then , he sold the cat .", "i saw the cat .", "it saw me ."]),
    ("ids-after-comment.txt", {},
     ["der bach wird breiter , und fließt nach süden .", "er mündet bald , ganz leise .",
      "fischer wohnen dort , seit langem ."]),
    ("underline.html", {}, ["this is very good and not cheap .", "this is very good ."]),
    ("ja-opening-bracket.txt", {}, ["雨 が 降 っ た 。", "「 傘 は どこ 」 と 母 が 言 っ た 。"]),
    ("thai-abbreviations.txt", {}, ["เขา เกิด เมื่อ พ . ศ . 2540 ที่ เชียงใหม่"]),
    ("thai-sara-am.txt", {}, ["เขา ใส่ เสื้อ สี ดำ และ ดื่ม น้ำ"]),
    ("hausa-left-quote.txt", {"apostrophes": "letters"},
     ["su 'yan gari ne , ba 'yan kasuwa ba .", "ni da 'yan gida ."]),
    ("pairs-one-a-line.txt", {"sentence_ends": "lines-only"},
     ["the class has a name . it is new .", "is it used ? yes , it is .", "the value is empty ."]),
    ("tsv-quotes-lose-header.tsv", {},
     ['" we left early , he said .', "they stayed , of course .", 'it was late , she said . "',
      "no , he said ."]),
]  # fmt: skip

# A file that does not declare its form, its options, the option that its doubt names, and its
# sentences once that is added.
DOUBTED = [
    ("columns-titlecase-tags.txt", {}, ("input_format", "columns"),
     ["de kat slaapt hier .", "een hond blaft daar .", "het kind speelt buiten ."]),
    ("columns-word-and-ner-tag.txt", {}, ("input_format", "columns"),
     ["ade lọ sí èkó .", "bọ́lá wà ní ilé .", "wọ́n ti dé ọ̀yọ́ ."]),
    ("treetagger-no-blank-lines.txt", {}, ("sentence_ends", "stops"), PETS),
    ("word-tag-one-a-line.txt", {}, ("sentence_ends", "stops"),
     ["gatos dormem aqui hoje bem .", "cães ladram ali hoje muito ."]),
    ("word-tag-one-a-line.txt", {"input_format": "columns"}, ("sentence_ends", "stops"),
     ["gatos dormem aqui hoje bem .", "cães ladram ali hoje muito ."]),
    ("hausa-initial-apostrophe.txt", {"language": "ha"}, ("apostrophes", "letters"),
     ["'yan sanda sun zo , amma 'ya'yansa suna gida ."]),
    ("uzbek-final-apostrophe.txt", {"language": "uz"}, ("apostrophes", "letters"),
     ["bu yerda baland tog' bor , katta bog‘ ham bor ."]),
]  # fmt: skip


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    shutil.copytree(ROOT / "tests/inputs", tmp_path, dirs_exist_ok=True)


def counted(sentences):
    return Counter(sentence.replace(" ", "|") for sentence in sentences)


def names(cases):
    return [" ".join([name, *options]) for name, options, *_ in cases]


@pytest.mark.parametrize(("name", "options", "sentences"), READ_RIGHTLY, ids=names(READ_RIGHTLY))
def test_a_file_gives_its_sentences(read, name, options, sentences):
    assert read(name, **options) == counted(sentences)
    assert "may be misread" not in read.warnings


@pytest.mark.parametrize(("name", "options", "remedy", "sentences"), DOUBTED, ids=names(DOUBTED))
def test_a_doubt_names_the_option_that_settles_it(read, name, options, remedy, sentences):
    option, value = remedy
    read(name, **options)
    [doubt] = [warning for warning in read.run.warnings if f"{name} may be misread" in warning]
    assert f"--{option.replace('_', '-')} {value}" in doubt
    assert read(name, **options, **{option: value}) == counted(sentences)
    assert "may be misread" not in read.warnings


@pytest.mark.parametrize(
    ("name", "options", "warning"),
    [
        ("bracketed-trees.mrg", {}, "it looks like bracketed trees"),
        ("folder-with-contents", {}, "different formats.* text: .*CONTENTS"),
        ("tagged-with-sentence-markup.pos", {}, r"4 line\(s\) of markup were left out"),
        ("wikiextractor-doc-lines.txt", {}, r"2 line\(s\) of markup were left out"),
        ("headlines-joined.txt", {}, "add --sentence-ends lines"),
        ("c1-controls.txt", {"encoding": "latin-1"}, "windows-1252"),
    ],
)
def test_the_log_tells_what_was_done(read, name, options, warning):
    read(name, **options)
    assert re.search(warning, read.log), read.log


def test_no_dot_of_a_thai_abbreviation_ends_a_sentence(read):
    assert read("thai-news.txt", language="th").total() == 5


def test_control_characters_of_latin_1_are_spaces(read):
    assert read("c1-controls.txt", encoding="latin-1") == counted(
        ["she said we don t know , and left ."]
    )


def test_a_file_that_ends_within_a_character_is_said_to_be_cut_short(command):
    refusal = command("count", "cut-inside-a-character.jsonl").refusal
    assert "cut short" in refusal
    assert "--encoding" not in refusal


@pytest.mark.parametrize(
    ("name", "options", "tags"),
    [
        ("conllu-plus-reordered.conllup", {}, {"NOUN", "VERB"}),
        (
            "columns-titlecase-tags.txt",
            {"input_format": "columns"},
            {"Art", "N", "V", "Adv", "Punc"},
        ),
        ("token-rows.parquet", {}, {"NOUN", "VERB"}),
        ("word-in-fourth-column.conll", {}, {"NNS", "VBP", "."}),
    ],
)
def test_gold_tags_come_from_the_right_column(name, options, tags):
    run = syntope.evaluate(partition="gold:upos", gold=name, **options)
    assert set(run.table("confusion")["tag"]) == tags


def test_tags_of_named_entities_are_no_gold_tags():
    with pytest.raises(syntope.InputError, match="tags"):
        syntope.evaluate(
            partition="small-partition.tsv",
            gold="columns-word-and-ner-tag.txt",
            input_format="columns",
        )


def classes_given(corpus, partition):
    tokens = syntope.tag(corpus, partition=partition).table("tokens")
    assert tokens["known"].all()
    return {frozenset(words) for words in tokens.group_by("class").agg("word")["word"].to_list()}


def test_a_column_of_counts_is_not_the_class():
    assert classes_given("small-corpus.txt", "partition-count-before-class.tsv") == {
        frozenset(words) for words in (["the", "a"], ["cat", "dog"], ["sat", "ran"])
    }


@pytest.mark.parametrize("format", [None, "csv", "tsv", "parquet"])
def test_a_word_that_starts_with_a_quote_keeps_it(command, write, format):
    partition = "partition-word-with-quote.parquet"
    if format:
        run = syntope.induce(write("a.txt", "a '-) b =c\n" * 9), classes=2)
        partition = f"classes.{format}"
        assert command("export", run.id, "--format", format, "-o", partition).status == 0
    assert set().union(*classes_given("small-corpus-quote.txt", partition)) == {"a", "'-)", "b"}


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("cells-with-id-column.csv", "the column id was left out as an id"),
        ("cells-with-constant-column.csv", "the column Remarks has one value"),
        ("cells-embedding-column.csv", ""),
    ],
)
def test_only_the_coordinates_of_a_table_of_cells_are_decomposed(command, name, line):
    told = command("decompose", name).err
    [run] = syntope.Store().runs()
    shares = dict(run.table("energies").select("component", "share").rows())
    assert run.metrics["dimension"] == 2
    assert [shares[name] for name in ("a", "b", "a:b")] == pytest.approx(
        [0.0134, 0.5098, 0.4767], abs=1e-4
    )
    assert (line in told, run.warnings) == (True, [])


def test_texts_that_the_model_cannot_tell_apart_are_refused():
    models.need(models.MINILM)
    with pytest.raises(syntope.InputError, match="have the same tokens"):
        syntope.decompose("grid-unknown-tokens.yaml", model=models.MINILM)
