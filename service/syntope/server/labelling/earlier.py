"""A labelling's earlier files: the labels and dictionaries that it was given.

They stay the user's own files. Their labels are listed beside the labelling's, and an answer about
the same word or sentence replaces theirs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import polars as pl

from syntope.labellings.state import SentenceLabel, State, Tokens
from syntope.server.service import Service
from syntope_core.arrays import offsets_of
from syntope_core.corpus.shards import Corpus
from syntope_core.corpus.words import Folding
from syntope_core.io.sources import Source
from syntope_core.reading import labels
from syntope_core.reading.labels import LabelFile
from syntope_core.reading.options import Expected, ReadingOptions
from syntope_core.reading.tag_map import TagMap
from syntope_core.tagging.dictionary_tags import DictionaryTags
from syntope_core.tagging.joined_labels import CheckedLabels, join_label_files
from syntope_jobs import specs
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.inputs import Inputs
from syntope_jobs.specs.corpus import EXPECTED_OF_LABELS
from syntope_jobs.specs.tagging import Ask


@dataclass(frozen=True)
class EarlierFile:
    """One file of labels, as it was read."""

    option: str  # that names it, such as "labels" or "fixed"
    source: Source
    reading: ReadingOptions
    members: list[LabelFile]  # an archive has several


class Earlier:
    """Reads a labelling's files as its jobs do, when they are first needed."""

    def __init__(self, options: dict[str, Any], staged: list[str], service: Service) -> None:
        self.options = options
        of_ask = {name: it for name, it in options.items() if name in Ask.model_fields}
        self.spec = specs.validated(Ask, of_ask)
        self.folding: Folding = corpora.folding(self.spec)
        self._service = service
        self._staged = staged
        self._as_read: list[Source] | None = None

    def _inputs(self) -> Inputs:
        return self._service.inputs(self._staged)

    def corpus(self) -> Corpus:
        sources = self._inputs().files(self.spec.corpus)
        return Corpus(tuple(sources), corpora.reading_options(self.spec))

    @cached_property
    def tag_map(self) -> TagMap:
        """The user's own, which applies before any change to the labelling's tags."""
        return corpora.tag_map(self.spec, self._inputs())

    @cached_property
    def files(self) -> list[EarlierFile]:
        self._service.refuse_large(self.spec, self._staged)  # a glob may find more by now
        found = []
        for option, expects in EXPECTED_OF_LABELS.items():
            for source in self._inputs().files(getattr(self.spec, option)):
                reading = self._reading(expects)
                members = list(labels.read(source, reading))
                found.append(EarlierFile(option, source, reading, members))
        return found

    @cached_property
    def _joined(self) -> CheckedLabels:
        members = [member for file in self.files for member in file.members]
        return join_label_files(members, self.spec.label_column, self.folding, self.tag_map)

    @property
    def tags_of_labels(self) -> list[str]:
        return self._joined.labels.tag_names().to_list()

    @cached_property
    def tags(self) -> list[str]:
        """Those of the labels and of the dictionaries."""
        given = self._joined.labels
        tags = set(given.tag_names())
        of_dictionary = DictionaryTags(given, self.tag_map, self.spec.label_column, self.folding)
        for part in self._parts_of_dictionaries():
            tags.update(of_dictionary.entries(part)["tag"].unique())
        of_dictionary.tag_map = TagMap(tuple((tag, (tag,)) for tag in tags))  # as a round has it
        of_dictionary.check()
        return sorted(tags)

    @cached_property
    def _words(self) -> dict[str, list[str]]:
        rows = self._joined.labels.words
        rows = rows.with_columns(word=self.folding.words(rows["word"]))
        tags = pl.col("tag").unique(maintain_order=True)
        return dict(rows.group_by("word", maintain_order=True).agg(tags).iter_rows())

    @cached_property
    def _sentences(self) -> dict[Tokens, SentenceLabel]:
        given = self._joined.labels
        columns = [given.tags, given.lemmas, given.features]
        cells: list[list[str | None]]
        cells = [[None] * len(given.forms) if it is None else it.to_list() for it in columns]
        forms, spans = given.forms.to_list(), pairwise(offsets_of(given.lengths).tolist())
        sentences = {}
        for (start, end), is_whole in zip(spans, self._joined.are_whole.tolist(), strict=True):
            tags, lemmas, features = (column[start:end] for column in cells)
            sentences[tuple(forms[start:end])] = SentenceLabel(tags, lemmas, features, is_whole)
        return sentences

    @cached_property
    def analyses(self) -> set[str]:
        """Which of "lemma" and "features" the files give, of those that are being learnt."""
        found: set[str] = set()
        wanted = self.spec.analyses()
        members = (member for file in self.files for member in file.members)
        for part in chain(members, self._parts_of_dictionaries()) if wanted else ():
            found.update(name for name in wanted if (part.rows[name] != "").any())
            if len(found) == len(wanted):
                break
        return found

    def _parts_of_dictionaries(self) -> Iterator[LabelFile]:
        for source in self._inputs().files(self.spec.dictionary):
            yield from labels.read_dictionary(source, self._reading("dictionary"))

    def _reading(self, expects: Expected) -> ReadingOptions:
        reading = corpora.options_for_labels(self.corpus(), expects, self.spec)
        return replace(reading, analyses=self.spec.analyses())

    def _sources(self) -> list[Source]:
        names = [*self.spec.label_names(), *filter(None, [self.spec.tag_map])]
        return self._inputs().files(names)

    def has_changed(self) -> bool:
        return self._as_read is not None and self._as_read != self._sources()

    def read(self) -> None:
        """Read the files now, so that nobody's answer has to wait for that later."""
        if self._as_read is None:
            self._as_read = self._sources()
        _ = self._words, self._sentences, self.analyses, self.tags

    def words(self, state: State) -> dict[str, list[str]]:
        """The labelled words that no answer has replaced, under the present names of their tags."""
        return {
            word: list(dict.fromkeys(state.tags.name_from_file(tag) for tag in tags))
            for word, tags in self._words.items()
            if not state.replaces_earlier(word)
        }

    def sentence(self, tokens: Tokens, state: State) -> SentenceLabel:
        """A sentence's label: the earlier one, if there is any, with the answers on top."""
        label = self._sentences.get(tokens)
        if label and state.tags.version:
            label = replace(label, tags=[t and state.tags.name_from_file(t) for t in label.tags])
        return state.sentence(tokens, label)

    def sentences(self) -> list[Tokens]:
        return list(self._sentences)
