"""From a study's folder to its diary."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from dietsense.audio.model import AudioModel
from dietsense.audio.recordings.episodes import background_classes, background_notes, find_episodes
from dietsense.audio.recordings.scanning import scan_recordings
from dietsense.diary.days import Participant, clock, diary_tables, utc_offset_hours
from dietsense.diary.meals import Heard, Seen, Span, find_meals
from dietsense.diary.study.study import TimedFile, read_study
from dietsense.diary.study.typed_times import read_zone
from dietsense.errors import InputError, UsageError
from dietsense.reports.figures import jpeg, thumbnail_side
from dietsense.reports.results import Results, left_out_notes
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike
from dietsense.storage.intake import take_in
from dietsense.tables.reading import Grid
from dietsense.vision.masks.overlays import overlay
from dietsense.vision.model import VisionModel
from dietsense.vision.photos import open_image
from dietsense.vision.prediction import outline_photos

_MASK_SIDE = 400


@dataclass(frozen=True)
class DiarySettings:
    """`times` is the table of overrides. Photos and episodes at most `gap` minutes apart are one meal."""

    times: PathLike | None = None
    timezone: str | None = None
    gap: float = 15
    background: Sequence[str] = ()
    photos: bool = True

    def __post_init__(self) -> None:
        if not 0 <= self.gap <= 720:
            raise UsageError("--gap is in minutes, from 0 to 720.")


@dataclass
class Diary(Results):
    participants: Sequence[Participant] = ()

    def template(self) -> str:
        return "diary/report.html"


@dataclass
class _Findings:
    """What the models found, by participant."""

    photos: defaultdict[str, list[Seen]] = field(default_factory=lambda: defaultdict(list))
    episodes: defaultdict[str, list[Heard]] = field(default_factory=lambda: defaultdict(list))
    recordings: defaultdict[str, list[Span]] = field(default_factory=lambda: defaultdict(list))
    encoded: dict[str, int] = field(default_factory=lambda: {"photos": 0, "recordings": 0})
    failed: dict[str, str] = field(default_factory=dict)

    def look(self, model: VisionModel, files: dict[str, TimedFile], pictures: bool, runtime: Runtime) -> None:
        photos = take_in({name: file.path for name, file in files.items()}, open_image, runtime)
        batch, outlines = outline_photos(model, photos, runtime, longest=_MASK_SIDE)
        for name, photo, _, outline in outlines:
            file = files[name]
            picture = jpeg(overlay(photo, outline), thumbnail_side(len(files))) if pictures and outline.foods else None
            self.photos[file.participant].append(Seen(name, file.moment, file.moment, outline.foods, picture))
        self.encoded["photos"] = batch.encoded
        self.failed |= batch.failed

    def listen(self, model: AudioModel, files: dict[str, TimedFile], background: list[str], runtime: Runtime) -> None:
        scans = scan_recordings(model, {name: file.path for name, file in files.items()}, runtime)
        for name, scan in scans:
            participant, start = files[name].participant, files[name].moment
            self.recordings[participant].append(Span(name, start, start.after(scan.seconds)))
            for episode in find_episodes(scan, model.classes, background):
                self.episodes[participant].append(
                    Heard(name, start.after(episode.start), start.after(episode.end), episode)
                )
        self.encoded["recordings"] = scans.encoded
        self.failed |= scans.failed


def build_diary(
    study: PathLike,
    settings: DiarySettings | None = None,
    *,
    audio_model: AudioModel | None = None,
    vision_model: VisionModel | None = None,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Diary:
    """Meals per participant. Photos use the bundled model by default; recordings need `audio_model`."""
    settings = settings or DiarySettings()
    if settings.background and not audio_model:
        raise UsageError("--background applies only with --audio-model.")
    background = background_classes(audio_model.classes, settings.background) if audio_model else []
    found = read_study(study, settings.times, read_zone(settings.timezone, "--timezone") if settings.timezone else None)
    photos = {file.name: file for file in found.files if file.is_photo}
    recordings = {file.name: file for file in found.files if not file.is_photo}
    left_out = found.left_out | ({} if audio_model else dict.fromkeys(recordings, "needs --audio-model"))
    if not photos and not (recordings and audio_model):
        raise InputError(" ".join(["No file of the study can be used.", *left_out_notes(left_out | found.failed)]))
    vision_model, findings = vision_model or VisionModel.load(), _Findings()
    if audio_model:
        findings.listen(audio_model, recordings, background, runtime)
    if photos:
        findings.look(vision_model, photos, settings.photos, runtime)
    participants, unheard = [], set() if audio_model else {file.participant for file in recordings.values()}
    for name in found.participants:
        meals, review = find_meals(
            findings.photos[name], findings.episodes[name], findings.recordings[name], 60 * settings.gap
        )
        participants.append(Participant(name, meals, findings.recordings[name], review, name in unheard))
    tables = diary_tables(participants, {target.name: target.id for target in vision_model.targets})
    timed = [[f.participant, f.name, clock(f.moment), utc_offset_hours(f.moment), f.source] for f in found.files]
    untimed = [[participant, name, None, None, None] for participant, name in found.untimed]
    tables["files.csv"] = Grid(["participant", "file", "time", "utc_offset", "time_source"], [*timed, *untimed])
    models = {"vision": vision_model.fingerprint(), "audio": audio_model and audio_model.fingerprint()}
    return Diary(
        "Food diary",
        {"meals": tables["meals.csv"].records(), "days": tables["days.csv"].records()},
        _summary(participants),
        settings={**asdict(settings), "models": models, "encoded": findings.encoded},
        tables=tables,
        notes=[
            "Foods are a model's estimates. Shares are of the food's area in a photo, not of weight or energy.",
            *(background_notes(background) if audio_model else []),
        ],
        left_out=left_out,
        failed=found.failed | findings.failed,
        participants=participants,
    )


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
