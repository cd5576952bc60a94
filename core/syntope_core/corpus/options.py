"""How a user asks for files to be read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    format: str = "auto"
    tokenize: str = "auto"
    language: str | None = None
    encoding: str = "utf-8"
    text_column: str | None = None
    tag_column: str | None = None
    skip_errors: bool = False
    surface: bool = False  # a treebank's unsplit forms, in place of its syntactic words
