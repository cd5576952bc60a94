"""The formats of files, in the order in which they are tried.

To add one, write a module in `formats/` that has a `Reader`, and give it a row here. Its name is
then a value of `--input-format`. The command line imports this table, so it names each reader
and does not import it.
"""

from typing import NamedTuple


class Format(NamedTuple):
    """A row of the table."""

    description: str  # finishes "the file was read as …"
    reader: str  # module:name, within `formats/`
    is_an_option: bool = True


FORMATS = {
    "parquet": Format("Parquet", "parquet:PARQUET", is_an_option=False),
    "conllu": Format("CoNLL-U", "conllu:CONLLU"),
    "jsonl": Format("JSON Lines", "json_lines:JSON_LINES"),
    "vertical": Format("one token a line, between lines of markup", "columns:VERTICAL"),
    "subtitles": Format("subtitles", "subtitles:SUBTITLES"),
    "wikiextractor": Format("WikiExtractor's output", "text:WIKIEXTRACTOR"),
    "html": Format("HTML", "markup:HTML"),
    "toolbox": Format("a Toolbox dictionary", "toolbox:TOOLBOX", is_an_option=False),
    "unimorph": Format("a UniMorph table", "unimorph:UNIMORPH", is_an_option=False),
    "list": Format("a word on each line", "word_list:WORD_LIST", is_an_option=False),
    "csv": Format("a table", "delimited:CSV"),
    "tsv": Format("a table", "delimited:TSV"),
    "columns": Format("one token a line", "columns:COLUMNS"),
    "tagged": Format("word/TAG text", "tagged:TAGGED"),
    "xml": Format("XML", "markup:XML"),
    "text": Format("tokenised text", "text:TEXT"),
}
