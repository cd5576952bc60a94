"""Reading the YAML and JSON files that users write: job files, grid files and requests.

Every scalar stays the text that was typed, and the code that uses a value gives it its type. So the
word `no` does not become False, and `1.10` does not become 1.1.
"""

import json
import re
from collections import Counter
from itertools import chain
from typing import Any

import yaml
from yaml._yaml import CParser
from yaml.composer import Composer
from yaml.resolver import BaseResolver

from syntope_core.errors import InputError, StorageError, excerpt
from syntope_core.io import files
from syntope_core.limits import DEEPEST_NESTING, LARGEST_DOCUMENT
from syntope_core.reading import decoding

_TOO_LARGE = f"is over {LARGEST_DOCUMENT // 10**6} MB"
_TOO_DEEP = f"is nested over {DEEPEST_NESTING} deep"
# The parser compares each %TAG directive with all before it, and copies one into each node that
# uses it, so their cost grows with the square of the file's size. Tags mean nothing here.
_TAG_DIRECTIVE = re.compile(r"(?<![^\n\x85\u2028\u2029])%TAG[ \t].*")
_MOST_TAG_CHARACTERS = 1000


class Null(str):
    """An unquoted `null`, `~` or empty value. A grid takes it as text, a job as an unset option."""


class _Composer(Composer, CParser, BaseResolver):
    """PyYAML's composer on its fast parser. Unlike PyYAML, YAML lets an anchor be defined again."""

    def __init__(self, text: str) -> None:
        CParser.__init__(self, text)
        Composer.__init__(self)
        BaseResolver.__init__(self)

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()
        if not isinstance(event, yaml.AliasEvent):
            self.anchors.pop(event.anchor, None)
        return super().compose_node(parent, index)


def read(uri: str) -> Any:
    """Read a file as JSON if its name ends in `.json`, and otherwise as YAML."""
    try:
        with files.reader(uri) as stream:
            content = stream.read(LARGEST_DOCUMENT + 1)
    except StorageError:
        raise
    except OSError as error:
        raise InputError(f"{uri}: cannot be read ({error.strerror or 'no such file'})") from None
    return parse(content, uri, as_json=uri.lower().endswith(".json"))


def parse(content: bytes, origin: str, as_json: bool) -> Any:
    """Parse a document into dicts, lists and strings. `origin` names it in error messages."""
    if len(content) > LARGEST_DOCUMENT:
        raise InputError(f"{origin} {_TOO_LARGE}; name folders, globs or a table, not a long list")
    text = decoding.text_of(content, origin)
    try:
        return _parse_json(text, origin) if as_json else _parse_yaml(text, origin)
    except json.JSONDecodeError as error:
        raise InputError(f"{origin}, line {error.lineno}: {error.msg}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        # The parser has a limit on depth too, which it can meet before ours while it looks ahead.
        # PyYAML has no type of error for that limit, so only its message tells.
        if "nesting depth" in str(error.problem):
            raise InputError(f"{origin} {_TOO_DEEP}") from None
        line_has_brace = "{" in "".join(text.splitlines()[line : line + 1])
        hint = "; text that starts with { needs quotes" if line_has_brace else ""
        raise InputError(f"{origin}, line {line + 1}: {error.problem}{hint}") from None
    except yaml.YAMLError:
        raise InputError(f"{origin} has control characters, so it is not YAML") from None
    except UnicodeEncodeError:
        raise InputError(f"{origin} has an escape that is only half a character") from None
    except RecursionError:
        raise InputError(f"{origin} {_TOO_DEEP}") from None


def _parse_json(text: str, origin: str) -> Any:
    """Parse JSON, and keep numbers and booleans as the text that was typed."""

    def as_text(value: Any, depth: int) -> Any:
        if depth > DEEPEST_NESTING:
            raise InputError(f"{origin} {_TOO_DEEP}")
        if isinstance(value, dict):
            return {as_text(key, depth): as_text(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [as_text(item, depth + 1) for item in value]
        if value is None:
            return Null("null")
        if isinstance(value, bool):
            return json.dumps(value)
        return value.encode().decode()  # raises if an escape is half of a surrogate pair

    def as_mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
            raise InputError(f"{origin}: {excerpt(name)} is set twice")
        return mapping

    as_typed: Any = dict.fromkeys(["parse_float", "parse_int", "parse_constant"], str)
    return as_text(json.loads(text, object_pairs_hook=as_mapping, **as_typed), 0)


def _parse_yaml(text: str, origin: str) -> Any:
    """Parse YAML, and keep every scalar as the text that was typed."""
    if sum(map(len, _TAG_DIRECTIVE.findall(text))) > _MOST_TAG_CHARACTERS:
        raise InputError(
            f"{origin} has over {_MOST_TAG_CHARACTERS:,} characters of %TAG directives; "
            "remove them, since tags are ignored"
        )
    documents = []
    for node in yaml.compose_all(text, _Composer):  # type: ignore[arg-type]
        if _expanded_size(node, 0, {}, origin) > LARGEST_DOCUMENT:
            raise InputError(f"{origin} {_TOO_LARGE} once its aliases are expanded")
        documents.append(_value(node, text, origin))
    documents = [document for document in documents if not isinstance(document, Null)]
    if len(documents) > 1:
        raise InputError(f"{origin} holds {len(documents)} documents; keep one")
    return documents[0] if documents else None


def _expanded_size(
    node: yaml.Node, depth: int, known: dict[tuple[yaml.Node, int], int], origin: str
) -> int:
    """A node's characters. A few nested aliases can stand for an enormous document."""
    if isinstance(node, yaml.ScalarNode):
        return len(node.value) + 1
    if depth >= DEEPEST_NESTING:
        raise InputError(f"{origin} {_TOO_DEEP}")
    if (node, depth) not in known:
        children = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
        known[node, depth] = 1 + sum(_expanded_size(c, depth + 1, known, origin) for c in children)
    return known[node, depth]


def _value(node: yaml.Node, text: str, origin: str) -> Any:
    if isinstance(node, yaml.ScalarNode):
        if node.style in ("|", ">"):  # the end of a block's last line is no part of its text
            return node.value.removesuffix("\n")
        is_null = not node.style and node.value in ("", "~", "null")
        return Null(node.value) if is_null else node.value
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, text, origin) for item in node.value]
    as_typed = text[node.start_mark.index : node.end_mark.index] if len(node.value) == 1 else ""
    if as_typed.endswith("}") and ":" not in as_typed:  # a template such as {noun} is text
        return as_typed
    mapping: dict[str, Any] = {}
    for key, value in node.value:
        place = f"{origin}, line {key.start_mark.line + 1}"
        name = _value(key, text, origin)
        if not isinstance(name, str):
            raise InputError(f"{place}: a key is plain text")
        if name in mapping:
            raise InputError(f"{place}: {excerpt(name)} is set twice")
        mapping[str(name)] = _value(value, text, origin)
    # `<<: *defaults` merges another mapping into this one.
    return (mapping.pop("<<") if isinstance(mapping.get("<<"), dict) else {}) | mapping
