"""Line up feature sets, labels and speakers, clip by clip."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from dietsense.audio.corpus import eat
from dietsense.audio.corpus.labels import CORPUS_TABLES, Labels, read_labels
from dietsense.audio.corpus.targets import LabelColumn, read_speakers, read_targets, speaker_column
from dietsense.audio.decoding import AUDIO_SUFFIXES
from dietsense.audio.design import Design
from dietsense.audio.features.features import Features, FeatureSet
from dietsense.audio.features.leaks import without_labels
from dietsense.audio.features.opening import FeatureSources, open_features
from dietsense.audio.features.peers import TableFeatures
from dietsense.audio.pooling import Pooling
from dietsense.errors import InputError
from dietsense.storage.engines import Engines, merge_engines
from dietsense.storage.files import listing
from dietsense.tables.matching import FileIndex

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
        return " + ".join(features.name for features in self.features)

    @property
    def is_eat(self) -> bool:
        return bool(eat.task_columns(self.labels))

    def published(self, target: str, protocol: str) -> dict[str, float]:
        """The paper's and the challenge's score on EAT for this target, if the corpus has EAT's layout."""
        return eat.PUBLISHED[protocol].get(eat.task_of(target) or "", {}) if self.is_eat else {}

    def engines(self) -> Engines:
        """What encoded the features."""
        return merge_engines(features.engines() for features in self.features)

    def describe(self) -> dict[str, Any]:
        return {
            **asdict(self.design),
            "labels": self.labels.source,
            "targets": [target.name for target in self.targets],
            "group": self.group,
            "features": [features.describe() for features in self.features],
            "pooling": [asdict(pooling) for pooling in self.poolings],
        }


def prepare(sources: FeatureSources, design: Design, *, needs_speakers: bool) -> Experiment:
    """Everything that can be checked before any fitting is checked here."""
    features = open_features(sources, design)
    features = [features[0], *(_named_like(other, features[0]) for other in features[1:])]
    tables = [CORPUS_TABLES.read(design.labels, features[0].clips)] if design.labels else features[0].label_tables()
    labels = read_labels(tables, [*features[0].clips, *features[0].failed])
    features = [without_labels(each, labels) if isinstance(each, TableFeatures) else each for each in features]
    left_out = labels.left_out | {clip: cause for each in features for clip, cause in each.failed.items()}
    for each in features:
        others = {clip for other in features for clip in other.clips}
        left_out |= dict.fromkeys(sorted(others - each.clips.keys()), f"is not in {each.name}")
    clips = [clip for clip in labels.clips if clip not in left_out and clip not in labels.test]
    group = speaker_column(labels, design.group, required=needs_speakers)
    speakers = read_speakers(labels, group, clips) if group else None
    if speakers is not None:
        left_out |= {clip: "has no speaker" for clip, speaker in zip(clips, speakers, strict=True) if not speaker}
        clips, speakers = [clip for clip in clips if clip not in left_out], speakers[speakers != ""]
    check_size(clips)
    targets, notes = read_targets(labels, clips, design.targets, group, design.task)
    for target in targets:
        notes += [target.note] if target.note else []
        if missing := [clip for clip, known in zip(clips, target.known, strict=True) if not known]:
            notes.append(f"Clips without a value for '{target.name}' ({len(missing)}): {listing(missing, 5)}.")
    notes += [note for each in features for note in each.notes]
    notes += _twin_notes(features[0], clips, speakers) + _eat_notes(labels, clips, speakers)
    poolings = design.pooling.resolve([each.default_pooling for each in features])
    return Experiment(design, features, poolings, labels, clips, group, speakers, targets, notes, left_out)


def check_size(clips: Sequence[str]) -> None:
    if len(clips) > MAX_CLIPS:
        raise InputError(f"{len(clips):,} labelled clips are more than the limit of {MAX_CLIPS:,}.")


def _named_like(features: Features, model: Features) -> Features:
    """The features under the clip names of `model`, which it is fused with."""
    index = FileIndex(model.clips, AUDIO_SUFFIXES)
    names = {clip: found[0] if len(found := index.find(clip)[0]) == 1 else clip for clip in features.clips}
    if len(set(names.values())) < len(names):
        names = {clip: clip for clip in names}
    if isinstance(features, TableFeatures):
        return replace(features, by_clip={names[clip]: bag for clip, bag in features.by_clip.items()})
    assert isinstance(features, FeatureSet)
    clips = {names[clip]: key for clip, key in features.clips.items()}
    changed = [clip for clip, key in clips.items() if model.clips.get(clip, key) != key]
    if changed and isinstance(model, FeatureSet):
        raise InputError(
            f"{model.name} and {features.name} come from different audio for {listing(changed, 3)}. Extract both again."
        )
    return replace(features, clips=clips)


def _twin_notes(features: Features, clips: list[str], speakers: np.ndarray | None) -> list[str]:
    by_content: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for clip, speaker in zip(clips, clips if speakers is None else speakers, strict=True):
        by_content[features.clips[clip]].setdefault(speaker, clip)
    twins = [" = ".join(copies.values()) for copies in by_content.values() if len(copies) > 1]
    return [f"Identical files fall into different folds, which inflates scores: {listing(twins, 4)}."] if twins else []


def _eat_notes(labels: Labels, clips: list[str], speakers: np.ndarray | None) -> list[str]:
    size = (len(clips), 0 if speakers is None else len(np.unique(speakers)))
    if not eat.task_columns(labels) or size == (eat.TRAIN_CLIPS, eat.TRAIN_SPEAKERS):
        return []
    return [
        f"This corpus has EAT's layout but {size[0]} training clips from {size[1]} speakers, not EAT's "
        f"{eat.TRAIN_CLIPS} from {eat.TRAIN_SPEAKERS}. Its scores cannot be compared with those published on EAT."
    ]
