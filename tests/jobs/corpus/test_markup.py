"""XML, HTML and subtitles give their text, and nothing of their markup."""

import gzip

import pytest

TEI = """<?xml version="1.0" encoding="{}"?>
<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><title>Not this</title></teiHeader>
<text><body><head>Chapter one</head>
<p>She <hi rend="i">ca</hi>me<note>An aside.</note>, and drank
<choice><sic>kaffe</sic><corr>café</corr></choice> with repre-<lb break="no"/>
sentatives &amp; friends.</p><lg><l>One line</l><l>Another</l></lg></body></text></TEI>"""
PAGE = """<!DOCTYPE html><html><head><title>Not this</title><style>p {color: red}</style></head>
<body><script>var a = "<p>no</p>";</script><h1>A heading</h1>
<p>It is <b>bo</b>ld,&nbsp;and
it goes on.<p>Next<br>line<!-- no --><ul><li>One<li>Two</ul></body></html>"""
SUBRIP = """1
00:00:01,000 --> 00:00:02,000
{\\an8}<i>We left early,
he said,</i>

2
00:00:03,000 --> 00:00:04,000
and they stayed.
"""
WEBVTT = """WEBVTT

NOTE not this

one
00:01.000 --> 00:02.000 align:start
<v Ann>We left <00:01.500>early,
he said,

00:03.000 --> 00:04.000
and they stayed.
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])
def test_tei_gives_the_text_of_its_body_in_the_encoding_that_it_declares(read, encoding):
    assert set(read("a.xml", TEI.format(encoding).encode(encoding))) == {
        "chapter|one",
        "she|came|,|and|drank|café|with|representatives|&|friends|.",
        "one|line",
        "another",
    }
    assert "1 element(s) <note> were left out" in read.log


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.html", PAGE, {}),
        ("a.html.gz", gzip.compress(PAGE.encode()), {}),
        ("a.txt", PAGE.partition("<body>")[2], {"input_format": "html"}),
    ],
    ids=["plain", "packed", "by option"],
)
def test_html_gives_what_a_reader_would_see(read, name, content, options):
    assert set(read(name, content, **options)) == {
        "a|heading",
        "it|is|bold|,|and|it|goes|on|.",
        *("next", "line", "one", "two"),
    }


def test_xml_that_is_cut_short_is_refused_or_read_up_to_there(command, read, write):
    write("a.xml", "<text><p>We came.</p><p>They le")
    assert "a.xml is not well-formed XML" in command("count", "a.xml").refusal
    assert "we|came|." in read("a.xml", skip_errors=True)
    assert "read only up to their damage" in read.warnings


def test_the_entities_of_a_dtd_are_decoded_or_counted(read):
    content = '<!DOCTYPE p SYSTEM "tei.dtd"><p>A caf&eacute;&mdash;shut&odd;, &amp; gone.</p>'
    assert read("a.xml", content) == {"a|café|—|shut|,|&|gone|.": 1}
    assert "'odd'" in read.warnings


def test_a_phrase_or_a_line_break_cuts_no_word(read):
    content = "<text><seg><hi>T</hi>he gov-<lb/>\nernment fell, at last.</seg></text>"
    assert read("a.xml", content) == {"the|government|fell|,|at|last|.": 1}


@pytest.mark.parametrize(
    ("label", "encoding", "options"),
    [("gb2312", "gbk", {}), ("iso-8859-1", "gbk", {"encoding": "gbk"})],
)
def test_a_pages_charset_is_read_as_browsers_do_unless_an_option_overrules_it(
    read, label, encoding, options
):
    content = f'<html><meta charset="{label}"><body><p>镕</p>'.encode(encoding)
    assert read("a.html", content, **options) == {"镕": 1}


def test_each_speaker_of_a_subtitle_starts_a_sentence(read):
    content = "1\n00:00:01,000 --> 00:00:02,000\n- Where?\n- At home.\n"
    assert set(read("a.srt", content)) == {"-|where|?", "-|at|home|."}


def test_captions_that_roll_up_are_read_once(read):
    cues = ["we<00:01.500><c> left</c>", "we left", "we left\nat<00:01.900><c> last</c>"]
    content = "WEBVTT\n\n" + "".join(f"00:01.000 --> 00:02.000\n{cue}\n\n" for cue in cues)
    assert read("a.vtt", content) == {"we|left|at|last": 1}


def test_an_external_entity_is_never_loaded(command, read, write):
    secret = write("other.txt", "private")
    write("a.xml", f'<!DOCTYPE p [<!ENTITY e SYSTEM "{secret.as_uri()}">]><p>We saw it. &e;</p>')
    assert "private" not in str(read("a.xml", skip_errors=True))


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(("name", "content"), [("a.srt", SUBRIP), ("a.vtt", WEBVTT)], ids=range(2))
def test_a_sentence_runs_through_several_subtitles(read, name, content, line_end):
    content = content.replace("\n", line_end).encode("utf-8-sig")
    assert read(name, content) == {"we|left|early|,|he|said|,|and|they|stayed|.": 1}
    assert set(read(name, sentence_ends="lines")) == {
        "we|left|early|,|he|said|,",
        "and|they|stayed|.",
    }


@pytest.mark.parametrize("times", ["00:00:05,000 --> soon", "00:00:05,000 00:00:06,000"])
def test_a_subtitle_with_broken_times_is_refused_or_counted(command, read, write, times):
    write("a.srt", SUBRIP + f"\n3\n{times}\nNever mind.\n")
    assert "1 subtitle(s) have broken times" in command("count", "a.srt").refusal
    assert sum(read("a.srt", skip_errors=True).values()) == 1
    assert "1 broken subtitle(s) of" in read.warnings
