"""What a run's page offers of labelling: going on with one, beginning one, and correcting tags."""

from typing import Any

from syntope.labellings.tagset import UNIVERSAL
from syntope.server.labelling import beginning, rounds, tagged_text
from syntope.server.labelling.project import in_use, labelling_of
from syntope.server.service import Service
from syntope_core.reading.tags import are_mostly_universal
from syntope_core.store.manifest import Manifest


def offers(run: Manifest, service: Service) -> dict[str, Any]:
    """The values for the page's template."""
    values: dict[str, Any] = {"corrected_in": tagged_text.id_of_tagging(run, service.store)}
    if not service.is_writable or not beginning.can_be_labelled(run):
        return values
    corpus = beginning.inherited_options(run)["corpus"]
    alike = [it for it in in_use(service) if it.settings.options["corpus"] == corpus]
    return values | {
        "can_be_labelled": True,
        "own_labelling": labelling_of(run, service),
        "other_labellings": alike,
        "tags_to_correct": _tags_to_correct(run, service) if run.kind == "train" else None,
    }


def _tags_to_correct(run: Manifest, service: Service) -> dict[str, Any]:
    """The `tags` that a tagger's token can be corrected to, and the present `names` of its own."""
    used = service.store.table(run, "tags")["tag"].to_list()
    if labelling := labelling_of(run, service):
        version = rounds.Progress.read(labelling, service, None).round_of(run).tags_version
        with labelling.state() as state:
            names = {tag: state.tags.current_name(tag, version) for tag in used}
            tags = sorted({*names.values(), *state.tags.names})
            return {"tags": tags, "names": list(names.items()), "tags_version": state.tags.version}
    tags = sorted({*used, *(UNIVERSAL if are_mostly_universal(used) else ())})
    return {"tags": tags, "names": [], "tags_version": 0}
