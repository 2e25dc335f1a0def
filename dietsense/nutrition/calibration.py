"""Learn portions from photos of weighed dishes."""

from collections.abc import Sequence

import numpy as np

from dietsense.errors import InputError
from dietsense.nutrition.estimator.model import PortionModel, Regioning
from dietsense.nutrition.evaluation import Scored, score_targets
from dietsense.nutrition.portions.intervals import ErrorSpread
from dietsense.nutrition.portions.photo import TARGETS
from dietsense.nutrition.portions.weighed import Dish, open_weighed
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.batch import hash_files
from dietsense.storage.files import PathLike, listing
from dietsense.storage.runs import check_out
from dietsense.tables.writing import OutputTable
from dietsense.vision.encoders.encoding import encode_photos, engines_of
from dietsense.vision.model import VisionModel, photo_rows
from dietsense.vision.photos import open_image

LEAST_DISHES = 15

#: Errors grow more slowly than the dish does.
_POWER = 0.75
_BLOCKS = 10
#: A weight so many half-intervals from its prediction is named, to be checked.
_FAR = 6


def calibrate(
    weighed: PathLike,
    *,
    out: PathLike | None = None,
    seed: int = 0,
    force: bool = False,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> tuple[PortionModel, Results]:
    """The model, and its cross-validated errors. A test partition is left for `evaluate`."""
    if out:
        check_out(out, force)
    data = open_weighed(weighed)
    _check_count(len(data.dishes) - len(data.test))
    vision_model, files = VisionModel.load(), {name: path for name, path in data.paths.items() if name not in data.test}
    photos = encode_photos(hash_files(files, open_image, runtime), vision_model.encoders, runtime)
    first = {key: name for name, key in reversed(photos.keys.items())}
    names = [name for name, key in photos.keys.items() if first[key] == name]
    copies = {name: f"is the same photo as {first[key]}" for name, key in photos.keys.items() if first[key] != name}
    dishes, keys = [data.dishes[name] for name in names], [photos.keys[name] for name in names]
    truth = np.array([[dish.amounts.get(target, np.nan) for target in TARGETS] for dish in dishes]).reshape(
        -1, len(TARGETS)
    )
    counts = np.isfinite(truth).sum(axis=0) * (np.nansum(truth, axis=0) > 0)
    _check_count(counts[:2].max())
    truth[:, counts < LEAST_DISHES] = np.nan
    groups, notes = _groups(dishes)

    from dietsense.nutrition.estimator.training import fit

    fitted = fit(vision_model, keys, truth, groups, seed, runtime)
    columns = {
        name: (fitted.predicted[:, at], truth[:, at]) for at, name in enumerate(TARGETS) if counts[at] >= LEAST_DISHES
    }
    spreads = {name: _spread(*own) for name, own in columns.items()}
    arrays = fitted.arrays | {"photos": photo_rows(keys)}
    regioning = Regioning.of(vision_model)
    assert regioning
    model = PortionModel(regioning, spreads, data.name, len(names), arrays=arrays)
    scored = {name: Scored(own[1], _intervals(*own, fitted.folds)) for name, own in columns.items()}
    metrics, summary, sections = score_targets(scored, groups, seed)
    if few := [name for name, count in zip(TARGETS, counts, strict=True) if 0 < count < LEAST_DISHES]:
        notes.append(f"Not learnt, as fewer than {LEAST_DISHES} dishes have it: {listing(few)}.")
    if far := _far_off(names, scored):
        notes.append(f"Far from what their photos suggest, so check their rows ({len(far)}): {listing(far)}.")
    results = Results(
        "Portions, cross-validated",
        {"targets": metrics, "dishes": len(names), "folds": fitted.folds.max()},
        summary,
        settings={"data": data.name, "seed": seed, "model": model.fingerprint(), "encoded": photos.encoded},
        engines=engines_of(vision_model.encoders, keys, runtime),
        tables={"predictions.csv": _predictions(names, dishes, fitted.folds, scored)},
        sections=sections,
        notes=[*notes, "The model is for this camera set-up. Photos unlike these get usual portions."],
        left_out=data.left_out | copies | dict.fromkeys(sorted(data.test), "is in the test partition"),
        failed=data.failed | photos.failed,
    )
    if out:
        results.save(out, force=force, model=model)
    return model, results


def _check_count(dishes: int) -> None:
    if dishes < LEAST_DISHES:
        raise InputError(
            f"Calibration needs at least {LEAST_DISHES} weighed dishes, and has {dishes}. 50 is a good start."
        )


def _groups(dishes: Sequence[Dish]) -> tuple[np.ndarray, list[str]]:
    """A number per dish, and a note if the table gave none. Photos taken in a row are alike, so they stay together."""
    blocks = [f"\0{_BLOCKS * index // len(dishes)}" for index in range(len(dishes))]
    named = [dish.group or block for dish, block in zip(dishes, blocks, strict=True)]
    if any(dish.group for dish in dishes) and len(set(named)) > 2:
        return np.unique(named, return_inverse=True)[1], []
    note = (
        "The table has fewer than three groups, so folds follow the files' names. Name each dish's day under `group`."
    )
    return np.unique(blocks, return_inverse=True)[1], [note]


def _spread(predicted: np.ndarray, truth: np.ndarray) -> ErrorSpread:
    known = np.isfinite(truth)
    return ErrorSpread.measured(predicted[known], truth[known], _POWER) if known.any() else ErrorSpread(np.nan, np.nan)


def _intervals(predicted: np.ndarray, truth: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each dish's value, low and high. Its interval comes from the errors of the other folds."""
    spreads = {fold: _spread(predicted[folds != fold], truth[folds != fold]) for fold in set(folds)}
    return np.array([spreads[fold].around(value) for value, fold in zip(predicted.tolist(), folds, strict=True)])


def _far_off(names: Sequence[str], scored: dict[str, Scored]) -> list[str]:
    far = np.zeros(len(names), bool)
    for own in (scored[name] for name in TARGETS[:2] if name in scored):
        value, low, high = own.predicted.T
        far |= np.abs(own.truth - value) > np.maximum(_FAR * (high - low) / 2, np.nanmedian(own.truth))
    return [name for name, is_far in zip(names, far, strict=True) if is_far]


def _predictions(
    names: Sequence[str], dishes: Sequence[Dish], folds: np.ndarray, scored: dict[str, Scored]
) -> OutputTable:
    rows = [
        [name, dishes[row].group, folds[row], target, own.truth[row], *own.predicted[row].round(1)]
        for row, name in enumerate(names)
        for target, own in scored.items()
    ]
    return OutputTable(["file", "group", "fold", "target", "truth", "prediction", "low", "high"], rows)
