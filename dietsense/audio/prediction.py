"""Predict clips with a trained model, and score the ones that have labels."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dietsense.audio.corpus import eat
from dietsense.audio.corpus.labels import SPEAKER_COLUMNS, Labels, corpus_labels
from dietsense.audio.corpus.targets import read_speakers, read_target, target_column
from dietsense.audio.decoding import AUDIO, load_clip, open_clip
from dietsense.audio.encoders.encoders import LoadedEncoders, encoding_threads, prepare_networks
from dietsense.audio.encoders.settings import FeatureSettings
from dietsense.audio.features.features import Features, bag_hash
from dietsense.audio.features.opening import FeatureSources, as_sources, shared_clips
from dietsense.audio.model import AudioModel
from dietsense.audio.published import published_on_eat
from dietsense.audio.ready import open_for
from dietsense.audio.scoring import score_target, summary, target_section
from dietsense.errors import InputError, UsageError
from dietsense.networks.own import naming
from dietsense.reports.report import Section
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.batch import hash_files
from dietsense.storage.discovery import find_files
from dietsense.storage.engines import stamp, stamped_engines
from dietsense.storage.files import PathLike, listing
from dietsense.storage.store import Arrays, Store
from dietsense.tables.cells import spelling_key
from dietsense.tables.columns import find_column
from dietsense.tables.writing import OutputTable

_LEAST_CERTAIN_SHOWN = 25


def predict(
    model: AudioModel,
    paths: FeatureSources,
    *,
    labels: PathLike | None = None,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Results:
    """Predict every clip at `paths`, which are files or folders, with a loaded `model`.

    `labels` is a table to score against. Without it, labels come from the tables and folders at `paths`. The `runtime`
    says where the networks run. Returns the predictions, and the scores of the clips that have labels.

    A model that learnt from a feature table or from arrays takes such features as `paths`, in place of sound.
    """
    if model.ready:
        return _predict_ready(model, paths, labels)
    sources = []
    for source in as_sources(paths):
        if isinstance(source, Features | Mapping):
            raise UsageError("This model encodes sound itself. Pass it files or folders of clips, not features.")
        sources.append(Path(source).absolute())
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
    pinned = model.pinned_on(runtime)
    features = pinned.features_on(runtime)
    stores = [Store.cached("clips", asdict(settings) | piece_settings) for settings in features]
    prepare_networks(features, runtime)
    encode = partial(_encode_clip, pinned, runtime.for_worker())
    clips = hash_files(files, open_clip, runtime)
    clips = clips.fill("Encoding clips", stores, encode, runtime, encoding_threads(features, runtime))
    if not clips.keys:
        raise InputError(f"No readable audio: {listing(map(' '.join, clips.failed.items()))}.")
    keys = runtime.track("Predicting", clips.keys.values(), len(clips.keys))
    decisions = np.stack([model.decide([store.get(key)["bag"] for store in stores]) for key in keys])
    results = _report(model, clips.keys, decisions, clip_labels)
    unscored = clip_labels.left_out if clip_labels and results.metrics["targets"] else {}
    return replace(
        results,
        notes=notes + results.notes,
        left_out=inputs.left_out | unscored,
        failed=inputs.failed | clips.failed,
        engines=stamped_engines(stores, clips.keys.values()),
    )


def _encode_clip(model: AudioModel, runtime: Runtime, key: str, path: Path) -> list[Arrays]:
    by_rate = {rate: load_clip(path, rate) for rate in model.rates}
    encoders = LoadedEncoders(model.features_on(runtime), runtime)
    with naming(path):
        bags = model.encode(by_rate, encoders)
    return [{"bag": pieces, **stamp(engines)} for pieces, engines in zip(bags, encoders.engines, strict=True)]


def _predict_ready(model: AudioModel, sources: FeatureSources, labels: PathLike | None) -> Results:
    sets, clip_labels = open_for(model, sources, labels)
    if labels:
        target_column(clip_labels, model.target)
    clips = shared_clips(sets)
    results = report_features(model, sets, clips, clip_labels)
    left_out = dict(clip_labels.left_out) if results.metrics["targets"] else {}
    for features in sets:
        left_out |= dict.fromkeys(sorted(features.clips.keys() - set(clips)), f"is only in {features.name}")
    return replace(
        results, left_out=left_out, notes=[note for features in sets for note in features.notes] + results.notes
    )


def content_keys(features: Features, settings: FeatureSettings, clips: Iterable[str]) -> dict[str, str]:
    """Return the hash by which a model knows each of the `clips` among the `features`, which have these `settings`.

    Ready features go by their values, whether they are stored beside their sound or not.
    """
    if settings.family == "ready":
        return {clip: bag_hash(features.frames(clip)) for clip in clips}
    return {clip: features.clips[clip] for clip in clips}


def report_features(model: AudioModel, sets: list[Features], clips: list[str], labels: Labels) -> Results:
    """Return the `model`'s results on these `clips`, whose features are in the `sets`, scored against the `labels`."""
    decisions = model.decisions([features.bags(clips) for features in sets])
    return _report(model, content_keys(sets[0], model.features[0], clips), decisions, labels)


def _report(model: AudioModel, clips: dict[str, str], decisions: np.ndarray, labels: Labels | None) -> Results:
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
    scored_speakers = np.full(len(names), "") if speakers is None else speakers
    published = published_on_eat("test", labels, scored_speakers[target.known], target, model.features, model.pooling)
    sections = [target_section(target, predicted, scores)]
    return {model.target: scores | published.metrics()}, sections, notes + published.notes


def _training_speakers_among(speakers: np.ndarray, model: AudioModel) -> list[str]:
    """Those of the `speakers` that the `model` was trained on, whatever their spelling or leading zeros."""
    training_keys = {spelling_key(name).lstrip("0") for name in model.training.speakers}
    return [name for name in np.unique(speakers) if name and spelling_key(name).lstrip("0") in training_keys]
