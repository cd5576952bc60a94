"""All of a labelling's labels, with those of its earlier files: finding them, and counting them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Literal

from syntope.labellings.state import SentenceLabel, Tokens
from syntope.pages.wording import for_page
from syntope.server.bodies import Json, for_searching
from syntope.server.labelling.project import Project
from syntope_core.errors import InputError, explain

Shown = Literal["words", "skipped", "sentences"]
LABELS_A_PAGE = 50


@dataclass(frozen=True)
class AllLabels:
    """The earlier labels, and then the answers in the order in which they were given."""

    words: dict[str, list[str]]
    sentences: dict[Tokens, SentenceLabel]
    answered: set[str | Tokens]  # the others are only in earlier files
    tags_version: int
    problem: str | None  # why the earlier files cannot be read

    @classmethod
    def read(cls, project: Project) -> "AllLabels":
        earlier, problem = project.earlier, None
        try:
            earlier = project.read_earlier()
        except (InputError, OSError) as error:
            problem = for_page(explain(error))
        with project.labelling.state() as state:
            own = {word: state.word(word) or [] for word in [*state.skipped, *state.labelled]}
            answered = [tokens for tokens, answers in state.of_sentence.items() if answers]
            answered.sort(key=lambda tokens: state.of_sentence[tokens][-1].time)
            if problem:
                words, sentences = own, state.sentences()
            else:
                inherited = earlier.words(state)
                words = inherited | {w: tags for w, tags in own.items() if w not in inherited}
                known = dict.fromkeys([*earlier.sentences(), *answered])
                sentences = {tokens: earlier.sentence(tokens, state) for tokens in known}
            sentences = {tokens: label for tokens, label in sentences.items() if any(label.tags)}
            return cls(words, sentences, {*own, *answered}, state.tags.version, problem)

    def counts(self) -> tuple[Counter[str], Counter[str]]:
        """For each tag, its words and its tokens."""
        of_words = Counter(tag for tags in self.words.values() for tag in tags)
        return of_words, Counter(tag for it in self.sentences.values() for tag in it.tags if tag)

    def page(self, shown: Shown, query: str, tag: str, offset: int) -> Json:
        """The labels whose words hold `query` and that have `tag`. The newest come first."""
        wanted = for_searching(query.strip())

        def matches(text: str, tags: Iterable[str | None]) -> bool:
            return (not tag or tag in tags) and wanted in for_searching(text)

        def matches_in(tokens: Tokens, label: SentenceLabel) -> bool:
            """A word and a tag must be found at the same token."""
            if " " in wanted or not tag:
                return matches(" ".join(tokens), label.tags)
            return any(matches(form, [own]) for form, own in zip(tokens, label.tags, strict=True))

        words = [word for word, tags in reversed(self.words.items()) if matches(word, tags)]
        words.sort(key=lambda word: for_searching(word) != wanted)
        labelled = [word for word in words if self.words[word]]
        skipped = [word for word in words if not self.words[word]]
        sentences = [it for it, label in reversed(self.sentences.items()) if matches_in(it, label)]
        span = slice(offset, offset + LABELS_A_PAGE)
        if shown == "sentences":
            rows = [
                {"sentence": it, "is_earlier": it not in self.answered} | asdict(self.sentences[it])
                for it in sentences[span]
            ]
        else:
            rows = [
                {"word": word, "tags": self.words[word], "is_earlier": word not in self.answered}
                for word in (labelled if shown == "words" else skipped)[span]
            ]
        return {
            "labels": rows,
            "found": {"words": len(labelled), "skipped": len(skipped), "sentences": len(sentences)},
            "tags_version": self.tags_version,
            "problem": self.problem,
        }
