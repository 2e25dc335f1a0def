"""What ran each network. A store's entry carries that as a stamp, so a run that reuses the entry can still say it."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

import msgspec
import numpy as np
import safetensors

from dietsense.storage.store import Arrays, Store

#: By network: its `engine`, `device`, `precision` and `floats`. This is `engines` in `run.json`.
Engines = dict[str, dict[str, str]]

_STAMP = "engines"
_AND = " and "


def stamp(engines: Engines) -> Arrays:
    """The array to store beside what the `engines` made."""
    return {_STAMP: np.frombuffer(msgspec.json.encode(engines), np.uint8)}


def stamped_engines(stores: Iterable[Store], keys: Collection[str]) -> Engines:
    """What made the entries with these `keys` in the `stores`. An entry without a stamp adds nothing."""
    stamps = set()
    for path in (store.path(key) for store in stores for key in keys):
        with suppress(OSError, safetensors.SafetensorError), safetensors.safe_open(path, "numpy") as entry:
            stamps.add(entry.get_tensor(_STAMP).tobytes())
    return merge_engines(msgspec.json.decode(text, type=Engines) for text in stamps)


def merge_engines(records: Iterable[Engines]) -> Engines:
    """One record from several `records`. Where they differ, as on a mixed cluster, it names all: `bf16 and int8`."""
    values: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for record in records:
        for network, fields in record.items():
            for field, value in fields.items():
                values[network, field].update(value.split(_AND))
    merged: Engines = {}
    for network, field in sorted(values):
        merged.setdefault(network, {})[field] = _AND.join(sorted(values[network, field]))
    return merged
