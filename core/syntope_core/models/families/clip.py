"""CLIP, which embeds texts and images in one space."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor, nn

from syntope_core.models.families.encoder import (
    Encoder,
    forward_arguments,
    last_over,
)
from syntope_core.models.model_files import ModelSnapshot
from syntope_core.models.request import Medium
from syntope_core.models.tokens import PaddedBatch


class Clip(Encoder):
    """CLIP: a text tower and an image tower, each pooled to a unit vector in a shared space."""

    family = "clip"

    def __init__(
        self, network: Any, processor: Any, snapshot: ModelSnapshot, missing: Mapping[str, Tensor]
    ) -> None:
        super().__init__(network, processor.tokenizer, snapshot, missing)
        self.processor = processor.image_processor

    @property
    def scale(self) -> float:
        """The learned factor that turns a cosine into a logit."""
        return float(self.network.logit_scale.float().exp())

    def _widths(self, medium: Medium, softmax: bool) -> tuple[int, ...]:
        config = self.network.config
        tower = config.text_config if medium == "text" else config.vision_config
        return (int(tower.hidden_size),) * int(tower.num_hidden_layers + 1)

    def pooled(self, state: Tensor, batch: PaddedBatch) -> Tensor:
        end = self.network.text_model.final_layer_norm(last_over(state, batch.mask))
        return nn.functional.normalize(self.network.text_projection(end).float())

    def softmax_inputs(self, state: Tensor, batch: PaddedBatch, layer: int) -> Tensor:
        return self.scale * self.pooled(state, batch)

    def image_states(self, images: list[Any], layers: Sequence[int]) -> list[Tensor]:
        """(images, patches + 1, d) for each layer of the image tower."""
        pixels = self.processor(images, return_tensors="pt")["pixel_values"]
        pixels = pixels.to(self.device, self.network.dtype)
        hidden_states = self.network.vision_model(pixels, output_hidden_states=True).hidden_states
        return [hidden_states[layer] for layer in layers]

    def pooled_image(self, state: Tensor) -> Tensor:
        """(images, d): the first token's state, projected into the shared space."""
        first = self.network.vision_model.post_layernorm(state[:, 0])
        return nn.functional.normalize(self.network.visual_projection(first).float())

    def _run(self, batch: PaddedBatch, softmax: bool) -> Any:
        return self.network.text_model(**forward_arguments(batch)).hidden_states
