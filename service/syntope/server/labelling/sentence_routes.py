"""A labelling's page Sentences, and what it asks for. Its answers go where all answers do."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from syntope.server.bodies import Json, Offset
from syntope.server.labelling import pages, sentences
from syntope.server.labelling.project import CurrentProject

router = APIRouter()
Short = Annotated[str, Query(max_length=64)]


@router.get("/labels/{labelling}/sentences", include_in_schema=False)
def page(project: CurrentProject) -> HTMLResponse:
    return pages.framed(project, "labelling_sentences.html")


@router.get("/v1/labels/{labelling}/sentences")
def sentences_to_correct(
    project: CurrentProject, labeller: Short = "", showing: Short = ""
) -> Json:
    """Get a labeller's next tagged sentences. Each tag is a place in `names`."""
    return sentences.offer(project, labeller, showing)


@router.get("/v1/labels/{labelling}/sentences/done")
def sentences_done(project: CurrentProject, skipped: bool = False, offset: Offset = 0) -> Json:
    """Get ten of the sentences that were confirmed, corrected or skipped, newest first."""
    with project.labelling.state() as state:
        return sentences.done(state, skipped, offset)


@router.get("/v1/labels/{labelling}/sentences/{answer}")
def reopen_sentence(project: CurrentProject, answer: str) -> Json:
    """Get the sentence of an answer, with its labels, and the tagger's tags where it has none."""
    return sentences.reopened(project, answer)
