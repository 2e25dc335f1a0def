"""The diary's first step: read a study's tables, and run the networks over its files."""

import io
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from dietsense.audio.model import AudioModel
from dietsense.diary.comparing import Patches, compare_patches
from dietsense.diary.corrections import CorrectionsFile
from dietsense.diary.listening import study_listener
from dietsense.diary.locating import remember_study
from dietsense.diary.observations import Models, Observations, StudyTables, pair_key
from dietsense.diary.participants import Assembler
from dietsense.diary.plates import Comparison, Seen
from dietsense.diary.settings import DiarySettings
from dietsense.diary.study.records import Record, read_records
from dietsense.diary.study.study import Study, read_study, study_table
from dietsense.errors import BadFileError, InputError, UsageError
from dietsense.nutrition.looking import Looker
from dietsense.nutrition.model import PortionModel
from dietsense.nutrition.pantry import Pantry
from dietsense.nutrition.sights import in_company
from dietsense.reports.figures import jpeg, thumbnail_side
from dietsense.reports.results import left_out_notes
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import CHANGED, PathLike, existing, file_state
from dietsense.storage.intake import Intake, take_in
from dietsense.storage.store import Store
from dietsense.vision.masks.outlines import cover
from dietsense.vision.masks.overlays import mask_image, overlay
from dietsense.vision.model import VisionModel
from dietsense.vision.photos import open_image
from dietsense.vision.prediction import MASK_SIDE, outline_photos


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
    pantry = Pantry.open(settings.composition, settings.links)
    settings = replace(settings, weighed=settings.weighed or study_table(folder, "weighed"))
    weighed, truth = _records(settings, found)
    eyes = vision_model or VisionModel.load()
    looker = Looker(eyes, portions, runtime)
    class_ids = {target.key: target.id for target in (*eyes.targets, *filter(None, [eyes.unknown]))}
    seen = Observations(
        folder.resolve().name,
        settings.saved(),
        Models(eyes.fingerprint(), listener.ears, portions.fingerprint() if portions else None, class_ids),
        StudyTables(not pantry.composition.is_bundled, dict(pantry.own_links), weighed, truth),
        found.participants,
        found.files,
        found.untimed,
        found.left_out,
        found.failed,
        corrections=CorrectionsFile(folder).read(),
        composition=pantry.composition,
    )
    remember_study(seen, folder)
    if recordings := {file.name: found.paths[file.name] for file in found.files if not file.is_photo}:
        intake, heard = listener.listen(recordings, runtime)
        seen.recordings.update(heard)
        _note(seen, "recordings", intake)
    if photos := {file.name: found.paths[file.name] for file in found.files if file.is_photo}:
        seen = _look(seen, eyes, looker, photos, runtime)
    for name in list(seen.keys):  # a file's time and its content must be of one file
        try:
            if file_state(found.paths[name]) != found.states[name]:
                raise BadFileError(CHANGED)
        except BadFileError as error:
            seen.failed[name] = str(error)
            del seen.keys[name]
    if photos and eyes.settings.encoder.net == "dinov2":
        _compare(seen, eyes.settings.encoder.store, runtime)
    return replace(seen, corrections=CorrectionsFile(folder).read())  # a reviewer may have worked meanwhile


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

    return read(settings.weighed, True) if settings.weighed else [], read(
        settings.truth, False
    ) if settings.truth else None


def _note(seen: Observations, kind: str, intake: Intake) -> None:
    seen.keys.update(intake.keys)
    seen.failed.update(intake.failed)
    seen.encoded[kind] = intake.encoded


def _look(
    seen: Observations, model: VisionModel, looker: Looker, files: dict[str, Path], runtime: Runtime
) -> Observations:
    photos, outlines = outline_photos(model, take_in(files, open_image, runtime), runtime, longest=MASK_SIDE)
    sights, masks, overlays = {}, {}, {}
    for name, photo, reading, outline in outlines:
        key, mask = photos.keys[name], io.BytesIO()
        mask_image(outline.mask).save(mask, "PNG")
        sights[name], masks[key] = looker.sight(reading, outline), mask.getvalue()
        if seen.settings.photos and outline.foods:
            overlays[key] = jpeg(overlay(photo, outline), thumbnail_side(len(files)))
    seen.photos.update((photos.keys[name], sight) for name, sight in in_company(sights).items())
    _note(seen, "photos", photos)
    return replace(seen, masks=masks, overlays=overlays)


def _compare(seen: Observations, store: Store, runtime: Runtime) -> None:
    """Find the plates once, and keep each comparison that this takes."""

    @lru_cache(16)
    def patches(key: str) -> Patches:
        tokens, foods = store.get(key)["bag"][1:].astype(np.float32), seen.photos[key].foods
        mask = np.asarray(Image.open(io.BytesIO(seen.masks[key])))
        directions = tokens / np.linalg.norm(tokens, axis=1, keepdims=True)
        return Patches(directions, [food.name for food in foods], cover(mask, foods, round(len(tokens) ** 0.5)))

    def compare(earlier: Seen, later: Seen) -> Comparison:
        if (pair := pair_key(earlier.key, later.key)) not in seen.comparisons:
            seen.comparisons[pair] = compare_patches(patches(earlier.key), patches(later.key))
        return seen.comparisons[pair]

    assembler = Assembler(seen)
    for name in runtime.track("Pairing photos", seen.participants, len(seen.participants)):
        assembler.plates(name, compare)
