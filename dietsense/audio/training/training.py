"""Train one model on a corpus's training partition, and score it on the test partition."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from dietsense.audio.design import Design
from dietsense.audio.encoders.settings import FeatureSettings
from dietsense.audio.features.arrays import settings_of
from dietsense.audio.features.features import Features, FeatureSet
from dietsense.audio.features.opening import FeatureSources, shared_clips
from dietsense.audio.features.peers import TableFeatures
from dietsense.audio.model import AudioModel, AudioTraining, ReadyInput, background_classes, codebook_names
from dietsense.audio.pooling import reduction_notes
from dietsense.audio.prediction import content_keys, report_features
from dietsense.audio.training.experiment import Experiment, prepare
from dietsense.errors import UsageError
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike, listing
from dietsense.storage.runs import check_out
from dietsense.tables.writing import OutputTable

if TYPE_CHECKING:
    from dietsense.audio.training.folds import FittedFold


def train(
    features: FeatureSources = "features",
    design: Design | None = None,
    *,
    background: Sequence[str] = (),
    out: PathLike | None = None,
    force: bool = False,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> tuple[AudioModel, Results]:
    """Train a model on the training partition of `features`, and score it on their test partition.

    They are a feature set or its folder, a feature table, a mapping from clips to arrays, or a list of those to fuse.
    `design` says what to learn. `background` names the classes that are not eating, besides `No_Food`. Timelines and
    diaries go by it. The `runtime` says where the work runs.

    Returns the model, and its results on the test partition if there is one. With `out`, both are saved in that folder,
    and `force` allows replacing an earlier run there.
    """
    if out:
        check_out(out, force)
    experiment = _one_target(prepare(features, design or Design(), needs_speakers=False))
    (target,) = experiment.targets
    classes = [] if target.is_quantity else np.unique(target.values[target.known]).tolist()
    model, notes = _fit_model(experiment, background_classes(classes, background), runtime)
    test = sorted(clip for clip in shared_clips(experiment.features) if clip in experiment.labels.test)
    if test:
        results = report_features(model, experiment.features, test, experiment.labels)
        notes += _length_notes(model, experiment.features[0], test)
    else:
        what = listing(model.classes) or "a quantity"
        row = [model.target, what, len(model.training.clips), f"{model.training.c:g}"]
        results = Results("", {"targets": {}}, OutputTable(["target", "predicts", "training clips", "C"], [row]))
        advice = "`dietsense audio loso` gives one" if experiment.group else "For one, use train and test folders"
        notes.append(f"There is no test partition, so there is no score. {advice}.")
    results = replace(
        results,
        title=f"Audio model: {model.target} from {experiment.name}",
        settings=experiment.describe() | {"background": model.background},
        engines=experiment.engines(),
        notes=[*experiment.notes, *notes, *results.notes],
        left_out=experiment.left_out,
    )
    if out:
        results.save(out, force=force, model=model)
    return model, results


def _one_target(experiment: Experiment) -> Experiment:
    names = [target.name for target in experiment.targets]
    if len(names) > 1 and (experiment.design.targets or not experiment.is_eat):
        raise UsageError(f"A model learns one target. Choose with --target: {', '.join(names)}.")
    if experiment.design.normalize:
        raise UsageError("A model must predict single clips, so it cannot normalise by speaker.")
    notes = [note for note in experiment.notes if not any(f"'{name}'" in note for name in names[1:])]
    return replace(experiment, targets=experiment.targets[:1], notes=notes)


def _settings(features: Features) -> FeatureSettings:
    if isinstance(features, TableFeatures):
        return settings_of(features)
    assert isinstance(features, FeatureSet)
    return features.settings


def _ready_input(features: Features) -> ReadyInput:
    return ReadyInput(features.width, list(features.columns) if isinstance(features, TableFeatures) else [])


def _fit_model(experiment: Experiment, background: list[str], runtime: Runtime) -> tuple[AudioModel, list[str]]:
    sets = experiment.features
    settings = [_settings(features) for features in sets]
    is_ready = any(options.family == "ready" for options in settings)
    from dietsense.audio.training.folds import c_values, fit, pool_once

    fitted = fit(experiment, np.ones(len(experiment.clips), bool), pool_once(experiment), runtime)
    (target,) = experiment.targets
    (machine,) = fitted.machines
    training = AudioTraining(
        clips=sorted(set(content_keys(sets[0], settings[0], experiment.clips).values())),
        group=experiment.group,
        speakers=[] if experiment.speakers is None else np.unique(experiment.speakers).tolist(),
        clip_seconds=None if is_ready else max(_median_seconds(feature_set, experiment.clips) for feature_set in sets),
        c=float(c_values(experiment)[machine.chosen]),
        seed=int(experiment.design.seed),
    )
    arrays = {
        "mean": fitted.mean,
        "weights": fitted.vectors[target.known].T @ machine.duals[machine.chosen] / fitted.scale[:, None],
        "bias": machine.biases[machine.chosen, 0],
    }
    for index, (pooling, pooler) in enumerate(zip(experiment.poolings, fitted.poolers, strict=True)):
        arrays |= {name: getattr(pooler, attribute) for name, attribute in codebook_names(index, pooling).items()}
    follows_position = any(feature_set.follows_position for feature_set in sets)
    model = AudioModel(
        target=target.name,
        features=settings,
        pooling=experiment.poolings,
        readout=machine.readout,
        training=training,
        piece_seconds=training.clip_seconds if follows_position else None,
        ready=[_ready_input(features) for features in sets] if is_ready else [],
        arrays=arrays,
    )
    notes = reduction_notes(experiment.poolings, fitted.sizes)
    if len(training.speakers) < 2:
        notes.append("Without speakers, C and the calibration come from folds of clips: expect less on new people.")
    if target.is_quantity:
        return model, notes
    if is_ready:
        return replace(model, background=background), notes
    model, detector_notes = _for_recordings(replace(model, background=background), experiment, fitted, runtime)
    return model, notes + detector_notes


def _for_recordings(
    model: AudioModel, experiment: Experiment, fitted: "FittedFold", runtime: Runtime
) -> tuple[AudioModel, list[str]]:
    """The model with what a timeline needs to tell its classes from unknown sounds."""
    from dietsense.audio.training.novelty import HEARD_SHARE, fit_novelty, heard_share

    (target,) = experiment.targets
    known = target.known
    truth = target.values[known]
    foods = np.array(experiment.clips)[known][~np.isin(truth, model.background)]
    first = experiment.features[0]
    assert isinstance(first, FeatureSet)
    heard = heard_share(first, foods.tolist(), runtime)
    speakers = None if experiment.speakers is None else experiment.speakers[known]
    spread, directions, reach = fit_novelty(fitted.vectors[known], truth, speakers, heard, model.training.seed)
    arrays = {**model.arrays, "spread": spread * fitted.scale, "directions": directions.astype(np.float16)}
    note = (
        "The clips or the whisper-tiny weights were not found, so the bundled detector could not be tried on them. "
        "In timelines, this model will judge alone."
    )
    asks_detector = heard is not None and heard >= HEARD_SHARE
    notes = [note] if heard is None else []
    return replace(model, reach=reach, asks_detector=asks_detector, arrays=arrays), notes


def _length_notes(model: AudioModel, features: Features, test: list[str]) -> list[str]:
    if not (model.piece_seconds and isinstance(features, FeatureSet)):
        return []
    odd = [clip for clip in test if model.needs_pieces(features.seconds(clip))]
    note = (
        f"Test clips far from the training clips' length ({len(odd)}): {listing(odd, 3)}. They are scored "
        "whole here. `audio predict` fits them to that length, so its answers can differ."
    )
    return [note] if odd else []


def _median_seconds(features: Features, clips: list[str]) -> float:
    """The time that a typical clip's frames cover."""
    assert isinstance(features, FeatureSet)
    return float(np.median([features.seconds(clip) for clip in clips]))
