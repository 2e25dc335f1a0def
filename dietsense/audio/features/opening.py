"""Open features, whether they are a stored feature set or another tool's feature table."""

import os
from collections.abc import Iterable
from pathlib import Path

from dietsense.audio.corpus.labels import CORPUS_TABLES
from dietsense.audio.design import Design
from dietsense.audio.features.features import Features, FeatureSet
from dietsense.audio.features.peers import read_features
from dietsense.errors import InputError
from dietsense.storage.files import PathLike

FeatureSources = PathLike | Features | Iterable[PathLike | Features]


def open_features(sources: FeatureSources, design: Design) -> list[Features]:
    """Return the features at `sources`: folders of feature sets, feature tables, or features that are open.

    In a table, the columns that the `design` names as labels are not read as features. An unfinished or empty set
    raises `InputError`.
    """
    opened: list[Features] = []
    for source in [sources] if isinstance(sources, Features | str | os.PathLike) else sources:
        if isinstance(source, Features):
            opened.append(source)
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
    return opened
