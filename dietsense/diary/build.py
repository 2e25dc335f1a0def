"""The diary's first step: read a study's tables, and run the networks over its files."""

from dataclasses import replace
from pathlib import Path

from dietsense.audio.model import AudioModel
from dietsense.diary.corrections_file import CorrectionsFile
from dietsense.diary.observations import Models, Observations, StudyTables
from dietsense.diary.outputs.results import Diary, assemble
from dietsense.diary.people.roster import Roster, read_roster
from dietsense.diary.settings import DiarySettings
from dietsense.diary.sources.audio import AudioSource
from dietsense.diary.sources.photos import PhotoSource, can_compare
from dietsense.diary.sources.voice import transcribed, voice_engines
from dietsense.diary.sources.words import WordSource
from dietsense.diary.study.findings import Finding, doubt
from dietsense.diary.study.owners import Owners
from dietsense.diary.study.records import Record, read_records
from dietsense.diary.study.study import Study, read_study, study_table
from dietsense.diary.study_path import remember_study
from dietsense.diary.words.entries import Entries, as_folders, entry_tables, read_entries
from dietsense.errors import BadFileError, InputError, UsageError
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.nutrition.estimator.model import PortionModel
from dietsense.nutrition.prediction import PhotoAnalyser
from dietsense.nutrition.recipes.layer import open_database, recipe_doubts
from dietsense.reports.results import left_out_notes
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.batch import FileBatch
from dietsense.storage.files import CHANGED, PathLike, as_paths, existing, file_state, listing
from dietsense.tables.reading import TABLE_SUFFIXES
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
    """Run the networks over a study, and return each file's time, and its foods or its episodes of eating.

    `study` is a folder with a subfolder for each participant, and `settings` are the researcher's choices.
    `audio_model` finds eating in recordings, and `vision_model` names the foods in photos. Both are the bundled models
    by default. `portions` estimates amounts from photos, and without it they are usual portions. `runtime` says where
    the networks run, and takes reports of progress.
    """
    settings = settings or DiarySettings()
    folder = Path(study)
    audio_source = AudioSource.using(audio_model, settings.background)
    if folder.is_dir():
        settings = replace(settings, weighed=settings.weighed or study_table(folder, "weighed"))
        settings = replace(settings, recipes=settings.recipes or study_table(folder, "recipes"))
        settings = replace(settings, participants=settings.participants or study_table(folder, "participants"))
    contents, entries, roster = read_inputs(folder, settings)
    database = open_database(settings.composition, settings.recipes, settings.links, runtime)
    tables, table_findings = _read_tables(settings, contents, entries, database)
    words = WordSource(database)
    messages, voice_findings = transcribed(contents.messages, contents.paths, runtime)
    words.analyse(entries.rows, messages, runtime)
    findings = contents.findings + roster.findings + entries.findings + voice_findings + words.findings
    if not contents.files and not words.descriptions:
        causes = left_out_notes({finding.subject: finding.reason for finding in findings if finding.subject})
        raise InputError(" ".join(["No file of the study can be used.", *causes]))
    corrections_file = CorrectionsFile(folder)
    vision_model = vision_model or VisionModel.load()
    analyser = PhotoAnalyser(vision_model, portions, runtime)
    observations = Observations(
        study=folder.resolve().name,
        settings=settings.saved(),
        models=_describe_models(vision_model, audio_source, portions),
        tables=replace(tables, visits=roster.visits),
        participants=entries.participants,
        files=contents.files,
        untimed=contents.untimed,
        findings=findings + table_findings + [doubt(note, None) for note in recipe_doubts(database.composition)],
        failed=contents.failed,
        keys={},
        photos={},
        comparisons={},
        recordings={},
        encoded={"photos": 0, "recordings": 0},
        remarks=_model_remarks(vision_model) if any(file.is_photo for file in contents.files) else [],
        engines=voice_engines(messages, contents.paths, runtime),
        descriptions=words.descriptions,
        corrections=corrections_file.read(),
        composition=database.composition,
    )

    recording_paths = {file.name: contents.paths[file.name] for file in contents.files if not file.is_photo}
    if recording_paths:
        recording_batch, recordings = audio_source.analyse(recording_paths, runtime)
        observations.recordings.update(recordings)
        observations.engines.update(audio_source.search.engines(recording_batch.keys.values(), runtime))
        _add_batch(observations, "recordings", recording_batch)

    photo_source = PhotoSource(
        vision_model=vision_model,
        analyser=analyser,
        models=observations.models,
        with_pictures=observations.settings.photos,
        runtime=runtime,
    )
    photo_paths = {file.name: contents.paths[file.name] for file in contents.files if file.is_photo}
    if photo_paths:
        observations, photo_batch = photo_source.analyse(observations, photo_paths)
        _add_batch(observations, "photos", photo_batch)
    _fail_changed_files(observations, contents)
    if photo_paths:
        photo_source.compare(observations, photo_batch)
    remember_study(observations, folder)
    return replace(observations, corrections=corrections_file.read())  # a reviewer may have worked meanwhile


def read_inputs(folder: Path, settings: DiarySettings) -> tuple[Study, Entries, Roster]:
    """Return the files, the entries and the table of participants of the study in `folder`, by its `settings`.

    A table is a study of entries.
    """
    roster = read_roster(settings.participants) if settings.participants else Roster()
    contents, tables, study_name = _read_files(folder, settings, roster)
    everyone = list(dict.fromkeys([*contents.participants, *roster.participants]))
    entries = read_entries(tables, replace(contents, participants=everyone), study_name, settings.zone)
    with_inputs = dict.fromkeys([*contents.participants, *(entry.participant for entry in entries.rows)])
    owners = Owners(contents.folder_owners, contents.sole_participant)
    return contents, entries, roster.in_study(owners, [*contents.paths, *tables], with_inputs)


def _read_files(folder: Path, settings: DiarySettings, roster: Roster) -> tuple[Study, dict[str, Path], str]:
    """The study's files, its tables of entries by name, and its own name."""
    if folder.is_file() and folder.suffix.lower() in TABLE_SUFFIXES and not settings.entries:
        contents = Study(
            paths={},
            states={},
            participants=[],
            files=[],
            untimed=[],
            findings=[],
            failed={},
            sole_participant=None,
            messages=[],
            folder_owners={},
        )
        return contents, {folder.name: folder}, folder.stem
    tables = entry_tables(folder, settings.entries)
    other_tables = [settings.weighed, settings.truth, settings.links, settings.recipes, *tables.values()]
    other_tables += [settings.participants, *as_paths(settings.composition or ())]
    contents = read_study(
        folder,
        settings.times,
        settings.zone,
        other_tables,
        staff=settings.staff,
        date_order=settings.date_order,
        needs_media=not tables,
        listed=roster.listed,
    )
    with_entries = {parent.as_posix() for name in tables for parent in Path(name).parents}
    findings = [finding for finding in contents.findings if finding.subject not in with_entries]
    return replace(contents, findings=findings), tables, folder.resolve().name


def _read_tables(
    settings: DiarySettings, contents: Study, entries: Entries, database: FoodDatabase
) -> tuple[StudyTables, list[Finding]]:
    """The tables, and the findings about their rows."""
    if settings.weighed and settings.truth and existing(settings.weighed).samefile(existing(settings.truth)):
        raise UsageError(
            f"{Path(settings.truth).name} would both give the diary its weights and score it. "
            "To only compare with it, give it another name than `weighed`, and pass it as --truth alone."
        )

    findings: list[Finding] = []
    folder_owners = None
    if contents.folder_owners:
        without_files = [name for name in entries.participants if name not in contents.participants]
        folder_owners = {name: name for name in without_files} | contents.folder_owners

    def read(path: PathLike, *, needs_amounts: bool) -> list[Record]:
        records, found = read_records(
            path,
            [*contents.paths, *as_folders(entries.participants, contents)],
            entries.participants,
            contents.sole_participant if contents.paths else None,
            needs_amounts=needs_amounts,
            gap_seconds=60 * settings.saved().gap,
            database=database,
            folder_owners=folder_owners,
        )
        findings.extend(found)
        return records

    tables = StudyTables(
        has_composition=not database.composition.is_bundled,
        links=dict(database.own_links),
        weighed=read(settings.weighed, needs_amounts=True) if settings.weighed else [],
        truth=read(settings.truth, needs_amounts=False) if settings.truth else None,
    )
    return tables, findings


def _model_remarks(vision_model: VisionModel) -> list[str]:
    """What the diary's reader must know of a model that sees less than the bundled one."""
    remarks = []
    if not vision_model.unknown:
        foods = listing(target.name for target in vision_model.targets)
        remarks.append(
            f"The vision model knows only {foods}. Other food is not counted, "
            "and a photo that shows only other food is no meal."
        )
    if not can_compare(vision_model):
        remarks.append(
            "This vision model cannot compare photos of one plate. Mark leftovers and second views in review."
        )
    return remarks


def _describe_models(vision_model: VisionModel, audio_source: AudioSource, portions: PortionModel | None) -> Models:
    targets = list(vision_model.targets)
    if vision_model.unknown:
        targets.append(vision_model.unknown)
    return Models(
        vision=vision_model.fingerprint(),
        audio=audio_source.model_info,
        portions=portions.fingerprint() if portions else None,
        class_ids={target.key: target.id for target in targets},
    )


def _add_batch(observations: Observations, kind: str, batch: FileBatch) -> None:
    observations.keys.update(batch.keys)
    observations.failed.update(batch.failed)
    observations.encoded[kind] = batch.encoded


def _fail_changed_files(observations: Observations, contents: Study) -> None:
    """A file's time and its content must be of one file, so one that changed between the two readings is not used."""
    for name in list(observations.keys):
        try:
            if file_state(contents.paths[name]) != contents.states[name]:
                raise BadFileError(CHANGED)
        except BadFileError as error:
            observations.failed[name] = str(error)
            del observations.keys[name]


def build_diary(
    study: PathLike,
    settings: DiarySettings | None = None,
    *,
    audio_model: AudioModel | None = None,
    vision_model: VisionModel | None = None,
    portions: PortionModel | None = None,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Diary:
    """Return a study's diary, with each participant's meals and intake. This is `observe`, and then `assemble`.

    `study` is a folder with a subfolder for each participant, and `settings` are the researcher's choices.
    `audio_model` finds eating in recordings, and `vision_model` names the foods in photos. Both are the bundled models
    by default. `portions` estimates amounts from photos, and without it they are usual portions. `runtime` says where
    the networks run, and takes reports of progress.
    """
    observations = observe(
        study, settings, audio_model=audio_model, vision_model=vision_model, portions=portions, runtime=runtime
    )
    return assemble(observations)
