"""The bundled detector: whether there is eating, from the first layers of Whisper and a kernel machine."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, TypeVar

import msgspec
import numpy as np
import scipy

from dietsense.audio.encoders.encoders import weights_of, with_weights
from dietsense.audio.encoders.settings import WHISPER_RATE, FeatureSettings
from dietsense.audio.encoders.whisper import WhisperSummaryNetwork, levelled_mel
from dietsense.audio.recordings.loudness import Loudness, Meter
from dietsense.audio.recordings.scans import STEP_SECONDS, Scan, expected_stretches, stretches
from dietsense.errors import WeightsError
from dietsense.networks.backends import choose, load
from dietsense.runtime import Runtime, map_in_threads
from dietsense.storage.files import PathLike
from dietsense.storage.formats import Format
from dietsense.storage.models import SavedModel

if TYPE_CHECKING:
    from torch import Tensor

BUNDLED = Path(__file__).parents[1] / "bundled"
PIECE_STEPS = 6
PIECE_SAMPLES = round(PIECE_STEPS * STEP_SECONDS * WHISPER_RATE)
#: Pieces that go through the network together.
BATCH = 8

Rows = TypeVar("Rows", np.ndarray, "Tensor")


@dataclass(frozen=True)
class DetectorRecord:
    """The network, how many of its layers are run, and the credits of the sounds that it learnt from."""

    features: FeatureSettings
    layers: Annotated[int, msgspec.Meta(ge=0)]
    credits: list[str]


@dataclass(frozen=True)
class Detector(SavedModel, DetectorRecord):
    """A piece's log odds of eating are `closeness`((its `summaries` − mean) / scale, centres) @ weights + bias."""

    FORMAT: ClassVar = Format("detector", DetectorRecord, "Install dietsense again.")

    @classmethod
    def load(cls, path: PathLike = BUNDLED) -> "Detector":
        return cls._read(path)

    def _misfit(self) -> str | None:
        return None if self.arrays.keys() == {"mean", "scale", "centres", "weights", "bias"} else "layers"

    def beside_others(self, runtime: Runtime) -> Runtime:
        """The runtime without a lone `--weights` file that is another network's."""
        if runtime.weights and Path(runtime.weights).is_file():
            try:
                with_weights(self.features, runtime)
            except WeightsError:
                return replace(runtime, weights=None)
        return runtime

    def network(self, runtime: Runtime) -> WhisperSummaryNetwork:
        """It runs in the runtime's precision, whichever the detector was trained in."""
        return summary_network(self.features, self.layers, runtime)

    def probabilities(self, pieces: np.ndarray, runtime: Runtime) -> np.ndarray:
        """The probability of eating in each of (pieces, samples)."""
        own = self.arrays
        scaled = (summaries(pieces, self.network(runtime), runtime) - own["mean"]) / own["scale"]
        return np.asarray(scipy.special.expit(closeness(scaled, self._centres) @ own["weights"] + own["bias"]))

    @cached_property
    def _centres(self) -> np.ndarray:
        return self.arrays["centres"].astype(np.float32)

    def scan(self, file: Path, runtime: Runtime) -> Scan:
        """The one score is the probability of eating. It is 0 in a piece that is silent or wholly steady."""
        meter, chances, samples = Meter(STEP_SECONDS), bytearray(), 0

        def judge(stretch: np.ndarray) -> tuple[Loudness, np.ndarray, int]:
            loudness, pieces = meter(stretch), pieces_of(stretch)
            own, busy = np.zeros(len(pieces), np.float32), np.flatnonzero(_by_piece(loudness.eventful))
            if len(busy):
                own[busy] = self.probabilities(pieces[busy], runtime)
            return loudness, own[: -(-len(loudness.peaks) // PIECE_STEPS)], len(stretch)

        def parts() -> Iterator[Loudness]:
            nonlocal samples
            seconds = BATCH * PIECE_SAMPLES / WHISPER_RATE
            sound = stretches(file, WHISPER_RATE, seconds, least=PIECE_SAMPLES)
            judged = map_in_threads(judge, sound, runtime.encoding_threads())
            for loudness, own, size in runtime.track(file.name, judged, expected_stretches(file, seconds)):
                chances.extend(own.tobytes())
                samples += size
                yield loudness

        loudness = Loudness.joined(parts())
        eating = np.repeat(np.frombuffer(chances, np.float32) * _by_piece(loudness.audible), PIECE_STEPS)
        network = self.network(runtime)
        engines = {network.name: choose(network, runtime, runtime.precision).record()}
        return Scan(
            eating[: len(loudness.peaks), None], loudness, samples / WHISPER_RATE, STEP_SECONDS, engines=engines
        )


def summary_network(features: FeatureSettings, layers: int, runtime: Runtime) -> WhisperSummaryNetwork:
    """The first `layers` of the Whisper that `features` names, with the weights that the `runtime` finds."""
    return WhisperSummaryNetwork("detector", weights_of(features, runtime), features.net, layers, PIECE_SAMPLES)


def summaries(pieces: np.ndarray, network: WhisperSummaryNetwork, runtime: Runtime) -> np.ndarray:
    """From (pieces, samples) to each piece's means, then deviations, of the network's layers and their input."""
    return load(network, runtime, runtime.precision)(levelled_mel(pieces))


def closeness(first: Rows, second: Rows) -> Rows:
    """The Gaussian kernel exp(−|x − y|² / features) between all rows of two arrays."""
    squares = (first * first).sum(1)[:, None] + (second * second).sum(1) - 2 * first @ second.T
    return math.e ** (-squares / first.shape[1])


def pieces_of(samples: np.ndarray) -> np.ndarray:
    """(pieces, samples). The last piece reaches back into the one before it, and a lone short one is looped."""
    last = max(0, len(samples) - PIECE_SAMPLES)
    starts = [*range(0, last, PIECE_SAMPLES), last]
    return np.stack([np.resize(samples[start : start + PIECE_SAMPLES], PIECE_SAMPLES) for start in starts])


def _by_piece(marks: np.ndarray) -> np.ndarray:
    """Whether each piece has a marked step."""
    marked = np.logical_or.reduceat(marks, np.arange(0, len(marks), PIECE_STEPS))
    marked[-1] = marks[-PIECE_STEPS:].any()
    return marked
