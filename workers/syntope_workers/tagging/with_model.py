"""A tagger that runs a pretrained model on the actors."""

from dataclasses import dataclass, replace

from syntope_core.models.request import ModelRequest
from syntope_core.tagging.in_context.contextual import ContextualModel
from syntope_core.tagging.tagger import PortableTagger
from syntope_workers.models.loading import loaded_model
from syntope_workers.runtime.calls import ActorCache
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.placement import Workload
from syntope_workers.tagging.tagger import ActorTagger

# From seconds to minutes of a model on one core. A larger corpus has fewer, larger shards.
_SMALLEST_SHARD, _LARGEST_SHARD = 128 << 10, 1 << 20
_SHARDS_WANTED = 1024


@dataclass(frozen=True)
class TaggerWithModel(ActorTagger):
    """Each actor loads the model once."""

    request: ModelRequest

    def loaded_on(self, actor: ActorCache) -> PortableTagger:
        from syntope_core.tagging.in_context.layer_reader import with_reader

        model = self.portable.model
        assert isinstance(model, ContextualModel)
        ready = with_reader(model, loaded_model(actor, self.request), self.request.name)
        return replace(self.portable, model=ready)

    def workload(self, n_bytes: int) -> Workload:
        return Workload(model_text_bytes=n_bytes)

    def device(self, wanted: Device) -> Device:
        return wanted

    def shard_size(self, n_bytes: int) -> int | None:
        return min(max(n_bytes // _SHARDS_WANTED, _SMALLEST_SHARD), _LARGEST_SHARD)
