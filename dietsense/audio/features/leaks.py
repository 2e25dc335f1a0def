"""A label never becomes a feature, whatever its column is called in a feature table, or if it has no name at all."""

import itertools
from dataclasses import replace

import numpy as np

from dietsense.audio.corpus.labels import Labels
from dietsense.audio.features.peers import NUMBERED, TableFeatures
from dietsense.errors import InputError
from dietsense.tables.cells import is_missing, number, spelling_key

_MOST_CLASSES = 20


def without_labels(features: TableFeatures, labels: Labels) -> TableFeatures:
    """Return the `features` less each column that looks like a label or repeats one of the `labels`.

    Their notes name what was kept and what was not.
    """
    names = list(features.columns)
    if not names:
        return features
    are_network_outputs = NUMBERED.fullmatch(names[0])
    causes = {} if are_network_outputs else _label_columns(features, labels)
    kept = [place for place in range(len(names)) if place not in causes]
    notes = [
        f"{features.name}: '{names[place]}' {causes[place]}, so it is a label and no feature."
        for place in sorted(causes)
    ]
    if not kept:
        raise InputError(" ".join([*notes, "That leaves no features."]))
    notes.append(
        f"{features.name}: {len(kept)} columns from '{names[kept[0]]}' to '{names[kept[-1]]}' are the features."
    )
    by_clip = {clip: bag[:, kept].copy() for clip, bag in features.by_clip.items()} if causes else features.by_clip
    return replace(features, by_clip=by_clip, columns=[names[place] for place in kept], notes=notes)


def _label_columns(features: TableFeatures, labels: Labels) -> dict[int, str]:
    """By the place of each column that is a label, the sign that shows it."""
    bags = features.by_clip.values()
    first_frames = np.stack([bag[0] for bag in bags])
    steady = np.logical_and.reduce([(bag == bag[0]).all(axis=0) for bag in bags])
    suspects = steady & (first_frames != first_frames[0]).any(axis=0)
    has_frames = sum(len(bag) > 1 for bag in bags) > len(bags) / 2
    causes: dict[int, str] = {}
    if has_frames and not steady.all():
        causes |= dict.fromkeys(np.flatnonzero(suspects).tolist(), "is the same in all of a clip's frames")
    causes |= dict.fromkeys(_codes_at_the_ends(first_frames, suspects), "holds only a few whole numbers")
    for column in labels.cells:
        texts = [labels.text(column, clip) for clip in features.by_clip]
        repeating = np.flatnonzero(suspects & _repeats(first_frames, texts))
        causes |= dict.fromkeys(repeating.tolist(), f"repeats '{column}'")
    return causes


def _codes_at_the_ends(values: np.ndarray, suspects: np.ndarray) -> list[int]:
    """The first and last columns, as far as they hold a few whole numbers in a table of fractions."""
    whole = (values % 1 == 0).all(axis=0)
    if whole[(values != values[0]).any(axis=0)].all():  # counts, as in a bag of words
        return []

    def is_code(place: int) -> bool:
        return bool(whole[place]) and len(np.unique(values[:, place])) <= min(_MOST_CLASSES, len(values) / 2)

    ends = (range(values.shape[1]), reversed(range(values.shape[1])))
    return [place for end in ends for place in itertools.takewhile(is_code, end) if suspects[place]]


def _repeats(values: np.ndarray, texts: list[str]) -> np.ndarray:
    """Which of the (clips, columns) follow from a label: by any coding of its classes, or any scale of a quantity."""
    known = np.array([not is_missing(text) for text in texts])
    values = values[known]
    texts = [text for text in texts if not is_missing(text)]
    repeating = np.zeros(values.shape[1], bool)
    if len(texts) < 4:
        return repeating
    _, firsts, classes = np.unique([spelling_key(text) for text in texts], return_index=True, return_inverse=True)
    if len(firsts) <= len(texts) / 2:
        repeating |= (values == values[firsts[classes]]).all(axis=0)
    amounts = np.array([number(text) for text in texts], float)
    if np.isfinite(amounts).all() and len(texts) >= 8:
        amounts = amounts - amounts.mean()
        centred = values - values.mean(axis=0, dtype=float)
        repeating |= np.abs(amounts @ centred) > 0.9999 * np.linalg.norm(amounts) * np.linalg.norm(centred, axis=0)
    return repeating & (values != values[0]).any(axis=0)
