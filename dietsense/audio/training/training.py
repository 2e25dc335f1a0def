"""Train one model on a corpus's training partition, and score it on the test partition."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from dietsense.audio.design import Design
from dietsense.audio.features.features import FeatureSet
from dietsense.audio.features.opening import FeatureSources
from dietsense.audio.model import AudioModel, AudioTraining, background_classes, codebook_names
from dietsense.audio.pooling import reduction_notes
from dietsense.audio.prediction import report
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
    """Train a model on the training partition of `features`: one feature set or its folder, or several to fuse.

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
    test = [
        clip
        for clip in sorted(experiment.labels.test)
        if all(clip in feature_set.clips for feature_set in experiment.features)
    ]
    if test:
        first = _feature_sets(experiment)[0]
        decisions = model.decisions([feature_set.bags(test) for feature_set in experiment.features])
        results = report(model, {clip: first.clips[clip] for clip in test}, decisions, experiment.labels)
        notes += _length_notes(model, first, test)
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


def _feature_sets(experiment: Experiment) -> list[FeatureSet]:
    sets = [features for features in experiment.features if isinstance(features, FeatureSet)]
    if len(sets) < len(experiment.features):
        raise UsageError("A model must encode new audio, so it needs features from `audio extract`, not a table.")
    return sets


def _fit_model(experiment: Experiment, background: list[str], runtime: Runtime) -> tuple[AudioModel, list[str]]:
    sets = _feature_sets(experiment)
    from dietsense.audio.training.folds import c_values, fit, pool_once

    fitted = fit(experiment, np.ones(len(experiment.clips), bool), pool_once(experiment), runtime)
    (target,) = experiment.targets
    (machine,) = fitted.machines
    training = AudioTraining(
        clips=sorted({sets[0].clips[clip] for clip in experiment.clips}),
        group=experiment.group,
        speakers=[] if experiment.speakers is None else np.unique(experiment.speakers).tolist(),
        clip_seconds=max(_median_seconds(feature_set, experiment.clips) for feature_set in sets),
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
        features=[feature_set.settings for feature_set in sets],
        pooling=experiment.poolings,
        readout=machine.readout,
        training=training,
        piece_seconds=training.clip_seconds if follows_position else None,
        arrays=arrays,
    )
    notes = reduction_notes(experiment.poolings, fitted.sizes)
    if len(training.speakers) < 2:
        notes.append("Without speakers, C and the calibration come from folds of clips: expect less on new people.")
    if target.is_quantity:
        return model, notes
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
    heard = heard_share(_feature_sets(experiment)[0], foods.tolist(), runtime)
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


def _length_notes(model: AudioModel, features: FeatureSet, test: list[str]) -> list[str]:
    if not model.piece_seconds:
        return []
    odd = [clip for clip in test if model.needs_pieces(features.settings.seconds(len(features.frames(clip))))]
    note = (
        f"Test clips far from the training clips' length ({len(odd)}): {listing(odd, 3)}. They are scored "
        "whole here. `audio predict` fits them to that length, so its answers can differ."
    )
    return [note] if odd else []


def _median_seconds(features: FeatureSet, clips: list[str]) -> float:
    """The time that a typical clip's frames cover."""
    return features.settings.seconds(float(np.median([len(bag) for bag in features.bags(clips)])))
