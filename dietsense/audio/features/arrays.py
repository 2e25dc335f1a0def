"""Ready arrays as features: a mapping from each clip's name to its frames, or to its one vector."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dietsense.audio.decoding import AUDIO_SUFFIXES
from dietsense.audio.encoders.settings import FeatureSettings
from dietsense.audio.features.peers import TableFeatures
from dietsense.errors import InputError, UsageError
from dietsense.networks.own import checked_rows
from dietsense.storage.batch import FileBatch
from dietsense.storage.files import settings_hash
from dietsense.storage.store import Store
from dietsense.tables.matching import FileIndex

#: By a clip's name or path, anything that NumPy takes for a (frames, features) array or a vector.
ClipArrays = Mapping[Any, Any]


def from_arrays(arrays: ClipArrays) -> TableFeatures:
    """Return the `arrays` as features. They must be finite, and all of one width."""
    by_clip = {}
    width = None
    for clip, array in arrays.items():
        if not isinstance(clip, str | os.PathLike):
            raise UsageError(f"Arrays go by the names of their clips, such as 'train_001.wav', not by {clip!r}.")
        rows = checked_rows(array, width, f"The array of {clip} holds")
        by_clip[os.fspath(clip).replace("\\", "/")] = rows
        width = rows.shape[1]
    if not by_clip:
        raise InputError("There are no arrays.")
    return TableFeatures("arrays", dict(sorted(by_clip.items())))


def settings_of(ready: TableFeatures) -> FeatureSettings:
    """Return the settings that the `ready` features are stored under. The hash of their values stands for weights."""
    hop = None if ready.is_one_vector else 1.0  # frames are numbered
    return FeatureSettings(f"ready:{ready.name}", hop=hop, precision="fp32", weights=settings_hash(ready.clips))


def store_arrays(ready: TableFeatures, store: Store, batch: FileBatch) -> tuple[FileBatch, dict[str, str]]:
    """Put the `ready` arrays in the `store`, each under the content of its clip in the `batch`.

    Returns the batch, in which a clip without an array has failed, and why each unused array is left out.
    """
    index = FileIndex(batch.keys, AUDIO_SUFFIXES)
    names_by_key: dict[str, str] = {}
    served = set()
    unused = {}
    for name in ready.clips:
        matches = index.find(name)[0]
        if len(matches) != 1:
            unused[name] = "is an array whose name fits several clips" if matches else "is an array of no clip"
            continue
        first_name = names_by_key.setdefault(batch.keys[matches[0]], name)
        if ready.clips[first_name] != ready.clips[name]:
            raise InputError(f"{first_name} and {name} are the same sound, but have different arrays.")
        served.add(matches[0])
    if not served:
        raise InputError(f"No array is named after a clip. The first is called '{next(iter(ready.clips))}'.")
    missing = [key for key in names_by_key if not store.has(key)]
    for key in missing:
        store.put(key, {"bag": ready.frames(names_by_key[key])})
    batch = batch.failing({clip: "has no array" for clip in batch.keys if clip not in served})
    return replace(batch, encoded=batch.encoded + len(missing)), unused
