"""Slide a model over a recording of any length, in constant memory.

The recording is encoded once, in stretches as long as the model's training clips. About every half
second, the frames of one clip length around that moment are pooled and classified.
"""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

import dietsense
from dietsense.audio.decoding import open_audio, promised_seconds, stated_seconds, stream_audio
from dietsense.audio.encoders.encoders import encode_all, lanes_for, with_weights
from dietsense.audio.encoders.settings import FeatureSettings
from dietsense.audio.model import AudioModel
from dietsense.audio.recordings.loudness import BANDS, Listener
from dietsense.errors import UsageError
from dietsense.runtime import Runtime, in_lanes
from dietsense.storage.intake import Intake, take_in
from dietsense.storage.store import Arrays, Store

_STRETCH_SECONDS = (0.5, 30)
_STEP_SECONDS = 0.5


@dataclass(frozen=True)
class Scan:
    """One row per `step` seconds: class `probabilities` (all 0 in silence) and a coarse Mel `spectrum` in dB.

    `stated_seconds` is the length that the file's header gives.
    """

    probabilities: np.ndarray
    spectrum: np.ndarray
    seconds: float
    step: float
    stated_seconds: float = 0

    @property
    def audible(self) -> np.ndarray:
        return self.probabilities.sum(axis=1) > 0


@dataclass(frozen=True)
class Scans:
    """The scans of some recordings, read from the cache one at a time."""

    store: Store
    recordings: Intake

    def __iter__(self) -> Iterator[tuple[str, Scan]]:
        for name, key in self.recordings.keys.items():
            own = self.store.get(key)
            lengths = (float(own[length]) for length in ("seconds", "step", "stated_seconds"))
            yield name, Scan(own["probabilities"], own["spectrum"], *lengths)


def scan_recordings(model: AudioModel, files: dict[str, Path], runtime: Runtime) -> Scans:
    """Scan the recordings that this model has not scanned before."""
    if not model.classes:
        raise UsageError(f"A timeline needs a model of classes; this one predicts the quantity '{model.target}'.")
    store = Store.cached("recordings", {"model": model.fingerprint(), "release": dietsense.__version__})
    for settings in model.features:
        with_weights(settings, runtime)
    progress = None if runtime.scheduler else runtime.progress
    scan = partial(_scan, model, replace(runtime.for_worker(), progress=progress))
    return Scans(store, take_in(files, open_audio, runtime).fill("Recordings", [store], scan, runtime))


@dataclass(frozen=True)
class _Step:
    """`frames` are the step's own and `stretch` its whole stretch's, per feature set. A silent stretch has none."""

    audible: bool
    frames: list[np.ndarray]
    stretch: list[np.ndarray]
    spectrum: np.ndarray
    seconds: float


_Window = tuple[_Step, list[np.ndarray]]


def _scan(model: AudioModel, runtime: Runtime, key: str, file: Path) -> list[Arrays]:
    # Features depend on a clip's length, so a stretch has exactly the training length, in whole steps.
    stretch = float(np.clip(model.training.clip_seconds, *_STRETCH_SECONDS))
    length = round(stretch / _STEP_SECONDS)
    step = stretch / length
    # Python's own buffers: hours of small arrays would fragment the heap between the network's large ones.
    chances, spectra, seconds = bytearray(), bytearray(), 0.0
    for batch in _batched(_windows(_steps(model, file, length, step, runtime), length), 16):
        probabilities = np.zeros((len(batch), len(model.classes)), np.float32)
        if heard := [index for index, (centre, _) in enumerate(batch) if centre.audible]:
            bags = [[batch[i][1][which] for i in heard] for which in range(len(model.features))]
            probabilities[heard] = model.readout.probabilities(model.decisions(bags))
        chances += probabilities.tobytes()
        spectra += np.array([centre.spectrum for centre, _ in batch], np.int8).tobytes()
        seconds += sum(centre.seconds for centre, _ in batch)
    arrays: dict[str, np.ndarray] = {
        "probabilities": np.frombuffer(chances, np.float32).reshape(-1, len(model.classes)),
        "spectrum": np.frombuffer(spectra, np.int8).reshape(-1, BANDS),
        "seconds": np.array(seconds),
        "step": np.array(step),
        "stated_seconds": np.array(promised_seconds(file)),
    }
    return [arrays]


def _batched(windows: Iterator[_Window], size: int) -> Iterator[list[_Window]]:
    return iter(lambda: list(itertools.islice(windows, size)), [])


def _windows(steps: Iterable[_Step], length: int) -> Iterator[_Window]:
    """Each step, with the bags of the `length` steps around it.

    Whisper's frames depend on their place in the stretch, so a bag must hold each place once.
    Next to silence or an end, that makes it the step's own stretch.
    """
    before = (length - 1) // 2
    window: deque[_Step | None] = deque([None] * before, maxlen=length)
    for step in itertools.chain(steps, [None] * (length - 1 - before)):
        window.append(step)
        if len(window) == length and (centre := window[before]):
            around = [step.frames for step in window if step and step.frames]
            whole = centre.audible and len(around) == length
            yield centre, [np.concatenate(own) for own in zip(*around, strict=True)] if whole else centre.stretch


def _steps(model: AudioModel, file: Path, length: int, step: float, runtime: Runtime) -> Iterator[_Step]:
    rates = model.rates
    streams = zip(*(_stretches(stream_audio(file, rate), round(length * step * rate)) for rate in rates), strict=False)
    with open_audio(file) as container:
        expected = int(np.ceil(stated_seconds(container) / (length * step)))
    listen = Listener(rates[0], step)

    def steps_of(stretches: tuple[np.ndarray, ...]) -> list[_Step]:
        seconds, bags, steps = len(stretches[0]) / rates[0], [], []
        audible, spectra = listen(stretches[0], min(length, int(np.ceil(seconds / step))))
        if audible.any():
            filled = {
                rate: _filled(own, step * rate, audible, length) for rate, own in zip(rates, stretches, strict=True)
            }
            bags = encode_all(filled, model.features, runtime)
        for index, spectrum in enumerate(spectra):
            frames = [
                _frames_at(bag, settings, index, step) for bag, settings in zip(bags, model.features, strict=False)
            ]
            steps.append(_Step(audible[index], frames, bags, spectrum, min(step, seconds - index * step)))
        return steps

    lanes = lanes_for(model.features, runtime)
    for steps in runtime.track(file.name, in_lanes(steps_of, streams, lanes), expected):
        yield from steps


def _filled(samples: np.ndarray, per_step: float, audible: np.ndarray, length: int) -> np.ndarray:
    """A whole stretch, with its silent and missing parts filled by its own sound, as no training clip is half empty."""
    keep = np.repeat(audible, int(np.ceil(per_step)))[: len(samples)]
    filled = np.resize(samples[: len(keep)][keep], round(length * per_step))
    filled[: len(keep)][keep] = samples[: len(keep)][keep]
    return filled


def _stretches(blocks: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    rest = np.zeros(0, np.float32)
    for block in blocks:
        rest = np.concatenate([rest, block])
        while len(rest) >= size:
            yield rest[:size]
            rest = rest[size:]
    if len(rest):
        yield rest


def _frames_at(bag: np.ndarray, settings: FeatureSettings, index: int, step: float) -> np.ndarray:
    """The frames whose centre lies in a step of the stretch, or else the nearest one."""
    centres = np.arange(len(bag)) * settings.step + (settings.window or settings.step) / 2
    first, last = np.searchsorted(centres, [index * step, (index + 1) * step])
    first = min(first, len(bag) - 1)
    return bag[first : max(last, first + 1)]
