"""From the evidence of each step to episodes of eating."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

#: The labels that are no food: eating that the detector vouches for, and a sound between a model's foods.
EATING, UNSURE = "eating", "unsure"
SURE_FROM = 0.6
MAX_PAUSE_SECONDS = 5.0

# Costs are in nats × seconds. With evidence capped at −log(_FLOOR) a second, an episode needs
# about 3 s of clear eating, and a change of food about 5 s.
_FLOOR = 0.02
_START_COST = 5.0
_CHANGE_COST = 20.0


@dataclass(frozen=True)
class Episode:
    """Seconds into the recording. `confidence` is the mean probability of the label, and `eating` that of eating."""

    start: float
    end: float
    label: str
    confidence: float
    eating: float


@dataclass(frozen=True)
class Evidence:
    """A row per `step` of a recording that lasts `seconds`.

    `eating` is the probability of eating, and `detected` the detector's own. `foods` has a column for each of `names`.
    """

    eating: np.ndarray
    detected: np.ndarray
    audible: np.ndarray
    foods: np.ndarray
    names: Sequence[str]
    step: float
    seconds: float


def find_episodes(evidence: Evidence) -> list[Episode]:
    """Decide when there is eating, then which food. An episode starts and ends on sound."""
    audible, step = evidence.audible, evidence.step
    logs = _log(np.stack([1 - evidence.eating, evidence.eating], axis=1))
    logs[~audible] = [0, -0.1]  # a pause says little, but must not draw an episode out
    state = best_path(logs, _START_COST / step)
    for first, last in _runs(~audible):
        if (last - first) * step > MAX_PAUSE_SECONDS:
            state[first:last] = 0
    spans = (first + np.flatnonzero(audible[first:last]) for first, last in _runs(state == 1))
    return [_episode(evidence, own) for steps in spans if len(steps) for own in _by_food(evidence, steps)]


def _by_food(evidence: Evidence, steps: np.ndarray) -> list[np.ndarray]:
    if not evidence.names:
        return [steps]
    foods = evidence.foods[steps]
    relative = foods / np.maximum(foods.max(axis=1, keepdims=True), 1e-9)
    return np.split(steps, np.flatnonzero(np.diff(best_path(_log(relative), _CHANGE_COST / evidence.step))) + 1)


def _episode(evidence: Evidence, steps: np.ndarray) -> Episode:
    chances, eating = (own[steps].mean(axis=0, dtype=np.float64) for own in (evidence.foods, evidence.eating))
    if chances.max(initial=0) >= SURE_FROM:
        label, confidence = evidence.names[int(chances.argmax())], chances.max()
    elif not evidence.names or evidence.detected[steps].mean() >= SURE_FROM:
        label, confidence = EATING, eating
    else:
        label, confidence = UNSURE, chances.max()
    start, end = steps[0] * evidence.step, min((steps[-1] + 1) * evidence.step, evidence.seconds)
    return Episode(round(float(start), 3), round(float(end), 3), label, float(confidence), float(eating))


def best_path(evidence: np.ndarray, change_cost: float) -> np.ndarray:
    """The states that maximise the summed (steps, states) evidence, less a cost per change (Viterbi)."""
    total = np.zeros(evidence.shape[1])
    stays, leaders = np.empty(evidence.shape, bool), np.empty(len(evidence), int)
    for step, row in enumerate(evidence):
        leaders[step] = total.argmax()
        changed = total[leaders[step]] - change_cost
        stays[step] = total >= changed
        total = np.maximum(total, changed) + row
    path, state = np.empty(len(evidence), int), int(total.argmax())
    for step in reversed(range(len(evidence))):
        path[step] = state
        state = state if stays[step, state] else leaders[step]
    return path


def _log(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, _FLOOR))


def _runs(mask: np.ndarray) -> Iterator[tuple[int, int]]:
    """The start and the end (exclusive) of each run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)
