"""Count a data set's photos by target, as the paper labels them."""

from collections.abc import Sequence

import numpy as np

from dietsense.errors import BadFileError
from dietsense.foods.catalogue import GROUPS
from dietsense.foods.keys import food_key
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike
from dietsense.tables.writing import OutputTable
from dietsense.vision.data.datasets import open_dataset
from dietsense.vision.data.truth import EXCLUDED, MIN_PIXELS, NEGATIVE, POSITIVE, read_truth
from dietsense.vision.photos import open_image
from dietsense.vision.targets import membership, parse_targets

_KINDS = {"positive": POSITIVE, "negative": NEGATIVE, "excluded": EXCLUDED}


def inspect(
    data: PathLike, targets: Sequence[str] = (), *, labels: PathLike | None = None, runtime: Runtime = DEFAULT_RUNTIME
) -> Results:
    """Return how many photos of each split of `data` are positive, negative and excluded for each of the `targets`.

    Without targets, it counts meat and bakery if the data has their classes, and then every class. `labels` is the
    path of a table of the photos' foods. The `runtime` reports progress.
    """
    dataset = open_dataset(data, labels)
    chosen = parse_targets(targets, dataset.classes)
    names = set(map(food_key, dataset.classes.values()))
    groups = [group for group, foods in GROUPS.items() if set(map(food_key, foods)) <= names and group not in names]
    if groups and not targets:
        chosen = parse_targets(groups, dataset.classes) + chosen
    members = membership(chosen, dataset.classes)
    failed = dict(dataset.failed)
    splits = {}
    for split, photos in dataset.splits.items():
        counts = {kind: np.zeros(len(chosen), int) for kind in _KINDS}
        for photo in runtime.track(f"Reading {split}", photos, len(photos)):
            try:
                with open_image(photo.path) as image:
                    image.draft(None, (1, 1))  # a JPEG decodes faster at its smallest
                    image.load()
                truth = read_truth(photo, members)
            except BadFileError as error:
                failed[photo.name] = str(error)
                continue
            for kind, label in _KINDS.items():
                counts[kind] += truth.labels == label
        splits[split] = {
            target.name: {kind: counts[kind][index] for kind in _KINDS} for index, target in enumerate(chosen)
        }
    columns = [f"{split} {kind}" for split in splits for kind in _KINDS]
    rows = [
        [target.name, *(int(splits[split][target.name][kind]) for split in splits for kind in _KINDS)]
        for target in chosen
    ]
    has_masks = any(photo.mask for photos in dataset.splits.values() for photo in photos)
    rule = f"As in the paper, a photo with 1 to {MIN_PIXELS - 1:,} target pixels at 512 × 512 is excluded."
    return Results(
        dataset.name,
        {"splits": splits},
        OutputTable(["target", *columns], rows),
        notes=[rule] if has_masks else [],
        left_out=dataset.left_out,
        failed=failed,
    )
