import io
import json

import polars as pl
import pytest

from syntope_core.corpus.words import Folding
from syntope_core.errors import InputError
from syntope_core.io import sources
from syntope_core.reading import labels as label_files
from syntope_core.reading.options import ReadingOptions
from syntope_core.tagging.joined_labels import join_label_files
from tests.languages import row


@pytest.fixture
def read(write):
    def checked(content, name="labels.txt", form="labels", beside=None, **options):
        contents = {name: content} | ({"other.txt": beside} if beside else {})
        found = [sources.describe(str(write(*each))) for each in contents.items()]
        options = ReadingOptions(tokenize="spaces", expects=form, **options)
        files = [file for source in found for file in label_files.read(source, options)]
        return join_label_files(files, "auto", Folding())

    return checked


def as_parquet(records):
    content = io.BytesIO()
    pl.DataFrame(records).write_parquet(content)
    return content.getvalue()


def listed(checked):
    return checked.labels.words.select("word", "tag").rows()


def tokens(checked):
    return list(zip(checked.labels.forms, checked.labels.tags, strict=True))


RECORDS = [
    {"word": "'yan", "tag": ["NOUN"]},
    {"word": "=", "tag": ["SYM"]},
    {"word": "book", "tag": ["NOUN", "VERB"]},
    {"word": "hm", "tag": None},
]

WORD_LISTS = {
    "tabs": "'yan\tNOUN\n=\tSYM\nbook\tNOUN VERB\nhm\t\n",
    "spaces": "'yan NOUN\n= SYM\nbook NOUN VERB\nhm\n",
    "a row for each tag": "'yan\tNOUN\n=\tSYM\nbook\tNOUN\nbook\tVERB\nhm\t_\n",
    "a comment and a typed space": "# my first words\n'yan\tNOUN\n= SYM\nbook\tNOUN|VERB\nhm\n",
    "grouped by tag": "'yan\tNOUN\nbook\tNOUN\n\n=\tSYM\n\nbook\tVERB\n\nhm\n",
    "a title, and a gap": "A b c\n'yan\tNOUN\n=\tSYM\n\t\nbook\tNOUN\nbook\tVERB\nhm\n",
    "commas": '\'yan,NOUN\r\n=,SYM\r\nbook,"NOUN, VERB"\r\nhm,\r\n',
    "a table": "Tag;Word;note\nNOUN;'yan;\nSYM;'=;\nNOUN/VERB;book;ask\n;hm;\n;;\n",
    "UTF-16": "word\ttag\n'yan\tNOUN\n=\tSYM\nbook\tNOUN;VERB\nhm\t\n".encode("utf-16"),
    "a comma after a tag": "'yan NOUN\n= SYM\nbook NOUN, VERB\nhm\n",
    "a slash between tags": "'yan NOUN\n= SYM\nbook NOUN/VERB\nhm\n",
    "a slash before tags": "'yan/NOUN\n=/SYM\nbook/NOUN\nbook/VERB\nhm/\n",
    "a second column of tags": "word,tag,tag2\n'yan,NOUN,\n=,,SYM\nbook,NOUN,VERB\nhm,,\n",
    "a header in full": "Word,Part of speech\n'yan,NOUN\n=,SYM\nbook,NOUN VERB\nhm,\n",
    "a question mark": "'yan\tNOUN\n=\tSYM\nbook\tNOUN VERB\nhm\t?\n",
    "a dash": "word,tag\n'yan,NOUN\n=,SYM\nbook,NOUN VERB\nhm,-\n",
    "mixed case": "'yan\tnoun\n=\tSYM\nbook\tNoun/verb\nhm\n",
    "Parquet with lists": as_parquet(RECORDS),
    "JSON Lines": "\n".join(map(json.dumps, RECORDS)).replace('["SYM"]', '"SYM"'),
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
    "blanks.txt": "We/PRON book/_ it/PRON\nGo/VERB and/or/\n",
    "marks.txt": "We/PRON book/? it/pron\nGo/VERB and/or/-\n",
    "underscores.txt": "We_PRON book__ it_PRON\nGo_VERB and/or_\n",
    "spreadsheet.csv": "word;tag\nWe;PRON\nbook;\nit;PRON\n;\nGo;VERB\nand/or;\n",
    "commas.txt": "We,PRON\nbook\nit,PRON\n\nGo,VERB\nand/or\n",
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


def test_a_tag_s_accents_may_be_composed_or_not(read):
    assert read("a\tdét\nb\tde\u0301t\n").labels.tag_names().to_list() == ["dét"]


def test_a_table_can_fix_some_of_its_words(read):
    labels = read("word,tag,fixed\na,X,yes\nb,X,\nc,X,FALSE\n").labels
    assert labels.words["fixed"].to_list() == [True, False, False]


def listing(*tags):
    return "".join(f"w{n}\t{tag}\n" for n, tag in enumerate(tags))


@pytest.mark.parametrize("slip", ["NUON", "nuon", "NOUNS", "NON", "MOUN"])
def test_no_label_is_dropped_for_looking_misspelt(read, slip):
    assert listed(read(listing("NOUN", "NOUN", "VERB", slip)))[3] == ("w3", slip)
    assert tokens(read(f"A/DET cat/NOUN saw it/PRON now/{slip.upper()}\n"))[4][1] == slip.upper()


def test_one_s_own_tags_are_doubted_but_kept(read):
    assert (
        read(listing("NN", "NN", "NNS", "NNP", "NNP", "NNPS", "VBD", "VBD", "VBG")).warnings == []
    )
    checked = read(listing("nomino", "nomino", "nomnio", "kitenzi"))
    assert len(checked.labels.tag_names()) == 3
    assert "misspelling of nomino" in checked.warnings[0]
    assert "DEM" in read(listing("DET", "DET", "NOUN", "DEM")).labels.tag_names()


ONE_SENTENCE = "We\tPRON\nbook\nit\n.\n"


@pytest.mark.parametrize("header", ["", "word\ttag\n"])
def test_a_lone_sentence_in_columns_is_refused_until_its_form_is_declared(read, header):
    with pytest.raises(InputError, match="--sentence-labels"):
        read(header + ONE_SENTENCE)
    as_sentence = read(header + ONE_SENTENCE, form="sentences")
    assert tokens(as_sentence) == [("We", "PRON"), ("book", None), ("it", None), (".", None)]
    as_list = read(header + ONE_SENTENCE, form="words")
    assert listed(as_list) == [("We", "PRON")]
    assert as_sentence.warnings == as_list.warnings == []


def test_sentences_in_columns_may_mostly_have_no_tag_at_all(read):
    content = ONE_SENTENCE + "\nGo\non\n.\n" * 3
    assert read(content).labels.lengths.tolist() == [4, 3, 3, 3]


def test_a_declared_list_may_look_like_sentences(read):
    assert len(listed(read("a\tDET\nbook\tNOUN\n\ngo\tVERB\nit\tPRON\n", form="words"))) == 4


@pytest.mark.parametrize("verb", ["use", "use/VERB"])
def test_a_slash_within_a_word_starts_no_tag(read, verb):
    checked = read(f"We/PRON {verb} TCP/IP 1/2/NUM //SYM ./PUNCT\n")
    assert tokens(checked)[2:] == [("TCP/IP", None), ("1/2", "NUM"), ("/", "SYM"), (".", "PUNCT")]
    assert "'TCP/IP'" in checked.report.log_lines()[0]


def test_one_s_own_tags_in_partly_tagged_text(read):
    checked = read("We/PP use AC/DC ,/, +/- km/h now/adv2 ?/? ./.\n")
    assert [f"{form} {tag}" for form, tag in tokens(checked)] == (
        [
            "We PP",
            "use None",
            "AC DC",
            ", ,",
            "+/- None",
            "km/h None",
            "now/adv2 None",
            "? ?",
            ". .",
        ]
    )
    assert "were read as words with no tag" in checked.warnings[0]
    assert "'AC/DC', were read as a word and a tag" in checked.warnings[1]


@pytest.mark.parametrize("cell", ["PROPER N", "V PTCP", "PROPER NOUN"])
def test_a_tag_with_a_space_is_kept_whole_whatever_other_files_hold(read, cell):
    checked = read(listing("N", "V", cell), beside=listing("PROPER", "PTCP"))
    assert listed(checked)[2] == ("w2", cell)


def test_one_s_own_tags_that_are_split_at_a_space_are_shown(read):
    checked = read(listing("V", "PTCP", "V PTCP"))
    assert checked.labels.tag_names().to_list() == ["PTCP", "V"]
    assert checked.report.log_lines() == ["1 cell 'V PTCP' was read as 2 tags"]


def test_an_underscore_stands_for_a_space_in_a_tag(read):
    checked = read(listing("proper noun", "noun"), beside="Al/proper_noun is/noun\n" * 5)
    assert checked.labels.tag_names().to_list() == ["noun", "proper noun"]
    assert tokens(checked)[0] == ("Al", "proper noun")


def test_universal_tags_that_are_all_in_lower_case_are_kept_so(read):
    checked = read(listing("noun", "verb", "noun adj"))
    assert checked.labels.tag_names().to_list() == ["adj", "noun", "verb"]


@pytest.mark.parametrize(
    "row", ["{0}\t{1}\tgloss", "{0}\t{0}x\t{1}", "{0}\t12\t{1}", "{0},z,{1},y", "{0}: {1}"]
)
def test_a_list_with_other_columns_gives_only_its_tags(read, row):
    pairs = [("the", "DET"), ("New York", "PROPN"), ("dog", "NOUN")]
    assert listed(read("\n".join(row.format(*pair) for pair in pairs))) == pairs


@pytest.mark.parametrize(
    "content",
    ["1\tthe\tDET\n2\tcat\tNOUN\n3\ta\tDET\n", ",text,pos_\n0,the,DET\n1,cat,NOUN\n2,a,DET\n"],
)
def test_numbered_words_are_a_list_and_no_sentences(read, content):
    assert listed(read(content)) == [("the", "DET"), ("cat", "NOUN"), ("a", "DET")]


@pytest.mark.parametrize(
    ("first", "warning"), [("mot\tcatégorie\n", "is a header"), ("a\tNA\nb\tNA\n", "means no tag")]
)
def test_what_may_be_no_tag_is_kept_and_doubted(read, first, warning):
    [given] = read(first + listing("n", "n", "v", "v")).warnings
    assert warning in given


def test_a_header_is_doubted_though_other_rows_have_lone_tags_too(read):
    [given] = read("mot\tcatégorie\n" + listing("NOUN", "NOUN", "AUX", "ADJ")).warnings
    assert "is a header" in given


def test_the_column_of_tags_can_be_declared(read):
    for content, column in [
        ("DET\tthe\nPROPN\tNew York\n", "1"),
        ("the\t\tDET\nNew York\tville\tPROPN\n", "3"),
        ("Word,Wortart\nthe,DET\nNew York,PROPN\n", "wortart"),
        ("tag,word\nDET,the\nPROPN,New York\n", "1"),
    ]:
        assert listed(read(content, tag_column=column)) == [("the", "DET"), ("New York", "PROPN")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("word,tag\nthe,DET\n,NOUN\n", "line 3: this tag has no word"),
        ("word,tag,fixed\nthe,DET,FAUX\n", "fixed takes yes or no"),
        ("a\tDET\nthe\tDET\ndog\tNOUN\tchien\n", "line 3: .* needs a header"),
        ("cats\tcat\tn\nran\trun\tv\n", "--tag-column"),
        ("na\tCOM\tconj\nla\tGEN\tp\nya\tPOSS\tp\n", "--tag-column"),
        ("word,tag,tag\nbook,NOUN,VERB\n", "two columns named 'tag'"),
        ("Go\tVV\tgo\n.\tSENT\t.\nStop\tVV\tstop\n.\tSENT\t.\n", "--sentence-labels"),
        ("# sent_id = 1\n" + row(3, "a", "DET") + row(9, "b", "X"), "only 2 of its sentences' 9"),
        ("word,pos,tag\nthe,DET,DT\n", "choose one with --tag-column"),
        ("Wort,Tag\nthe,DET\ndog,NOUN\n", "looks like a header"),
        ("the DET\nNew York PROPN\na DET\n", "line 2: .* put a tab between"),
        ("the\tDET\nNew York PROPN\na\tDET\n", "line 2: .* put a tab between"),
        ("DET\tthe\nNOUN\tdog\n", "tags before words"),
        ("".join(f"{'nv'[n % 2]},w{n}\n" for n in range(10)), "tags before words"),
        ("Word,Wortart\nthe,DET\ndog,NOUN\n", "looks like a header"),
        ('{"word": "a", "tag": "X"}\n{"word": "b", "tag": {"X": 1}}', "must hold a tag"),
        ('{"mot": "a", "tag": "X"}', "labels need the columns word and tag"),
        (as_parquet([{"word": "a", "tag": {"X": 1}}]), "must hold a tag"),
        (as_parquet([{"word": ["a"], "tag": ["X"]}]), "the columns tokens and tags"),
    ],
    ids=lambda value: value if isinstance(value, str) else "Parquet",
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_own_tags_that_are_parted_by_commas_need_no_note(read):
    checked = read(listing("v", "n", "v, n"))
    assert checked.labels.tag_names().to_list() == ["n", "v"]
    assert checked.report.log_lines() == []


def test_tabs_and_line_ends_in_quoted_cells_do_not_decide_the_delimiter(read):
    rows = {"sentence": 0, "form": ["We", "go", "."], "tag": ["PRON", "VERB", "PUNCT"]}
    table = pl.DataFrame(rows).with_columns(conllu=pl.lit("1\ta\tb\n2\ta\tb\n"))
    checked = read(table.write_csv(), "tokens.csv")
    assert tokens(checked) == [("We", "PRON"), ("go", "VERB"), (".", "PUNCT")]


TO_CORRECT = "sentence,position,word,tag,checked,suggested\n"


@pytest.mark.parametrize(("ticked", "empty"), [("TRUE", "FALSE"), ("VRAI", "FAUX")])
def test_an_empty_tick_box_checks_no_sentence(read, ticked, empty):
    rows = f"1,1,We,p,{ticked},p\n1,2,go,v,{empty},v\n2,1,I,p,{empty},p\n2,2,go,v,{empty},v\n"
    assert read(TO_CORRECT + rows, "round.csv").labels.tags.to_list() == ["p", "v", None, None]


def test_a_corrected_token_takes_one_tag(read):
    with pytest.raises(InputError, match="takes one tag, but 'go' has 'v, n'"):
        read(TO_CORRECT + '1,1,We,p,,p\n1,2,go,"v, n",,v\n', "round.csv")


def test_an_untouched_file_is_not_said_to_lack_tags(read):
    [warning] = read(TO_CORRECT + "1,1,We,p,,p\n1,2,go,v,,v\n", "round.csv").warnings
    assert warning.endswith("round.csv has no changed tag and no x under checked")
