"""The diary's second step: from observations to meals and tables. It reads no file and loads no network."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from dietsense.audio.decoding import cut_short
from dietsense.audio.recordings.episodes import background_notes
from dietsense.diary.days import Participant, clock, diary_tables, utc_offset_hours
from dietsense.diary.meals import Heard, Seen, Span, find_meals
from dietsense.diary.observations import Observations
from dietsense.diary.settings import DiarySettings
from dietsense.diary.study.study import TimedFile
from dietsense.reports.results import Results
from dietsense.storage.files import listing
from dietsense.tables.writing import Grid


@dataclass(kw_only=True)
class Diary(Results):
    participants: Sequence[Participant]
    observations: Observations

    def template(self) -> str:
        return "diary/report.html"

    def write(self, folder: Path) -> None:
        super().write(folder)
        self.observations.write(folder)


def assemble(observations: Observations, settings: DiarySettings | None = None) -> Diary:
    """Of the settings, `gap` and `photos` apply here. The others have had their effect in `observe`."""
    settings, models = settings or DiarySettings(), observations.models
    seen = observations if settings.photos else replace(observations, overlays={})
    files: dict[str, list[TimedFile]] = {name: [] for name in seen.participants}
    for file in seen.files:
        files[file.participant].append(file)
    participants = [_participant(name, own, seen, 60 * settings.gap) for name, own in files.items()]
    tables = diary_tables(participants, models.class_ids)
    timed = [[f.participant, f.name, clock(f.moment), utc_offset_hours(f.moment), f.source] for f in seen.files]
    untimed = [[participant, name, None, None, None] for participant, name in seen.untimed]
    tables["files.csv"] = Grid(["participant", "file", "time", "utc_offset", "time_source"], [*timed, *untimed])
    fingerprints = {"vision": models.vision, "audio": models.audio}
    return Diary(
        "Food diary",
        {"meals": tables["meals.csv"].records(), "days": tables["days.csv"].records()},
        _summary(participants),
        settings={
            **asdict(settings),
            "times": settings.times and Path(settings.times),
            "models": fingerprints,
            "encoded": seen.encoded,
        },
        tables=tables,
        notes=_notes(seen),
        left_out=seen.left_out,
        failed=seen.failed,
        participants=participants,
        observations=seen,
    )


def _participant(name: str, files: list[TimedFile], seen: Observations, gap_seconds: float) -> Participant:
    photos, episodes, recordings = [], [], []
    for file in (file for file in files if file.name in seen.keys):
        key, start = seen.keys[file.name], file.moment
        if file.is_photo:
            photos.append(Seen(file.name, start, start, seen.photos[key], seen.overlays.get(key)))
        else:
            own = seen.recordings[key]
            recordings.append(Span(file.name, start, start.after(own.seconds)))
            episodes += [
                Heard(file.name, start.after(each.start), start.after(each.end), each) for each in own.episodes
            ]
    meals, review = find_meals(photos, episodes, recordings, gap_seconds)
    review += [(Span(file.name, file.moment, file.moment), file.doubt) for file in files if file.doubt]
    review += [(span, f"This recording {cut}.") for span in recordings if (cut := _cut_short(span.file, seen))]
    review.sort(key=lambda item: item[0].start)
    unheard = not seen.models.audio and not all(file.is_photo for file in files)
    return Participant(name, meals, recordings, review, unheard)


def _cut_short(name: str, seen: Observations) -> str | None:
    recording = seen.recordings.get(seen.keys[name])
    return cut_short(recording.seconds, recording.stated_seconds) if recording else None


def _notes(seen: Observations) -> list[str]:
    notes = ["Foods are a model's estimates. Shares are of the food's area in a photo, not of weight or energy."]
    notes += background_notes(seen.models.background) if seen.models.audio else []
    if doubted := [file.name for file in seen.files if file.doubt]:
        notes.append(f"Files whose times disagree, listed for review ({len(doubted)}): {listing(doubted, 5)}.")
    return notes + [f"{name} {cut}." for name in seen.keys if (cut := _cut_short(name, seen))]


def _summary(participants: Sequence[Participant]) -> Grid:
    rows = [
        [
            person.name,
            len(person.days()),
            len(person.meals),
            sum(meal.possibly_unreported for meal in person.meals),
            len(person.review),
        ]
        for person in participants
    ]
    return Grid(["participant", "days", "meals", "possibly unreported", "to review"], rows)
