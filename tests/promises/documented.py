"""The part of a surface that a release's README and docs show. Only that part is promised."""

import re

# Where a surface has names, in an object's keys or a list's items. "*" stands for any key.
_PLACES_OF_NAMES = [
    "commands",
    "commands/*",
    "job_keys/*",
    "python/*",
    "python/*/*/parameters",
    "routes",
    "routes/*/parameters",
    "result_keys/*/keys",
    "jobs/*/metrics",
    "jobs/*/tables",
    "jobs/*/tables/*",
    "jobs/*/figures",
]


def names_in(markdown):
    """The words that a text shows as code. An option counts with _ for -, as a job file has it."""
    blocks = re.findall(r"^```(?:sh|python|sql|yaml|json)\n(.*?)^```", markdown, re.M | re.S)
    spans = re.findall(r"`([^`]+)`", re.sub(r"(?ms)^```.*?^```", "", markdown))
    spans = [span for span in spans if not re.fullmatch(r"[a-z]+( [a-z]+){2,}", span)]  # phrases
    code = re.sub(r"(?m)(^| )(#|--) .*", "", "\n".join(blocks + spans))  # without comments
    names = set(re.findall(r"\w+", re.sub(r"(?<=\w)-", "_", code).lower()))
    return names | {name.removeprefix("no_") for name in names}


def name_of(key):
    """The word for a key such as "--min-count", "limit in query" or "GET /v1/runs/{run}/logs"."""
    key = re.sub(r" in \w+$|/?\{\w+\}", "", key)
    return re.findall(r"\w*", key.lower().lstrip("-").replace("-", "_").rpartition("/")[2])[0]


def part_of(surface, checkout):
    """The surface without the names that the checkout's docs never show."""
    pages = [checkout / "README.md", *checkout.glob("docs/*.md")]
    shown = set().union(*(names_in(page.read_text()) for page in pages))

    def is_shown(key, facts):
        # An argument that is given by its place is shown without its name.
        is_by_place = key.startswith("argument ") or key in ("*", "**") or "position" in facts
        return is_by_place or name_of(key) in shown

    def prune(value, steps):
        if steps:
            for key in value.keys() if steps[0] == "*" else value.keys() & {steps[0]}:
                prune(value[key], steps[1:])
        elif isinstance(value, list):
            value[:] = [item for item in value if is_shown(item, {})]
        else:
            for key, facts in list(value.items()):
                if not is_shown(key, facts if isinstance(facts, dict) else {}):
                    del value[key]

    for place in _PLACES_OF_NAMES:
        prune(surface, place.split("/"))
    return surface
