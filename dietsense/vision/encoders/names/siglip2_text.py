"""SigLIP 2's text half, which turns a food's name into a vector."""

from dataclasses import dataclass

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import SiglipTextConfig, SiglipTextModel

from dietsense.networks.loading import once_per_process
from dietsense.networks.network import REFERENCE, Backend, Network
from dietsense.networks.pytorch_engine import load_into
from dietsense.networks.weights import Weights, fetch
from dietsense.runtime import Runtime
from dietsense.vision.encoders.siglip2 import Shape

#: The model was trained on texts padded to this length, and attends to the padding.
_TOKENS = 64


def tokenizer_for(runtime: Runtime) -> Tokenizer:
    """Return the tokenizer among the weights of the `runtime`, or else the published one."""
    return _read_tokenizer(fetch("siglip2-tokenizer", runtime.weights))


@once_per_process
def _read_tokenizer(file: Weights) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(file.path))
    tokenizer.enable_padding(length=_TOKENS, pad_token="<pad>")
    tokenizer.enable_truncation(_TOKENS)
    return tokenizer


@dataclass(frozen=True)
class Siglip2TextNetwork(Network):
    """From (texts, tokens) ids, each below `vocabulary`, to (texts, width) of a model with this `shape`."""

    TOLERANCE = 0.01

    vocabulary: int
    shape: Shape

    def cpu_backends(self) -> tuple[Backend, ...]:
        """A name is encoded once. Converting 1.1 GB of weights would take longer than a usual menu's names do."""
        return (REFERENCE,)

    def sample(self, seed: int) -> np.ndarray:
        return np.random.default_rng(seed).integers(self.vocabulary, size=(4, _TOKENS))

    def module(self) -> nn.Module:
        config = SiglipTextConfig(
            vocab_size=self.vocabulary,
            hidden_size=self.shape.width,
            intermediate_size=4 * self.shape.width,
            num_hidden_layers=self.shape.depth,
            num_attention_heads=self.shape.heads,
            bos_token_id=2,
            eos_token_id=1,
        )
        with torch.device("meta"):
            model = SiglipTextModel(config)
        transformer = getattr(model, "text_model", model)  # transformers dropped the wrapper during version 5
        load_into(transformer, self.weights.tensors("text_model."), "siglip2")
        transformer.embeddings.position_ids = torch.arange(_TOKENS)[None]
        return _Pooled(transformer)


class _Pooled(nn.Module):
    def __init__(self, transformer: nn.Module) -> None:
        super().__init__()
        self.transformer = transformer

    def forward(self, ids: Tensor) -> Tensor:
        vectors: Tensor = self.transformer(input_ids=ids).pooler_output
        return vectors
