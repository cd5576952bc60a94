"""Reading the YAML and JSON files that users write: job files, grid files and requests.

Every scalar stays the text that was typed, and the code that uses a value gives it its type. So the
word `no` does not become False, and `1.10` does not become 1.1.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from syntope_core.errors import InputError, StorageError, excerpt
from syntope_core.io import decoding, files
from syntope_core.limits import DEEPEST_NESTING, LARGEST_DOCUMENT

_TOO_LARGE = f"is over {LARGEST_DOCUMENT // 10**6} MB"
_TOO_DEEP = f"is nested over {DEEPEST_NESTING} deep"
# The parser compares each %TAG directive with all before it, and copies one into each node that
# uses it, so their cost grows with the square of the file's size. Tags mean nothing here.
_TAG_DIRECTIVE = re.compile(r"(?<![^\n\x85\u2028\u2029])%TAG[ \t].*")
_MOST_TAG_CHARACTERS = 1000


class Null(str):
    """An unquoted `null`, `~` or empty value. A grid takes it as text, a job as an unset option."""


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

    return as_text(json.loads(text, parse_float=str, parse_int=str, parse_constant=str), 0)


def _parse_yaml(text: str, origin: str) -> Any:
    """Parse YAML, and keep every scalar as the text that was typed."""
    if sum(map(len, _TAG_DIRECTIVE.findall(text))) > _MOST_TAG_CHARACTERS:
        raise InputError(
            f"{origin} has over {_MOST_TAG_CHARACTERS:,} characters of %TAG directives; "
            "remove them, since tags are ignored"
        )
    return _YamlBuilder(text, origin).document()


class _YamlBuilder:
    """Builds values from the YAML parser's events, and enforces the limits on size and depth.

    Values are measured as if aliases were expanded, since a few nested aliases can stand for an
    enormous document. A value's `depth` is the number of collections around it, and its `height`
    is the number of levels within it.
    """

    def __init__(self, text: str, origin: str) -> None:
        self._text = text
        self._origin = origin
        self._events: Iterator[Any] = yaml.parse(
            text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        )
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # name -> value, size, height
        self._size = 0  # characters so far, with aliases expanded

    def document(self) -> Any:
        """The file's one document that is not empty, or None if there is none."""
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        documents = [self._value(next(self._events), 0)[0] for _ in starts]
        documents = [document for document in documents if not isinstance(document, Null)]
        if len(documents) > 1:
            raise InputError(f"{self._origin} holds {len(documents)} documents; keep one")
        return documents[0] if documents else None

    def _value(self, event: Any, depth: int) -> tuple[Any, int]:
        """Build the value that starts at an event. Returns the value and its height."""
        size_before = self._size
        height = 0
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"*{event.anchor} names nothing before it")
            value, size, height = self._anchors[event.anchor]
            self._size += size
        elif isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and event.value in ("", "~", "null")
            value = Null(event.value) if is_null else event.value
            self._size += len(value) + 1
        elif depth < DEEPEST_NESTING:
            value, height = self._collection(event, depth)
        else:
            height = 1
        if depth + height > DEEPEST_NESTING:
            raise self._error(event, f"the file {_TOO_DEEP}")
        if self._size > LARGEST_DOCUMENT:
            raise self._error(event, f"the file {_TOO_LARGE} once its aliases are expanded")
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self._anchors[event.anchor] = value, self._size - size_before, height
        return value, height

    def _collection(self, start: Any, depth: int) -> tuple[Any, int]:
        """Build the list or mapping that the event `start` opens. Returns it and its height."""
        items = []  # for a mapping, keys and values in turn
        height = 0
        self._size += 1
        for event in self._events:
            if type(event) in (yaml.SequenceEndEvent, yaml.MappingEndEvent):
                break
            item, item_height = self._value(event, depth + 1)
            items.append(item)
            height = max(height, item_height + 1)
        if isinstance(start, yaml.SequenceStartEvent):
            return items, height
        if start.flow_style and len(items) == 2:
            as_typed = self._text[start.start_mark.index : event.end_mark.index]
            if ":" not in as_typed:  # a template such as {noun} is text, and not a mapping
                return as_typed, 0
        mapping: dict[str, Any] = {}
        for key, value in zip(items[::2], items[1::2], strict=True):
            if not isinstance(key, str):
                raise self._error(start, "a key is plain text")
            if key in mapping:
                raise self._error(start, f"{excerpt(key)} is set twice")
            mapping[str(key)] = value
        # `<<: *defaults` merges another mapping into this one.
        merged = mapping.pop("<<") if isinstance(mapping.get("<<"), dict) else {}
        return merged | mapping, height

    def _error(self, event: Any, cause: str) -> InputError:
        return InputError(f"{self._origin}, line {event.start_mark.line + 1}: {cause}")
