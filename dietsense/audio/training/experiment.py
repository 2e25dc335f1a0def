"""Line up feature sets, labels and speakers, clip by clip."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from dietsense.audio.corpus import eat
from dietsense.audio.corpus.labels import CORPUS_TABLES, Labels, read_labels
from dietsense.audio.corpus.targets import LabelColumn, read_speakers, read_targets, speaker_column
from dietsense.audio.design import Design
from dietsense.audio.features.features import Features, FeatureSet
from dietsense.audio.features.leaks import without_labels
from dietsense.audio.features.opening import FeatureSources, open_features
from dietsense.audio.features.peers import TableFeatures
from dietsense.audio.pooling import Pooling
from dietsense.audio.published import Published, published_on_eat
from dietsense.errors import InputError
from dietsense.storage.engines import Engines, merge_engines
from dietsense.storage.files import listing

MAX_CLIPS = 12_000  # the Gram matrix grows with the square


@dataclass(frozen=True)
class Experiment:
    """The training partition. `speakers` and each target's values follow the order of `clips`."""

    design: Design
    features: list[Features]
    poolings: list[Pooling]
    labels: Labels
    clips: list[str]
    group: str | None
    speakers: np.ndarray | None
    targets: list[LabelColumn]
    notes: list[str]
    left_out: dict[str, str]

    @property
    def name(self) -> str:
        """The names of the feature sets, joined by `+`."""
        return " + ".join(features.name for features in self.features)

    @property
    def is_eat(self) -> bool:
        """Whether the labels are in the layout of the EAT corpus. They may still be another corpus's."""
        return bool(eat.task_columns(self.labels))

    def pooled_by(self, pooling: Pooling) -> "Experiment":
        """Return this experiment with another `pooling`."""
        poolings = pooling.resolve([features.default_pooling for features in self.features])
        return replace(self, design=replace(self.design, pooling=pooling), poolings=poolings)

    def members(self) -> list["Experiment"]:
        """Return an experiment on the same clips for each feature set alone."""
        sets = zip(self.features, self.poolings, strict=True)
        return [replace(self, features=[features], poolings=[pooling]) for features, pooling in sets]

    def published(self, target: LabelColumn, protocol: str, speakers: np.ndarray) -> Published:
        """Return the published scores that belong beside this experiment's score on a `target`.

        The `protocol` is `loso` or `test`. `speakers` has the speaker of each clip that it scores.
        """
        settings = [features.settings if isinstance(features, FeatureSet) else None for features in self.features]
        return published_on_eat(protocol, self.labels, speakers, target, settings, self.poolings)

    def engines(self) -> Engines:
        """Return the back ends that encoded the features."""
        return merge_engines(features.engines() for features in self.features)

    def describe(self) -> dict[str, Any]:
        """Return the design with its defaults filled in, for a run's record."""
        return {
            **asdict(self.design),
            "labels": self.labels.source,
            "targets": [target.name for target in self.targets],
            "group": self.group,
            "features": [features.describe() for features in self.features],
            "pooling": [asdict(pooling) for pooling in self.poolings],
        }


def prepare(sources: FeatureSources, design: Design, *, needs_speakers: bool) -> Experiment:
    """Return the experiment that the `design` describes, on the features at `sources`.

    With `needs_speakers`, labels without a column of speakers are an error. Everything that can be checked before any
    fitting is checked here.
    """
    sets, labels = _features_and_labels(sources, design)
    left_out = labels.left_out | _clips_without_features(sets)
    clips = [clip for clip in labels.clips if clip not in left_out and clip not in labels.test]
    group = speaker_column(labels, design.group, required=needs_speakers)
    speakers = read_speakers(labels, group, clips) if group else None
    if speakers is not None:
        left_out |= {clip: "has no speaker" for clip, speaker in zip(clips, speakers, strict=True) if not speaker}
        clips = [clip for clip in clips if clip not in left_out]
        speakers = speakers[speakers != ""]
    check_size(clips)
    targets, notes = read_targets(labels, clips, design.targets, group, design.task)
    for target in targets:
        if target.note:
            notes.append(target.note)
        if missing := [clip for clip, known in zip(clips, target.known, strict=True) if not known]:
            notes.append(f"Clips without a value for '{target.name}' ({len(missing)}): {listing(missing, 5)}.")
    notes += [note for features in sets for note in features.notes]
    notes += _twin_notes(sets[0], clips, speakers)
    return Experiment(
        design=design,
        features=sets,
        poolings=design.pooling.resolve([features.default_pooling for features in sets]),
        labels=labels,
        clips=clips,
        group=group,
        speakers=speakers,
        targets=targets,
        notes=notes,
        left_out=left_out,
    )


def _features_and_labels(sources: FeatureSources, design: Design) -> tuple[list[Features], Labels]:
    """The feature sets, under the first one's clip names and with no label among their columns, and the labels."""
    sets = open_features(sources, design)
    first = sets[0]
    tables = [CORPUS_TABLES.read(design.labels, first.clips)] if design.labels else first.label_tables()
    labels = read_labels(tables, [*first.clips, *first.failed])
    sets = [without_labels(features, labels) if isinstance(features, TableFeatures) else features for features in sets]
    return sets, labels


def _clips_without_features(sets: list[Features]) -> dict[str, str]:
    """The clips that one of the `sets` could not encode or does not have, with the cause."""
    causes = {clip: cause for features in sets for clip, cause in features.failed.items()}
    all_clips = {clip for features in sets for clip in features.clips}
    for features in sets:
        causes |= dict.fromkeys(sorted(all_clips - features.clips.keys()), f"is not in {features.name}")
    return causes


def check_size(clips: Sequence[str]) -> None:
    """Raise `InputError` if there are more `clips` than can be fitted."""
    if len(clips) > MAX_CLIPS:
        raise InputError(f"{len(clips):,} labelled clips are more than the limit of {MAX_CLIPS:,}.")


def _twin_notes(features: Features, clips: list[str], speakers: np.ndarray | None) -> list[str]:
    by_content: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for clip, speaker in zip(clips, clips if speakers is None else speakers, strict=True):
        by_content[features.clips[clip]].setdefault(speaker, clip)
    twins = [" = ".join(copies.values()) for copies in by_content.values() if len(copies) > 1]
    return [f"Identical files fall into different folds, which inflates scores: {listing(twins, 4)}."] if twins else []
