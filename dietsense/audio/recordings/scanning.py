"""Slide a user's model over a recording of any length, in constant memory.

The recording is encoded once, in stretches as long as the model's training clips. About every half
second, the frames of one clip length around that moment are pooled and classified.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dietsense.audio.encoders.encoders import LoadedEncoders, chosen_engines, encoding_threads
from dietsense.audio.encoders.settings import WHISPER_RATE, FeatureSettings
from dietsense.audio.model import AudioModel
from dietsense.audio.recordings.loudness import Loudness, Meter
from dietsense.audio.recordings.scans import STEP_SECONDS, Scan, expected_stretches, stretches
from dietsense.networks.own import naming
from dietsense.runtime import Runtime, map_in_threads

_SHORTEST_STRETCH, _LONGEST_STRETCH = 0.16, 30


@dataclass(frozen=True)
class _Step:
    """`frames` are the step's own and `stretch` its whole stretch's, per feature set. A silent stretch has none."""

    audible: bool
    frames: list[np.ndarray]
    stretch: list[np.ndarray]


_Window = tuple[_Step, list[np.ndarray]]


def scan_with_model(model: AudioModel, file: Path, runtime: Runtime) -> Scan:
    """Return the `model`'s scan of the recording in `file`, made on the `runtime`.

    The scores are each class's probability, and then the sound's novelty score. In silence, all are 0.
    """
    # Features depend on a clip's length, so a stretch has the length in which training clips were encoded.
    usual = model.training.clip_seconds
    assert usual
    stretch = max(_SHORTEST_STRETCH, usual / math.ceil(usual / _LONGEST_STRETCH))
    length = max(1, round(stretch / STEP_SECONDS))
    step = stretch / length
    loudness, seconds = _measure(file, stretch, step)
    scores = np.zeros((len(loudness.peaks), len(model.classes) + 1), np.float32)
    steps = _steps(model, file, loudness.audible, length, step, runtime)
    done = 0
    for batch in _batched(_windows(steps, length), 16):
        if audible := [index for index, (centre, _) in enumerate(batch) if centre.audible]:
            bags_by_window = [bags for centre, bags in batch if centre.audible]
            bags_by_set = list(zip(*bags_by_window, strict=True))
            scores[done:][audible] = np.column_stack(model.recognise(bags_by_set))
        done += len(batch)
    return Scan(scores, loudness, seconds, step, engines=chosen_engines(model.features_on(runtime), runtime))


def _measure(file: Path, stretch: float, step: float) -> tuple[Loudness, float]:
    """A first pass, as the whole recording decides what is silence."""
    meter = Meter(step)
    samples = 0

    def parts() -> Iterator[Loudness]:
        nonlocal samples
        for sound in stretches(file, WHISPER_RATE, stretch):
            samples += len(sound)
            yield meter(sound)

    return Loudness.joined(parts()), samples / WHISPER_RATE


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
            if centre.audible and len(around) == length:
                yield centre, [np.concatenate(set_frames) for set_frames in zip(*around, strict=True)]
            else:
                yield centre, centre.stretch


def _steps(
    model: AudioModel, file: Path, audible: np.ndarray, length: int, step: float, runtime: Runtime
) -> Iterator[_Step]:
    """Every step of the recording with its frames, encoded in stretches of `length` steps."""

    def steps_of(stretch: tuple[np.ndarray, ...]) -> list[_Step]:
        """From a stretch's mask of audible steps, followed by its samples at each of the model's rates."""
        mask, *sounds = stretch
        bags = []
        if mask.any():
            by_rate = zip(model.rates, sounds, strict=True)
            filled = {rate: _filled(samples, step * rate, mask, length) for rate, samples in by_rate}
            with naming(file):
                bags = LoadedEncoders(model.features_on(runtime), runtime)(filled)
        sets = list(zip(bags, model.features, strict=False))
        if any(settings.is_one_vector for settings in model.features):  # it cannot be divided among the steps
            sets = []
        return [
            _Step(is_audible, [_frames_at(bag, settings, index, step, length) for bag, settings in sets], bags)
            for index, is_audible in enumerate(mask)
        ]

    masks = (audible[first : first + length] for first in range(0, len(audible), length))
    streams = [stretches(file, rate, length * step) for rate in model.rates]
    encoded = map_in_threads(steps_of, zip(masks, *streams, strict=False), encoding_threads(model.features, runtime))
    for steps in runtime.track(file.name, encoded, expected_stretches(file, length * step)):
        yield from steps


def _filled(samples: np.ndarray, per_step: float, audible: np.ndarray, length: int) -> np.ndarray:
    """A whole stretch, with its silent and missing parts filled by its own sound, as no training clip is half empty."""
    keep = np.repeat(audible, int(np.ceil(per_step)))[: len(samples)]
    filled = np.resize(samples[: len(keep)][keep], round(length * per_step))
    filled[: len(keep)][keep] = samples[: len(keep)][keep]
    return filled


def _frames_at(bag: np.ndarray, settings: FeatureSettings, index: int, step: float, length: int) -> np.ndarray:
    """The frames whose centre lies in one of the stretch's `length` steps, or else the nearest one."""
    if settings.changes:  # an own encoder need not state its step
        centres = (np.arange(len(bag)) + 0.5) * length * step / len(bag)
    else:
        centres = np.arange(len(bag)) * settings.step + (settings.window or settings.step) / 2
    first, last = np.searchsorted(centres, [index * step, (index + 1) * step])
    first = min(first, len(bag) - 1)
    return bag[first : max(last, first + 1)]
