"""Whether a program written against one surface still works against another.

Whatever a release's description holds must still be there: each key of an object, each item of a
list, and each other value unchanged. Additions are free. The exceptions are the keys that restrict
what a caller may give, which may be loosened or dropped, and never tightened or added.
"""

import re

from tests.promises import documented

_FACTS = {"default", "position", "by_name", "types", "is"}
_LOWER_LIMITS = {"minimum", "exclusiveMinimum", "minItems"}
_UPPER_LIMITS = {"maximum", "exclusiveMaximum", "maxItems"}
_RESTRICTIONS = {"required", "choices"} | _LOWER_LIMITS | _UPPER_LIMITS


def breaks(released, today, where="surface"):
    """A line for each thing that is gone or has become incompatible."""
    if isinstance(released, dict) and isinstance(today, dict):
        return list(_breaks_in_object(released, today, where))
    if isinstance(released, list) and isinstance(today, list):
        return [f"{where} / {item} is gone" for item in released if item not in today]
    return [] if released == today else [f"{where} was {released}, and is {today}"]


def _breaks_in_object(released, today, where):
    for key in released | today:
        before, now = released.get(key), today.get(key)
        is_restriction = key in _RESTRICTIONS and not isinstance(before or now, dict | str)
        if is_restriction:
            if _is_tighter(key, before, now):
                yield f"{where} / {key} was {before}, and is {now}"
        elif key not in today:
            yield f"{where} / {key} is gone"
        elif key in released:
            yield from breaks(before, now, f"{where} / {key}")
        elif isinstance(now, dict) and now.get("required") is True:
            yield f"{where} / {key} is new and required"


def _is_tighter(restriction, before, now):
    if now is None:
        return False
    if before is None:
        return True
    if restriction == "choices":
        return not set(before) <= set(now)
    return now > before if restriction in _LOWER_LIMITS else now < before


def unannounced(found, changelog, version):
    """The breaks whose name no later release's section "Upgrading" of the changelog shows."""
    later = changelog.partition(f"\n## {version}")[0]
    steps = re.findall(r"^### Upgrading\n(.*?)(?=^#{1,3} |\Z)", later, re.MULTILINE | re.DOTALL)
    announced = documented.names_in("\n".join(steps))
    return [line for line in found if _name_in(line) not in announced]


def _name_in(line):
    """The command, option, method, key or column that a break is about."""
    path = re.split(r" is gone| is new| was ", line)[0].split(" / ")
    name = next(step for step in reversed(path) if step not in _RESTRICTIONS | _FACTS)
    return documented.name_of(name)
