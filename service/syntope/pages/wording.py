"""Messages and help as a page words them.

They are written once, for the command line. On a page, an option is the label of its field, a file
is its name, and advice that only a terminal can follow is left out.
"""

import re
from collections.abc import Mapping
from typing import Any

from syntope_core.errors import OF_A_FULL_DISK
from syntope_core.store import uploads
from syntope_jobs.specs import KINDS

OPTIONS = {name for spec in KINDS.values() for name in spec.model_fields}
DISK_IS_FULL = "The server's disk is full. Removing an uploaded file makes room."
_WORD_START = r"(?<![^\s(`])"
FLAG = rf"{_WORD_START}--(?P<flag>[a-z][a-z-]*)"
_ADVICE = re.compile(r"; (?:(?!\. )[^;])*$")
_PARTS = re.compile(
    "|".join(
        [
            rf"""(?P<users_text>{_WORD_START}(?:'(?:[^'\\]|\\.)*'|"[^"]*")|As read: .*)""",
            FLAG,
            r"`(?:syntope )?(?P<command>[a-z]+(?: [^`]*)?--[^`]*|(?<=syntope )[^`]*)`",
            # Only an upload's path says where it ends, so only its folders may have spaces.
            rf"{_WORD_START}(?:s3:/)?(?:/[^/\n]*[^/\s])*?/uploads/{uploads.ID}/",
            rf"{uploads.PREFIX}{uploads.ID}/",
            rf"{_WORD_START}(?:s3:/)?(?:/[^/\s]+)+/(?=[\w*])",
        ]
    )
)


def label_of(option: str) -> str:
    """What a form calls an option."""
    return option.replace("_", " ").capitalize()


def for_page(message: str) -> str:
    """A message with labels for its flags, and names for its paths. Quoted text stays as it is."""
    if message.startswith(tuple(f"[Errno {number}]" for number in OF_A_FULL_DISK)):
        return DISK_IS_FULL  # a failed job keeps only the text of its error
    return _PARTS.sub(_reworded, _ADVICE.sub(_if_of_use, message))


def help_for_page(about: str) -> str:
    """An option's help. A form has no standard input, and no letter that stands for a value."""
    about = re.sub(r" [^.]*standard input\.", "", about)
    return for_page(re.sub(r"(?<=\. )[A-Z] is\b", "Give", about))


def options(spec: Mapping[str, Any]) -> dict[str, Any]:
    """A run's options by their labels, with its files by their names."""

    def named(value: Any) -> Any:
        return list(map(named, value)) if isinstance(value, list) else value and for_page(value)

    paths = KINDS[spec["kind"]].paths if "kind" in spec else ()
    return {label_of(name): named(it) if name in paths else it for name, it in spec.items()}


def _option_of(flag: str) -> str:
    return flag.removeprefix("no-").replace("-", "_")


def _if_of_use(advice: re.Match[str]) -> str:
    named = {_option_of(part["flag"]) for part in _PARTS.finditer(advice[0]) if part["flag"]}
    needs_a_terminal = "`syntope " in advice[0] or (named and not named & OPTIONS)
    return "" if needs_a_terminal else advice[0]


def _reworded(part: re.Match[str]) -> str:
    if flag := part["flag"]:
        if _option_of(flag) not in OPTIONS:
            return part[0]
        return f"“{label_of(_option_of(flag))}”{' off' if flag.startswith('no-') else ''}"
    if command := part["command"]:
        return for_page(command.replace(" --", " with --", 1))
    return part["users_text"] or ""
