"""Studies whose observations are written down, so that a diary needs no network."""

import io
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image

from dietsense.audio.recordings.episodes import Episode
from dietsense.diary import DiarySettings, Observations, assemble
from dietsense.diary.corrections import CorrectionsFile
from dietsense.diary.meals.episodes import AudioModelInfo, Recording
from dietsense.diary.observations import Models, StudyTables
from dietsense.diary.study.records import read_records
from dietsense.diary.study.study import read_study
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.nutrition.portions.photo import Estimate, PhotoAnalysis
from dietsense.reports.figures import jpeg
from dietsense.storage.files import content_hash
from dietsense.vision import Food
from dietsense.vision.masks.overlays import mask_image

ALTERNATIVES = (("noodles", 0.2), ("couscous", 0.1), ("potato", 0.05))


@dataclass
class Shot:
    """A photo at `HH:MM`, `HH:MM:SS` or `DD HH:MM` of March 2026, with each food's share of its area."""

    time: str
    areas: dict = field(default_factory=dict)
    participant: str = "p01"
    probability: float = 0.9
    estimate: Estimate | None = None
    helping: float | None = None

    @property
    def stamp(self):
        day, _, clock = self.time.rpartition(" ")
        return datetime.fromisoformat(f"2026-03-{day or '02'} {clock}").strftime("%Y%m%d_%H%M%S")

    @property
    def name(self):
        return f"{self.participant}/IMG_{self.stamp}.jpg"


@dataclass
class Sound(Shot):
    """A recording of `seconds`, with (start, end, label) episodes."""

    seconds: int = 120
    episodes: tuple = ()

    @property
    def name(self):
        return f"{self.participant}/REC_{self.stamp}.wav"


def observed(shots, study="study", **settings):
    """Write the study's files, unless they are there, and give what the models would have found in them."""
    study, settings = Path(study), DiarySettings(**settings)
    photos, recordings, masks, overlays, keys = {}, {}, {}, {}, {}
    for shot in shots:
        path, random = study / shot.name, np.random.default_rng(list(shot.name.encode()))
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(shot, Sound):
            soundfile.write(path, random.normal(0, 0.05, 8000 * shot.seconds), 8000)
            episodes = [Episode(start, end, label, 0.8, 0.9) for start, end, label in shot.episodes]
            recordings[keys.setdefault(shot.name, content_hash(path))] = Recording(shot.seconds, shot.seconds, episodes)
            continue
        photo = Image.fromarray(random.integers(256, size=(6, 8, 3), dtype=np.uint8)).resize((200, 150))
        photo.save(path)
        key, total, data = keys.setdefault(shot.name, content_hash(path)), sum(shot.areas.values()), io.BytesIO()
        foods = [
            Food(name, number, shot.probability, area / total, area, ALTERNATIVES)
            for number, (name, area) in enumerate(shot.areas.items(), start=1)
        ]
        row = np.searchsorted(np.cumsum(list(shot.areas.values())), np.linspace(0, 1, 200)) + 1
        mask_image(np.tile(row * (row <= len(foods)), (150, 1))).save(data, "PNG")
        photos[key], masks[key] = PhotoAnalysis(foods, shot.helping, shot.estimate), data.getvalue()
        overlays |= {key: jpeg(photo, 100)} if foods else {}
    found, database = read_study(study), FoodDatabase.open(settings.composition, settings.links)

    def rows(table, needs_amounts):
        records, left_out = read_records(table, found.paths, found.participants, None, needs_amounts=needs_amounts)
        found.left_out.update(left_out)
        return records

    weighed, truth = settings.weighed and rows(settings.weighed, True), settings.truth and rows(settings.truth, False)
    tables = StudyTables(bool(settings.composition), dict(database.own_links), weighed or [], truth)
    seen = Observations(
        *(study.name, settings.saved(), Models("eyes", AudioModelInfo("ears", []), None, {}), tables),
        *(found.participants, found.files, [], found.left_out, {}, keys, photos, {}, recordings, {}, [], {}),
    )
    return replace(
        seen,
        corrections=CorrectionsFile(study).read(),
        composition=database.composition,
        masks=masks,
        overlays=overlays,
    )


def tables_of(shots, **settings):
    """Each table's rows, by its name without `.csv`. The notes are under `notes`."""
    diary = assemble(observed(shots, **settings))
    return {name.removesuffix(".csv"): grid.records() for name, grid in diary.tables.items()} | {"notes": diary.notes}


def column(rows, *names):
    return [row[names[0]] if len(names) == 1 else tuple(row[name] for name in names) for row in rows]


def by_food(rows, name):
    return {row["food"]: row[name] for row in rows}
