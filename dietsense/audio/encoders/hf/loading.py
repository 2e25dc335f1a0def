"""Build an `hf:` model from the classes that transformers ships. transformers itself is given no file to open."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from dietsense.audio.encoders.hf.files import Configuration, weight_files
from dietsense.errors import DietsenseError, UsageError, WeightsError
from dietsense.networks.loading import once_per_process
from dietsense.networks.weights import Weights
from dietsense.runtime import all_cores, full_memory

_SOUND_INPUTS = ("input_values", "input_features")
#: Only training uses it, and many checkpoints lack it.
_UNUSED = "masked_spec_embed"
#: The Audio Spectrogram Transformer, whose states are patches and not frames.
AST = "audio-spectrogram-transformer"

_LOADING = threading.RLock()  # transformers changes PyTorch's defaults while it builds a model
_RUNNING = threading.Lock()


@contextmanager
def quietly(net: str) -> Iterator[None]:
    """Keep transformers silent within the block, and turn its errors into one line about the model `net`."""
    with _LOADING, warnings.catch_warnings(action="ignore"):
        verbosity = transformers.logging.get_verbosity()
        showed_progress = transformers.logging.is_progress_bar_enabled()
        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity(logging.CRITICAL)
        try:
            yield
        except Exception as error:
            if isinstance(error, DietsenseError) or full_memory(error):
                raise
            cause = " ".join(str(error).split())[:200].rstrip(".")
            raise UsageError(f"{net} cannot run as an audio encoder ({type(error).__name__}: {cause}).") from error
        finally:
            transformers.logging.set_verbosity(verbosity)
            if showed_progress:
                transformers.logging.enable_progress_bar()


def depth_of(configuration: Configuration) -> int:
    """Return how many layers the encoder of this `configuration` has. It needs no weights."""
    with quietly(configuration.net), torch.device("meta"):
        config = _config(configuration)
        encoder = _encoder_of(transformers.MODEL_MAPPING[type(config)](config), configuration.net)
        return int(encoder.config.num_hidden_layers)


def load_encoder(net: str, weights: Weights) -> Any:
    """Return the part of the model `net` that encodes sound, in fp32. `weights` are those of its folder."""
    state: dict[str, Tensor] = {}
    for file in weight_files(weights.path):
        state |= Weights(file, weights.sha256).tensors()
    with quietly(net):
        config = _config(Configuration.read(net, weights.path))
        model, loaded = transformers.MODEL_MAPPING[type(config)].from_pretrained(
            None,
            config=config,
            state_dict=state,
            dtype=torch.float32,
            ignore_mismatched_sizes=True,  # they are refused below, by name
            output_loading_info=True,
        )
        encoder = _encoder_of(model, net)
    prefix = next(name for name, part in model.named_modules() if part is encoder)
    for name in sorted([*loaded["missing_keys"], *(mismatch[0] for mismatch in loaded["mismatched_keys"])]):
        if name.startswith(prefix) and not name.endswith(_UNUSED):
            raise WeightsError(f"The weights of {net} do not fit it: '{name}' is missing or has another shape.")
    for part in encoder.modules():
        if isinstance(part, transformers.PreTrainedModel):
            part.loss_function = None  # tracing reads every property, and this one would warn
    return encoder.eval().requires_grad_(False)


def _config(configuration: Configuration) -> Any:
    kind = configuration.model.get("model_type")
    if not isinstance(kind, str) or kind not in transformers.CONFIG_MAPPING:
        raise UsageError(
            f"{configuration.net} is a '{kind}' model, which transformers {transformers.__version__} does not have."
        )
    config = transformers.CONFIG_MAPPING[kind].from_dict(deepcopy(configuration.model))
    if type(config) not in transformers.MODEL_MAPPING:
        raise _no_encoder(configuration.net, kind)
    return config


def _encoder_of(model: Any, net: str) -> Any:
    """The innermost part that takes sound: Whisper's encoder, say, but all of wav2vec 2.0."""
    parts = [part for part in (model.get_encoder("audio"), model.get_encoder()) if part is not model]
    for part in [*parts, model]:
        takes_sound = isinstance(part, transformers.PreTrainedModel) and part.main_input_name in _SOUND_INPUTS
        if takes_sound and hasattr(part.config, "num_hidden_layers"):
            return part
    raise _no_encoder(net, model.config.model_type)


def _no_encoder(net: str, kind: str) -> UsageError:
    return UsageError(
        f"{net} is no audio encoder of frames: transformers' '{kind}' model has no layers that give them."
    )


@once_per_process
def load_extractor(net: str, weights: Weights) -> Any:
    """Return the feature extractor of the model `net`, whose `weights` are those of its folder."""
    configuration = Configuration.read(net, weights.path)
    with quietly(net):
        named: Any = getattr(transformers, str(configuration.extractor.get("feature_extractor_type")), None)
        if transformers.SequenceFeatureExtractor not in getattr(named, "__mro__", ()):
            named = transformers.FEATURE_EXTRACTOR_MAPPING[type(_config(configuration))]
        extractor = named.from_dict(configuration.extractor)
    if getattr(extractor, "dither", 0):
        extractor.dither = 0.0  # a clip must always get the same features
    return extractor


def model_input(extractor: Any, samples: np.ndarray) -> np.ndarray:
    """Return what the `extractor` makes of a clip's `samples`, as a batch of one, less any end that it masks."""
    made = extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="np")
    values = np.asarray(next(made[name] for name in _SOUND_INPUTS if name in made), np.float32)
    mask = made.get("attention_mask")
    if mask is not None and mask.shape == values.shape[:2]:
        values = values[:, : int(mask.sum())]
    return np.ascontiguousarray(values)


def states_of(encoder: Any, values: Tensor) -> list[Tensor]:
    """Return the `encoder`'s (frames, features) `hidden_states` for the input `values`, and last its output."""
    output = encoder(values, output_hidden_states=True, return_dict=True)
    states = [state[0] for state in (*output.hidden_states, output.last_hidden_state)]
    if encoder.config.model_type != AST:
        return states
    # Two tokens of the whole clip come first. The patches of one moment then become one frame, from low to high.
    config = encoder.config
    bands = (config.num_mel_bins - config.patch_size) // config.frequency_stride + 1
    return [state[2:].unflatten(0, (bands, -1)).transpose(0, 1).flatten(1) for state in states]


class ChosenStates(nn.Module):
    """From a `model_input` to the `states_of` the `encoder` at these `places`, side by side."""

    def __init__(self, encoder: Any, places: tuple[int, ...]) -> None:
        super().__init__()
        self.encoder = encoder
        self.places = places

    def forward(self, values: Tensor) -> Tensor:
        """Some models keep tables from one call to the next, so threads take turns, each on all cores."""
        threads = torch.get_num_threads()
        with _RUNNING:
            torch.set_num_threads(all_cores())
            try:
                states = states_of(self.encoder, values)
            finally:
                torch.set_num_threads(threads)
        return torch.cat([states[place] for place in self.places], dim=1)

    @torch.no_grad()
    def drop_later_layers(self, sample: np.ndarray) -> None:
        """Drop the layers after the last chosen state, as far as that changes nothing for the input `sample`.

        Some models normalise whichever state is their last, and so keep one layer more.
        """
        depth = self.encoder.config.num_hidden_layers
        stacks = [part for part in self.encoder.modules() if isinstance(part, nn.ModuleList) and len(part) == depth]
        if not stacks or max(self.places) >= depth:
            return
        stack = max(stacks, key=lambda part: sum(weight.numel() for weight in part.parameters()))
        layers = list(stack)
        expected = self(torch.from_numpy(sample))
        for kept in range(max(1, *self.places), depth + 1):
            del stack[:]
            stack.extend(layers[:kept])
            if kept == depth or torch.equal(self(torch.from_numpy(sample)), expected):
                return
