"""The diary's first step: run the networks over a study."""

import io
from pathlib import Path

from dietsense.audio.model import AudioModel
from dietsense.audio.recordings.episodes import background_classes, find_episodes
from dietsense.audio.recordings.scanning import scan_recordings
from dietsense.diary.observations import Models, Observations, Recording
from dietsense.diary.settings import DiarySettings
from dietsense.diary.study.study import read_study
from dietsense.errors import BadFileError, InputError, UsageError
from dietsense.reports.figures import jpeg, thumbnail_side
from dietsense.reports.results import left_out_notes
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import CHANGED, PathLike, file_state
from dietsense.storage.intake import Intake, take_in
from dietsense.vision.masks.overlays import mask_image, overlay
from dietsense.vision.model import VisionModel
from dietsense.vision.photos import open_image
from dietsense.vision.prediction import outline_photos

_MASK_SIDE = 400


def observe(
    study: PathLike,
    settings: DiarySettings | None = None,
    *,
    audio_model: AudioModel | None = None,
    vision_model: VisionModel | None = None,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Observations:
    """Each file's time, and its foods or episodes. Photos use the bundled model by default."""
    settings = settings or DiarySettings()
    if settings.background and not audio_model:
        raise UsageError("--background applies only with --audio-model.")
    background = background_classes(audio_model.classes, settings.background) if audio_model else []
    found = read_study(study, settings.times, settings.zone)
    photos = {file.name: found.paths[file.name] for file in found.files if file.is_photo}
    recordings = {file.name: found.paths[file.name] for file in found.files if not file.is_photo}
    left_out = found.left_out | ({} if audio_model else dict.fromkeys(recordings, "needs --audio-model"))
    if not photos and not (recordings and audio_model):
        raise InputError(" ".join(["No file of the study can be used.", *left_out_notes(left_out | found.failed)]))
    eyes = vision_model or VisionModel.load()
    class_ids = {target.key: target.id for target in (*eyes.targets, *filter(None, [eyes.unknown]))}
    models = Models(eyes.fingerprint(), audio_model.fingerprint() if audio_model else None, class_ids, background)
    encoded = {"photos": 0, "recordings": 0}
    seen = Observations(
        models, found.participants, found.files, found.untimed, {}, {}, {}, encoded, left_out, found.failed
    )
    if audio_model and recordings:
        _note(seen, "recordings", _listen(seen, audio_model, recordings, runtime))
    if photos:
        _note(seen, "photos", _look(seen, eyes, photos, settings.photos, runtime))
    for name in list(seen.keys):  # a file's time and its content must be of one file
        try:
            if file_state(found.paths[name]) != found.states[name]:
                raise BadFileError(CHANGED)
        except BadFileError as error:
            seen.failed[name] = str(error)
            del seen.keys[name]
    return seen


def _note(seen: Observations, kind: str, intake: Intake) -> None:
    seen.keys.update(intake.keys)
    seen.failed.update(intake.failed)
    seen.encoded[kind] = intake.encoded


def _listen(seen: Observations, model: AudioModel, files: dict[str, Path], runtime: Runtime) -> Intake:
    scans = scan_recordings(model, files, runtime)
    for name, scan in scans:
        episodes = find_episodes(scan, model.classes, seen.models.background)
        seen.recordings[scans.recordings.keys[name]] = Recording(scan.seconds, scan.stated_seconds, episodes)
    return scans.recordings


def _look(seen: Observations, model: VisionModel, files: dict[str, Path], overlays: bool, runtime: Runtime) -> Intake:
    photos, outlines = outline_photos(model, take_in(files, open_image, runtime), runtime, longest=_MASK_SIDE)
    for name, photo, _, outline in outlines:
        key, mask = photos.keys[name], io.BytesIO()
        mask_image(outline.mask).save(mask, "PNG")
        seen.photos[key], seen.masks[key] = outline.foods, mask.getvalue()
        if overlays and outline.foods:
            seen.overlays[key] = jpeg(overlay(photo, outline), thumbnail_side(len(files)))
    return photos
