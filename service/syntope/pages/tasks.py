"""The tasks that the first page offers, and the values that forms suggest."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Task:
    """A short form, whose template is `task_<name>.html`."""

    title: str
    summary: str
    needs: str
    kind: str  # of the job whose fields it has


TASKS = {
    "tagger": Task(
        "Make a tagger",
        "Label a few hundred words, and get a part of speech for every word of your text.",
        "Needs a text, and someone who knows its language",
        "ask",
    ),
    "classes": Task(
        "Find word classes",
        "See which words of a language are used alike, with no labelling at all.",
        "Needs a text",
        "induce",
    ),
    "search": Task(
        "Search a text",
        "Find words and patterns, and read each match in its sentence.",
        "Needs a text",
        "tag",
    ),
    "model": Task(
        "Study a model",
        "Measure how far a language model's vectors are sums of their parts.",
        "Needs a model's name, and a few words or a treebank",
        "decompose",
    ),
}

_ENCODINGS = {
    "utf-8": "Unicode, the usual one",
    "windows-1252": "Western European, from Windows or Excel",
    "windows-1250": "Central European",
    "windows-1251": "Cyrillic",
    "windows-1253": "Greek",
    "windows-1254": "Turkish",
    "windows-1255": "Hebrew",
    "windows-1256": "Arabic",
    "windows-1257": "Baltic",
    "windows-1258": "Vietnamese",
    "cp874": "Thai",
    "gb18030": "Simplified Chinese",
    "big5": "Traditional Chinese",
    "cp932": "Japanese",
    "cp949": "Korean",
    "mac-roman": "Western European, from an old Mac",
}
# By option: some values, with what they mean. A field takes any other value too.
SUGGESTED_VALUES = {
    "encoding": _ENCODINGS,
    "encoding_of_labels": _ENCODINGS,
    "model": {
        "sentence-transformers/all-MiniLM-L6-v2": "Small, for English sentences",
        "google-bert/bert-base-multilingual-cased": "For about 100 languages",
        "FacebookAI/xlm-roberta-base": "For about 100 languages, and larger",
        "openai-community/gpt2": "Predicts the next word of English",
    },
}
