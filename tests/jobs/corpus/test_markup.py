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
    assert "1 element(s) <note> were left out" in read.warnings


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


def test_a_subtitle_with_broken_times_is_refused_or_counted(command, read, write):
    write("a.srt", SUBRIP + "\n3\n00:00:05,000 --> soon\nNever mind.\n")
    assert "1 subtitle(s) have broken times" in command("count", "a.srt").refusal
    assert sum(read("a.srt", skip_errors=True).values()) == 1
    assert "1 broken subtitle(s) of" in read.warnings
