"""The diary's first step: read a study's tables, and run the networks over its files."""

from dataclasses import replace
from pathlib import Path

from dietsense.audio.model import AudioModel
from dietsense.diary.corrections import CorrectionsFile
from dietsense.diary.observations import Models, Observations, StudyTables
from dietsense.diary.outputs.results import Diary, assemble
from dietsense.diary.settings import DiarySettings
from dietsense.diary.sources.audio import study_listener
from dietsense.diary.sources.photos import PhotoSource
from dietsense.diary.study.records import Record, read_records
from dietsense.diary.study.study import Study, read_study, study_table
from dietsense.diary.study_path import remember_study
from dietsense.errors import BadFileError, InputError, UsageError
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.nutrition.estimator.model import PortionModel
from dietsense.nutrition.prediction import PhotoAnalyser
from dietsense.reports.results import left_out_notes
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.batch import FileBatch
from dietsense.storage.files import CHANGED, PathLike, existing, file_state
from dietsense.vision.model import VisionModel


def observe(
    study: PathLike,
    settings: DiarySettings | None = None,
    *,
    audio_model: AudioModel | None = None,
    vision_model: VisionModel | None = None,
    portions: PortionModel | None = None,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Observations:
    """Each file's time, and its foods or episodes. Photos and recordings use the bundled models by default."""
    settings, folder = settings or DiarySettings(), Path(study)
    listener = study_listener(audio_model, settings.background)
    found = read_study(folder, settings.times, settings.zone)
    if not found.files:
        raise InputError(
            " ".join(["No file of the study can be used.", *left_out_notes(found.left_out | found.failed)])
        )
    database = FoodDatabase.open(settings.composition, settings.links)
    settings = replace(settings, weighed=settings.weighed or study_table(folder, "weighed"))
    weighed, truth = _records(settings, found)
    corrections, vision_model = CorrectionsFile(folder), vision_model or VisionModel.load()
    analyser = PhotoAnalyser(vision_model, portions, runtime)
    class_ids = {target.key: target.id for target in (*vision_model.targets, *filter(None, [vision_model.unknown]))}
    seen = Observations(
        folder.resolve().name,
        settings.saved(),
        Models(vision_model.fingerprint(), listener.ears, portions.fingerprint() if portions else None, class_ids),
        StudyTables(not database.composition.is_bundled, dict(database.own_links), weighed, truth),
        found.participants,
        found.files,
        found.untimed,
        found.left_out,
        found.failed,
        keys={},
        photos={},
        comparisons={},
        recordings={},
        encoded={"photos": 0, "recordings": 0},
        remarks=[],
        engines={},
        corrections=corrections.read(),
        composition=database.composition,
    )
    photo_source = PhotoSource(vision_model, analyser, seen.models, settings.photos, runtime)
    if recordings := {file.name: found.paths[file.name] for file in found.files if not file.is_photo}:
        intake, heard = listener.listen(recordings, runtime)
        seen.recordings.update(heard)
        seen.engines.update(listener.search.engines(intake.keys.values(), runtime))
        _note(seen, "recordings", intake)
    if photos := {file.name: found.paths[file.name] for file in found.files if file.is_photo}:
        seen, intake = photo_source.look(seen, photos)
        _note(seen, "photos", intake)
    for name in list(seen.keys):  # a file's time and its content must be of one file
        try:
            if file_state(found.paths[name]) != found.states[name]:
                raise BadFileError(CHANGED)
        except BadFileError as error:
            seen.failed[name] = str(error)
            del seen.keys[name]
    if photos:
        photo_source.compare(seen, intake)
    remember_study(seen, folder)
    return replace(seen, corrections=corrections.read())  # a reviewer may have worked meanwhile


def _records(settings: DiarySettings, found: Study) -> tuple[list[Record], list[Record] | None]:
    if settings.weighed and settings.truth and existing(settings.weighed).samefile(existing(settings.truth)):
        raise UsageError(
            f"{Path(settings.truth).name} would both give the diary its weights and score it. "
            "To only compare with it, give it another name than `weighed`, and pass it as --truth alone."
        )

    def read(path: PathLike, needs_amounts: bool) -> list[Record]:
        records, left_out = read_records(
            path, found.paths, found.participants, found.alone, needs_amounts=needs_amounts
        )
        found.left_out.update(left_out)
        return records

    weighed = read(settings.weighed, True) if settings.weighed else []
    return weighed, read(settings.truth, False) if settings.truth else None


def _note(seen: Observations, kind: str, intake: FileBatch) -> None:
    seen.keys.update(intake.keys)
    seen.failed.update(intake.failed)
    seen.encoded[kind] = intake.encoded


def build_diary(
    study: PathLike,
    settings: DiarySettings | None = None,
    *,
    audio_model: AudioModel | None = None,
    vision_model: VisionModel | None = None,
    portions: PortionModel | None = None,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Diary:
    """Each participant's meals and intake. Photos and recordings use the bundled models by default."""
    return assemble(
        observe(study, settings, audio_model=audio_model, vision_model=vision_model, portions=portions, runtime=runtime)
    )
