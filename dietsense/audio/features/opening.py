"""Open features, whether they are a stored feature set, another tool's feature table or ready arrays."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from dietsense.audio.corpus.labels import CORPUS_TABLES
from dietsense.audio.decoding import AUDIO_SUFFIXES
from dietsense.audio.design import Design
from dietsense.audio.features.arrays import ClipArrays, from_arrays
from dietsense.audio.features.features import INDEX, Features, FeatureSet
from dietsense.audio.features.peers import TableFeatures, read_features
from dietsense.errors import InputError
from dietsense.storage.files import PathLike, existing, listing
from dietsense.tables.matching import FileIndex

FeatureSource = PathLike | Features | ClipArrays
FeatureSources = FeatureSource | Iterable[FeatureSource]


def as_sources(sources: FeatureSources) -> list[FeatureSource]:
    """Return `sources`, which may be one or several, as a list."""
    return [sources] if isinstance(sources, Features | Mapping | str | os.PathLike) else list(sources)


def is_features(source: FeatureSource) -> bool:
    """Return whether the `source` may be features. A sound file is not, nor is a folder that holds no feature set."""
    if isinstance(source, Features | Mapping):
        return True
    path = existing(source)
    if path.is_dir():
        return (path / INDEX).is_file() or any(path.glob(f"*/{INDEX}"))
    return path.suffix.lower() not in AUDIO_SUFFIXES


def open_features(sources: FeatureSources, design: Design) -> list[Features]:
    """Return the features at `sources`: folders of feature sets, feature tables, arrays, or open features.

    Several are to be fused, so all get the first one's clip names. In a table, the columns that the `design` names as
    labels are not read as features. An unfinished or empty set, or sets without a clip in common, raise `InputError`.
    """
    opened: list[Features] = []
    for source in as_sources(sources):
        if isinstance(source, Features):
            opened.append(source)
        elif isinstance(source, Mapping):
            opened.append(from_arrays(source))
        elif Path(source).is_file():
            label_columns = CORPUS_TABLES.read(design.labels, ()).columns if design.labels else []
            opened.append(read_features(Path(source), [*design.targets, design.group or "", *label_columns]))
        else:
            opened.append(FeatureSet.load(source))
    for features in opened:
        if isinstance(features, FeatureSet) and not features.complete:
            raise InputError(f"The extraction into {features.folder} did not finish. Run it again: it goes on.")
        if not features.clips:
            raise InputError(f"{features.name} holds no clips.")
    first, *others = opened
    sets = [first, *(_named_like(features, first) for features in others)]
    if not shared_clips(sets):
        raise InputError(
            f"{listing(features.name for features in sets)} have no clip in common, so they cannot be fused. "
            "A table of test clips goes to `audio predict` without the training table."
        )
    return sets


def shared_clips(sets: list[Features]) -> list[str]:
    """Return the clips that all the `sets` have, in the first one's order."""
    return [clip for clip in sets[0].clips if all(clip in features.clips for features in sets)]


def _named_like(features: Features, first: Features) -> Features:
    """The `features` under the clip names of the `first` set, which it is fused with."""
    index = FileIndex(first.clips, AUDIO_SUFFIXES)
    names = {}
    for clip in features.clips:
        matches = index.find(clip)[0]
        names[clip] = matches[0] if len(matches) == 1 else clip
    if len(set(names.values())) < len(names):
        names = {clip: clip for clip in names}
    if isinstance(features, TableFeatures):
        return replace(features, by_clip={names[clip]: bag for clip, bag in features.by_clip.items()})
    assert isinstance(features, FeatureSet)
    clips = {names[clip]: key for clip, key in features.clips.items()}
    changed = [clip for clip, key in clips.items() if first.clips.get(clip, key) != key]
    if changed and isinstance(first, FeatureSet):
        raise InputError(
            f"{first.name} and {features.name} come from different audio for {listing(changed, 3)}. Extract both again."
        )
    return replace(features, clips=clips)
