"""Which model to load for a tagger that reads one's vectors."""

import os

from syntope_core.errors import InputError
from syntope_core.models.request import ModelRequest
from syntope_core.tagging.in_context.contextual import ContextualModel
from syntope_core.tagging.tagger import PortableTagger


def request_for(
    tagger: PortableTagger, other_copy: str | None, trust_remote_code: bool
) -> ModelRequest | None:
    """The model at the tagger's own revision, or the `other_copy`. None if it needs no model.

    A file cannot say that a model's code is to be trusted: only its user can.
    """
    model = tagger.model
    if not isinstance(model, ContextualModel):
        if other_copy:
            raise InputError("this tagger was made without a model, so leave the model out")
        return None
    if not model.needs_vectors:
        return None
    source = model.source
    name = other_copy or source.name
    # A folder's fingerprint would change with any new file. The trial vectors check it instead.
    revision = source.revision if name == source.name and not os.path.isabs(name) else None
    return ModelRequest(
        name, revision, source.dtype, trust_remote_code, start_token=source.start_token
    )
