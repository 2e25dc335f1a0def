"""From a scan's probabilities to episodes of eating."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dietsense.audio.recordings.scanning import Scan
from dietsense.errors import UsageError
from dietsense.foods.keys import food_key

UNSURE = "unsure"
SURE_FROM = 0.6
MAX_PAUSE_SECONDS = 5.0

# Costs are in nats × seconds. With evidence capped at −log(_FLOOR) a second, an episode needs
# about 3 s of clear eating, and a change of food about 5 s.
_FLOOR = 0.02
_START_COST = 5.0
_CHANGE_COST = 20.0


@dataclass(frozen=True)
class Episode:
    """Seconds into the recording. `confidence` is the best food's mean probability; `eating` that of food at all."""

    start: float
    end: float
    label: str
    confidence: float
    eating: float


def background_classes(classes: Sequence[str], named: Sequence[str]) -> list[str]:
    """The classes that are not eating: those `named`, and `No_Food` if the model has it."""
    if unknown := [name for name in named if food_key(name) not in map(food_key, classes)]:
        raise UsageError(f"The model has no class '{unknown[0]}'. Its classes: {', '.join(classes)}.")
    background = [name for name in classes if food_key(name) in map(food_key, (*named, "No_Food"))]
    if classes and len(background) == len(classes):
        raise UsageError("--background names every class of the model, which leaves no food.")
    return background


def background_notes(background: Sequence[str]) -> list[str]:
    warning = "The model has no background class, so every sound counts as eating. Name one with --background."
    return [] if background else [warning]


def find_episodes(scan: Scan, classes: Sequence[str], background: Sequence[str]) -> list[Episode]:
    """Decide when there is eating, then which food. An episode starts and ends on sound."""
    names = [name for name in classes if name not in background]
    foods = scan.probabilities[:, [name in names for name in classes]]
    # The best food against the background. The sum of many unlikely foods must not outvote it.
    best, audible = foods.max(axis=1), scan.audible
    eating = best / np.maximum(best + scan.probabilities.sum(axis=1) - foods.sum(axis=1), 1e-9)
    evidence = _log(np.stack([1 - eating, eating], axis=1))
    evidence[~audible] = [0, -0.1]  # a pause says little, but must not draw an episode out
    state = best_path(evidence, _START_COST / scan.step)
    for first, last in _runs(~audible):
        if (last - first) * scan.step > MAX_PAUSE_SECONDS:
            state[first:last] = 0
    episodes = []
    for first, last in _runs(state == 1):
        steps = first + np.flatnonzero(audible[first:last])
        path = best_path(_log(foods[steps] / np.maximum(best[steps, None], 1e-9)), _CHANGE_COST / scan.step)
        for own in np.split(steps, np.flatnonzero(np.diff(path)) + 1) if len(steps) else []:
            chances = foods[own].mean(axis=0, dtype=np.float64)
            label = names[int(chances.argmax())] if chances.max() >= SURE_FROM else UNSURE
            end = round(min(float(own[-1] + 1) * scan.step, scan.seconds), 3)
            episodes.append(
                Episode(
                    round(float(own[0] * scan.step), 3), end, label, float(chances.max()), float(eating[own].mean())
                )
            )
    return episodes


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
