"""Adding earlier labels and dictionaries to a labelling that has begun, and dropping them."""

from syntope.labellings.records import FilesChange
from syntope.labellings.state import EARLIER_FILES, State
from syntope.server.labelling import rounds
from syntope.server.labelling.earlier import Earlier
from syntope.server.labelling.project import Project
from syntope.server.labelling.requests import FilesRequest
from syntope_core.errors import Conflict, InputError, NotFound, excerpt
from syntope_jobs.specs.tagging import Ask


def change(project: Project, given: FilesRequest) -> list[str]:
    """Store the change, and return the tags that it adds. A repeated id changes nothing."""
    record = FilesChange(**given.model_dump(), dropped=given.drop)
    with project.labelling.state() as state:
        if record.id in state.records:
            return []
        for uri in {*given.drop}.difference(*state.earlier_files.values()):
            raise NotFound(f"{excerpt(uri, 200)} is not among the labelling's files")
        state.check(record)
        if record.tags_version is None:
            record.tags_version = state.tags.version
    if not given.drop:
        return _add(project, record, {"labels": given.labels, "dictionary": given.dictionary})
    project.labelling.add(record)  # with no reading, since the file may be gone
    return []


def _add(project: Project, record: FilesChange, named: dict[str, list[str]]) -> list[str]:
    """The files are read together with those that it has, so that no retraining fails on them."""
    service, staged = project.service, project.labelling.settings.staged
    inputs, before = service.inputs(), project.read_earlier()
    options = dict(before.options)
    for option, names in named.items():
        inputs.files(names)
        record.added[option] = [inputs.resolved[name] for name in names]
        options[option] = list(dict.fromkeys([*options.get(option, []), *record.added[option]]))
    service.rehearse(rounds.job(Ask, options | {"dictionary": []}), staged)
    after = Earlier(options, staged, service)
    after.read()
    alone = options | {option: record.added.get(option, []) for option in EARLIER_FILES}
    brought = Earlier(alone, staged, service).tags
    if not brought:
        raise InputError("no word of the new files has a tag, so they would teach nothing")
    record.tags = [tag for tag in after.tags if tag not in before.tags]
    with project.labelling.state() as state:
        _refuse_second_meanings([tag for tag in brought if tag in before.tags], record, state)
        new = [tag for tag in record.tags if not state.tags.find(tag, record.tags_version)]
        state.tags.check_count(len(new))
        project.labelling.add(record)
        project.earlier = after
    return new


def _refuse_second_meanings(names: list[str], record: FilesChange, state: State) -> None:
    """A name that has passed from one tag to another could mean either in a new file."""
    for name in names:
        in_files = state.tags.name_from_file(name)
        if in_files != state.tags.current_name(name, record.tags_version):
            raise Conflict(
                f"{excerpt(name)} means {excerpt(in_files)} in the earlier files, and another tag "
                "has been given that name since. Call it otherwise in the new file, and then "
                "merge it into the tag that you mean"
            )
