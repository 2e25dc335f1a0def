"""Reviewed meals as three ordinary data sets, from which the next models learn."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import soundfile

from dietsense.diary.corrections import Corrections, CorrectionsFile
from dietsense.diary.meals.days import day_of
from dietsense.diary.meals.episodes import TimedEpisode
from dietsense.diary.meals.grouping import NOT_A_MEAL
from dietsense.diary.meals.intake import MealIntake
from dietsense.diary.meals.plates import Plate
from dietsense.diary.observations import Observations
from dietsense.diary.outputs.results import Diary, assemble
from dietsense.diary.study_path import find_study
from dietsense.errors import InputError
from dietsense.foods.catalogue import UNKNOWN
from dietsense.nutrition.calibration import LEAST_DISHES
from dietsense.nutrition.portions.intervals import known_sum, rounded
from dietsense.nutrition.portions.photo import TARGETS
from dietsense.nutrition.portions.portion import PortionSource
from dietsense.review.media import RATE, Media
from dietsense.storage.files import PathLike
from dietsense.storage.ownership import Manifest
from dietsense.storage.runs import run_folder
from dietsense.tables.writing import OutputTable, write_csv

LABELS = "labels"

_CLIP_SECONDS, _LEAST_SECONDS, _MOST_CLIPS = 10, 2, 12
_LEAST_FILES = {"photos": 1, "portions": LEAST_DISHES, "sounds": 2}
_ID = 16  # so many digits of its hash name a file
#: Each data set's table and its columns.
_SETS = {
    "photos": ("labels.csv", ["file", "food_name"]),
    "portions": ("weights.csv", ["file", "group", *TARGETS]),
    "sounds": ("labels.csv", ["file", "speaker", "food"]),
}


@dataclass(frozen=True)
class Export:
    """`counts` has the files of each data set in `folder`. `left_out` has the cause for each that could not be read."""

    folder: Path
    counts: dict[str, int]
    left_out: dict[str, str] = field(default_factory=dict)

    def commands(self) -> list[str]:
        """What to run in `folder`, to learn from each data set that is large enough."""
        lines = {
            "photos": ["vision train photos --extend --out eyes"],
            "portions": ["nutrition calibrate portions --out scales"],
            "sounds": ["audio extract sounds --net whisper-tiny", "audio train --out ears"],
        }
        return [
            f"dietsense {line}"
            for name, own in lines.items()
            if self.counts[name] >= _LEAST_FILES[name]
            for line in own
        ]


def export_labels(diary: PathLike, study: PathLike | None = None) -> Export:
    """Write `photos`, `portions` and `sounds` in the diary's folder `labels`, in the place of an earlier export."""
    seen = Observations.load(diary, Corrections())
    folder = find_study(seen, Path(diary), study)
    found = assemble(replace(seen, corrections=CorrectionsFile(folder).read()))
    if not any(_is_labelled(own) for person in found.participants for own in person.all_meals):
        raise InputError("No meal has been reviewed yet. Accept some first.")
    return _export(found, Path(diary, LABELS), folder)


def withdraw_hidden(diary: Diary, folder: Path, study: Path) -> None:
    """Export again if an earlier export holds a photo that has been hidden since."""
    if {file.stem for file in Manifest.read(folder / LABELS).files} & {key[:_ID] for key in diary.hidden}:
        _export(diary, folder / LABELS, study)


def _is_labelled(own: MealIntake) -> bool:
    return own.meal.reviewed or own.meal.exclusion_reason == NOT_A_MEAL


def _export(diary: Diary, out: Path, study: Path) -> Export:
    media, left_out = Media(diary.observations, study), {}
    rows: dict[str, dict[str, list[list[object]]]] = {name: {} for name in _SETS}
    meals = [(person.name, own) for person in diary.participants for own in person.all_meals if _is_labelled(own)]
    with run_folder(out, force=True) as folder:
        for name in _SETS:
            (folder / name).mkdir()
        for speaker, own in meals:
            day = day_of(own.meal.start, diary.observations.settings.day_shift)
            for plate in (
                plate for plate in own.meal.plates if own.meal.reviewed and plate.served.key not in diary.hidden
            ):
                file = plate.served.key[:_ID] + Path(plate.served.file).suffix.lower()
                try:
                    for name, cells in (("photos", _foods(own, plate)), ("portions", _weights(own, plate, str(day)))):
                        if cells:  # with its own bytes, a photo needs no encoding again
                            shutil.copyfile(media.path(plate.served.key), folder / name / file)
                            rows[name][file] = cells
                except InputError as error:
                    left_out[plate.served.file] = str(error)
            for heard, start, end in _clips(own):
                file = f"{heard.key[:_ID]}-{round(start):06}.flac"
                try:
                    soundfile.write(folder / "sounds" / file, media.samples(heard.key, start, end), RATE, "PCM_24")
                    rows["sounds"][file] = [[speaker, _sound_label(own)]]
                except InputError as error:
                    left_out[heard.file] = str(error)
        for name, (table, columns) in _SETS.items():
            if rows[name]:
                write_csv(
                    folder / name / table,
                    OutputTable(columns, [[file, *row] for file, own in rows[name].items() for row in own]),
                )
    return Export(out, {name: len(own) for name, own in rows.items()}, left_out)


def _foods(own: MealIntake, plate: Plate) -> list[list[object]]:
    names = {each.food.name: None for each in own.servings if each.plate is plate and each.food.name != UNKNOWN}
    return [[name] for name in names]


def _weights(own: MealIntake, plate: Plate, day: str) -> list[list[object]]:
    """The plate as served, if a person or a scale gave every amount. A model must not learn from its own guesses."""
    served = [each.served for each in own.servings if each.plate is plate]
    if (
        not served
        or any(each.source not in (PortionSource.WEIGHED, PortionSource.REVIEWED) for each in served)
        or own.is_weighed_as_eaten
    ):
        return []
    columns = [[each.values[name] for each in served] for name in TARGETS]
    return [[day, *(None if None in column else rounded(known_sum(column)) for column in columns)]]


def _clips(own: MealIntake) -> Iterator[tuple[TimedEpisode, float, float]]:
    """Pieces from all through the meal."""
    pieces = [
        (heard, float(start), min(float(start) + _CLIP_SECONDS, heard.episode.end))
        for heard in own.meal.episodes
        for start in np.arange(heard.episode.start, heard.episode.end - _LEAST_SECONDS, _CLIP_SECONDS)
    ]
    return iter(pieces[:: -(-len(pieces) // _MOST_CLIPS) or 1])


def _sound_label(own: MealIntake) -> str:
    """Nobody knows which of several foods a sound is of."""
    if own.meal.exclusion_reason:
        return "No_Food"
    return own.foods[0].name if len(own.foods) == 1 and own.foods[0].name != UNKNOWN else "eating"
