"""An actor loads a model once, and only then imports torch."""

from dataclasses import replace
from typing import Any

from syntope_core.models.request import (
    Medium,
    ModelDescription,
    ModelRequest,
)
from syntope_workers.runtime.calls import ActorCache


def loaded_model(actor: ActorCache, request: ModelRequest) -> Any:
    """The actor's copy of a model, which is loaded on first use."""
    if request not in actor.models:
        from syntope_core.models.loading import load

        actor.models[request] = load(request, actor.device)
    return actor.models[request]


def describe(
    actor: ActorCache, request: ModelRequest, medium: Medium, softmax: bool
) -> ModelDescription:
    """Load a model. Later calls may name it by the commit that its revision stood for."""
    model = loaded_model(actor, request)
    description: ModelDescription = model.description(medium, softmax)
    actor.models[replace(request, revision=description.revision)] = model
    return description


def device_of(actor: ActorCache) -> str:
    return actor.device
