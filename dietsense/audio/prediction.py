"""Predict clips with a trained model, and score the ones that have labels."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dietsense.audio.corpus import eat
from dietsense.audio.corpus.labels import SPEAKER_COLUMNS, Labels, corpus_labels
from dietsense.audio.corpus.targets import read_speakers, read_target, target_column
from dietsense.audio.decoding import AUDIO, load_clip, open_clip
from dietsense.audio.encoders.encoders import chosen_engines, prepare_networks, with_weights
from dietsense.audio.model import AudioModel
from dietsense.audio.scoring import score_target, summary, target_section
from dietsense.errors import InputError
from dietsense.reports.report import Section
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.batch import hash_files
from dietsense.storage.discovery import find_files
from dietsense.storage.engines import stamp, stamped_engines
from dietsense.storage.files import PathLike, as_paths, listing
from dietsense.storage.store import Arrays, Store
from dietsense.tables.cells import spelling_key
from dietsense.tables.columns import find_column
from dietsense.tables.writing import OutputTable

_LEAST_CERTAIN_SHOWN = 25


def predict(
    model: AudioModel,
    paths: PathLike | Iterable[PathLike],
    *,
    labels: PathLike | None = None,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Results:
    """Predict every clip at `paths`, which are files or folders, with a loaded `model`.

    `labels` is a table to score against. Without it, labels come from the tables and folders at `paths`. The `runtime`
    says where the networks run. Returns the predictions, and the scores of the clips that have labels.
    """
    sources = [path.absolute() for path in as_paths(paths)]
    inputs = find_files(sources, AUDIO)
    files = inputs.paths
    clip_labels = None
    notes = []
    if labels:
        clip_labels = corpus_labels(sources, files, labels)
        target_column(clip_labels, model.target)
    elif any(source.is_dir() for source in sources):
        try:
            clip_labels = corpus_labels(sources, files, None)
        except InputError as error:
            notes.append(f"Not scored: {error}")
    piece_settings = {"pieces": model.piece_seconds, "factor": model.length_factor}
    features = model.features_on(runtime)
    stores = [Store.cached("clips", asdict(with_weights(settings, runtime)) | piece_settings) for settings in features]
    prepare_networks(features, runtime)
    encode = partial(_encode_clip, model, runtime.for_worker())
    clips = hash_files(files, open_clip, runtime)
    clips = clips.fill("Encoding clips", stores, encode, runtime, runtime.encoding_threads())
    if not clips.keys:
        raise InputError(f"No readable audio: {listing(map(' '.join, clips.failed.items()))}.")
    keys = runtime.track("Predicting", clips.keys.values(), len(clips.keys))
    decisions = np.stack([model.decide([store.get(key)["bag"] for store in stores]) for key in keys])
    results = report(model, clips.keys, decisions, clip_labels)
    unscored = clip_labels.left_out if clip_labels and results.metrics["targets"] else {}
    return replace(
        results,
        notes=notes + results.notes,
        left_out=inputs.left_out | unscored,
        failed=inputs.failed | clips.failed,
        engines=stamped_engines(stores, clips.keys.values()),
    )


def _encode_clip(model: AudioModel, runtime: Runtime, key: str, path: Path) -> list[Arrays]:
    bags = model.encode({rate: load_clip(path, rate) for rate in model.rates}, runtime)
    stamps = [stamp(chosen_engines([settings], runtime)) for settings in model.features_on(runtime)]
    return [{"bag": pieces, **engines} for pieces, engines in zip(bags, stamps, strict=True)]


def report(model: AudioModel, clips: dict[str, str], decisions: np.ndarray, labels: Labels | None) -> Results:
    """Return the results of the `model`'s (clips, outputs) `decisions`, with scores if there are `labels`.

    `clips` maps names to content hashes, in the order of the decisions.
    """
    predicted = model.readout.predict(decisions)
    columns = ["file", "prediction"]
    rows = [[clip, value] for clip, value in zip(clips, predicted.tolist(), strict=True)]
    sections = []
    if model.classes:
        columns += ["confidence", *(f"p_{name}" for name in model.classes)]
        for row, probabilities in zip(rows, model.readout.probabilities(decisions).tolist(), strict=True):
            row += [probabilities[model.classes.index(row[1])], *probabilities]
        least_certain = OutputTable(columns, sorted(rows, key=lambda row: row[2])[:_LEAST_CERTAIN_SHOWN])
        sections.append(Section("The least certain clips", "Review these first.", [least_certain]))
    scores, score_sections, notes = _score(model, clips, predicted, labels) if labels else ({}, [], [])
    answers = [value if model.classes else f"{value:.6g}" for value in predicted.tolist()]
    table = OutputTable(columns, rows)
    return Results(
        f"Predictions: {model.target}",
        {"targets": scores, "predictions": table.records()},
        summary(scores) if scores else OutputTable(columns[:3], [row[:3] for row in rows]),
        settings={"model": model.fingerprint(), "features": [asdict(settings) for settings in model.features]},
        tables={"predictions.csv": table},
        files={"submission.csv": eat.submission(list(clips), answers)},
        sections=score_sections + sections,
        notes=notes,
    )


def _score(
    model: AudioModel, clips: dict[str, str], predicted: np.ndarray, labels: Labels
) -> tuple[dict[str, Any], list[Section], list[str]]:
    """Scores on the labelled clips that the model was not trained on."""
    column = find_column(labels.cells, model.target, *eat.other_names(model.target))
    if column is None:
        return {}, [], []
    names = list(clips)
    target = read_target(labels, column, names, "classification" if model.classes else "regression")
    notes = []
    if model.classes:
        spelling = {spelling_key(name): name for name in model.classes}
        target = replace(target, values=np.array([spelling.get(spelling_key(text), text) for text in target.values]))
        if column in labels.from_folders and not set(target.values) & set(model.classes):
            return {}, [], []
        if unknown := sorted(set(target.values[target.known]) - set(model.classes)):
            notes.append(f"The model lacks these classes, so their recall is 0: {listing(unknown)}.")
    trained_on = set(model.training.clips)
    in_training = np.array([key in trained_on for key in clips.values()]) & target.known
    if in_training.any():
        repeated = np.array(names)[in_training]
        notes.append(f"Not scored, as the model was trained on them ({len(repeated)}): {listing(repeated, 5)}.")
    target.values[in_training] = "" if model.classes else np.nan
    if not target.known.any():
        return {}, [], notes or ["The labels of these clips are withheld, so there is no score."]
    group = find_column(labels.cells, model.training.group or "speaker", *SPEAKER_COLUMNS)
    speakers = read_speakers(labels, group, names) if group else None
    if speakers is not None and (both := _training_speakers_among(speakers[target.known], model)):
        notes.append(f"Speakers in both training and test, which inflates the score: {listing(both)}.")
    scores = score_target(target, predicted, speakers, model.training.seed)
    if eat.task_columns(labels) and (task := eat.task_of(column)):
        scores["published_on_eat"] = eat.PUBLISHED["test"][task]
        if scores["clips"] != eat.TEST_CLIPS:
            notes.append(
                f"These are not EAT's {eat.TEST_CLIPS} test clips, so the published scores are not comparable."
            )
    return {model.target: scores}, [target_section(target, predicted, scores)], notes


def _training_speakers_among(speakers: np.ndarray, model: AudioModel) -> list[str]:
    """Those of the `speakers` that the `model` was trained on, whatever their spelling or leading zeros."""
    training_keys = {spelling_key(name).lstrip("0") for name in model.training.speakers}
    return [name for name in np.unique(speakers) if name and spelling_key(name).lstrip("0") in training_keys]
