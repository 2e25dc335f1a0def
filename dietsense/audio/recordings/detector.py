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
from dietsense.networks.backends import engines_of, load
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
        """Return the detector in the folder `path`, which is the bundled one by default."""
        return cls._read(path)

    def _misfit(self) -> str | None:
        return None if self.arrays.keys() == {"mean", "scale", "centres", "weights", "bias"} else "layers"

    def beside_others(self, runtime: Runtime) -> Runtime:
        """Return the `runtime` without a lone `--weights` file that is another network's."""
        if runtime.weights and Path(runtime.weights).is_file():
            try:
                with_weights(self.features, runtime)
            except WeightsError:
                return replace(runtime, weights=None)
        return runtime

    def network(self, runtime: Runtime) -> WhisperSummaryNetwork:
        """Return the detector's network, with the weights that the `runtime` finds.

        It runs in the runtime's precision, whichever the detector was trained in.
        """
        return summary_network(self.features, self.layers, runtime)

    def probabilities(self, pieces: np.ndarray, runtime: Runtime) -> np.ndarray:
        """Return the probability of eating in each of the (pieces, samples) `pieces`, encoded on the `runtime`."""
        vectors = summaries(pieces, self.network(runtime), runtime)
        scaled = (vectors - self.arrays["mean"]) / self.arrays["scale"]
        log_odds = closeness(scaled, self._centres) @ self.arrays["weights"] + self.arrays["bias"]
        return np.asarray(scipy.special.expit(log_odds))

    @cached_property
    def _centres(self) -> np.ndarray:
        return self.arrays["centres"].astype(np.float32)

    def scan(self, file: Path, runtime: Runtime) -> Scan:
        """Return the scan of the recording in `file`, made on the `runtime`.

        Its one score is the probability of eating, which is 0 in a piece that is silent or wholly steady.
        """
        meter = Meter(STEP_SECONDS)
        probability_bytes = bytearray()
        samples = 0

        def scan_stretch(stretch: np.ndarray) -> tuple[Loudness, np.ndarray, int]:
            loudness = meter(stretch)
            pieces = pieces_of(stretch)
            probabilities = np.zeros(len(pieces), np.float32)
            eventful = np.flatnonzero(_by_piece(loudness.eventful))
            if len(eventful):
                probabilities[eventful] = self.probabilities(pieces[eventful], runtime)
            piece_count = math.ceil(len(loudness.peaks) / PIECE_STEPS)
            return loudness, probabilities[:piece_count], len(stretch)

        def parts() -> Iterator[Loudness]:
            nonlocal samples
            seconds = BATCH * PIECE_SAMPLES / WHISPER_RATE
            sound = stretches(file, WHISPER_RATE, seconds, least=PIECE_SAMPLES)
            scanned = map_in_threads(scan_stretch, sound, runtime.encoding_threads())
            for loudness, probabilities, size in runtime.track(file.name, scanned, expected_stretches(file, seconds)):
                probability_bytes.extend(probabilities.tobytes())
                samples += size
                yield loudness

        loudness = Loudness.joined(parts())
        eating = np.repeat(np.frombuffer(probability_bytes, np.float32) * _by_piece(loudness.audible), PIECE_STEPS)
        return Scan(
            scores=eating[: len(loudness.peaks), None],
            loudness=loudness,
            seconds=samples / WHISPER_RATE,
            step=STEP_SECONDS,
            engines=engines_of(self.network(runtime), runtime, runtime.precision),
        )


def summary_network(features: FeatureSettings, layers: int, runtime: Runtime) -> WhisperSummaryNetwork:
    """Return the first `layers` of the Whisper that `features` names, with the weights that the `runtime` finds."""
    return WhisperSummaryNetwork("detector", weights_of(features, runtime), features.net, layers, PIECE_SAMPLES)


def summaries(pieces: np.ndarray, network: WhisperSummaryNetwork, runtime: Runtime) -> np.ndarray:
    """Return a vector for each of the (pieces, samples) `pieces`, from the `network` on the `runtime`.

    It has the means, and then the deviations, of the network's layers and their input.
    """
    return load(network, runtime, runtime.precision)(levelled_mel(pieces))


def closeness(first: Rows, second: Rows) -> Rows:
    """Return the Gaussian kernel exp(−|x − y|² / features) between each row of `first` and each of `second`."""
    squares = (first * first).sum(1)[:, None] + (second * second).sum(1) - 2 * first @ second.T
    return math.e ** (-squares / first.shape[1])


def pieces_of(samples: np.ndarray) -> np.ndarray:
    """Return the `samples` cut into (pieces, samples).

    The last piece reaches back into the one before it, and a lone short one is looped.
    """
    last = max(0, len(samples) - PIECE_SAMPLES)
    starts = [*range(0, last, PIECE_SAMPLES), last]
    return np.stack([np.resize(samples[start : start + PIECE_SAMPLES], PIECE_SAMPLES) for start in starts])


def _by_piece(marks: np.ndarray) -> np.ndarray:
    """Whether each piece has a marked step."""
    marked = np.logical_or.reduceat(marks, np.arange(0, len(marks), PIECE_STEPS))
    marked[-1] = marks[-PIECE_STEPS:].any()
    return marked
