"""Line up tables and arrays with a model that learnt from ready features, and so cannot encode sound itself."""

from dataclasses import replace

from dietsense.audio.corpus.labels import CORPUS_TABLES, Labels, read_labels
from dietsense.audio.design import Design
from dietsense.audio.encoders.settings import FeatureSettings
from dietsense.audio.features.features import Features, FeatureSet
from dietsense.audio.features.leaks import without_labels
from dietsense.audio.features.opening import FeatureSources, as_sources, is_features, open_features
from dietsense.audio.features.peers import TableFeatures
from dietsense.audio.model import AudioModel, ReadyInput
from dietsense.errors import InputError, UsageError
from dietsense.storage.files import PathLike, listing


def open_for(model: AudioModel, sources: FeatureSources, labels: PathLike | None) -> tuple[list[Features], Labels]:
    """Return the features at `sources` as the `model` takes them, under the first one's clip names, and their labels.

    There is one source for each that the model was trained on, in the same order. `labels` is a table to use in place
    of the first one's own.
    """
    given = as_sources(sources)
    if len(given) != len(model.features) or not all(map(is_features, given)):
        names = " and then ".join(settings.name.removeprefix("ready-") for settings in model.features)
        raise UsageError(f"The model learnt from ready features, and cannot encode sound. Pass features like {names}.")
    design = Design(labels, model.target, model.training.group)
    opened = open_features(given, design)
    first = opened[0]
    tables = [CORPUS_TABLES.read(labels, first.clips)] if labels else first.label_tables()
    clip_labels = read_labels(tables, first.clips)
    inputs = zip(opened, model.features, model.ready, strict=True)
    return [_fitted(features, settings, ready, clip_labels) for features, settings, ready in inputs], clip_labels


def _fitted(features: Features, settings: FeatureSettings, ready: ReadyInput, labels: Labels) -> Features:
    """The `features` in the columns of training. Columns go by their names where both have names."""
    if settings.family != "ready":
        if not isinstance(features, FeatureSet) or features.settings != settings:
            raise InputError(f"{features.name} is not a set of {settings.name} with the weights of training.")
    elif isinstance(features, TableFeatures) and features.columns:
        features = _by_names(features, ready.columns) if ready.columns else without_labels(features, labels)
    if features.width != ready.width:
        raise InputError(f"{features.name} has {features.width} features, but the model learnt from {ready.width}.")
    return features


def _by_names(table: TableFeatures, columns: list[str]) -> TableFeatures:
    if list(table.columns) == columns:
        return table
    place_of = {name: place for place, name in enumerate(table.columns)}
    if missing := [name for name in columns if name not in place_of]:
        raise InputError(f"{table.name} lacks features that the model learnt from: {listing(missing, 4)}.")
    if len(place_of) < len(table.columns):
        raise InputError(f"{table.name} repeats the name of a column, so it must have exactly the columns of training.")
    places = [place_of[name] for name in columns]
    return replace(table, by_clip={clip: bag[:, places].copy() for clip, bag in table.by_clip.items()}, columns=columns)
