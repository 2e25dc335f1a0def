"""The diary's second step: from observations to tables and a report. It reads no file and loads no network."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from dietsense.diary.applied import check_none_dropped, correction_notes, failed_lines, in_force
from dietsense.diary.assembly.assembler import Assembler
from dietsense.diary.assembly.participant import Participant
from dietsense.diary.exported import withdraw_labels
from dietsense.diary.meals.days import day_of
from dietsense.diary.observations import Observations
from dietsense.diary.outputs.check_tables import link_table
from dietsense.diary.outputs.coders import coder_agreement
from dietsense.diary.outputs.columns import codebook
from dietsense.diary.outputs.quality.scores import score_notes
from dietsense.diary.outputs.report.glance import Glance, glance_at
from dietsense.diary.outputs.report.legends import legend
from dietsense.diary.outputs.report.methods import methods_text
from dietsense.diary.outputs.report.pages import Page, paginate
from dietsense.diary.outputs.review_queue import (
    meals_to_review,
    review_counts,
    review_notes,
    uncounted_notes,
    write_queue,
)
from dietsense.diary.outputs.rows import day_rows
from dietsense.diary.outputs.tables import diary_tables
from dietsense.diary.outputs.validation import validate
from dietsense.diary.people.visits import Visit
from dietsense.diary.settings import DiarySettings
from dietsense.diary.study.findings import unused
from dietsense.diary.study.moments import Moment
from dietsense.nutrition.estimator.model import fallback_notes
from dietsense.nutrition.portions.portion import PortionSource
from dietsense.nutrition.portions.usual import USUAL_NOTE
from dietsense.reports.gaps import lacking
from dietsense.reports.results import Results
from dietsense.storage.files import PathLike, listing
from dietsense.storage.models import SavedModel
from dietsense.storage.runs import claimed
from dietsense.tables.writing import OutputTable


@dataclass(kw_only=True)
class Diary(Results):
    """A study's tables and report, with the `participants` and the `observations` that they were made from."""

    participants: Sequence[Participant]
    observations: Observations
    #: The hashes of the photos that a reviewer has hidden.
    hidden: set[str]
    #: A folder that holds these observations already.
    stored: Path | None = None

    legend = staticmethod(legend)  # for the templates

    @cached_property
    def pages(self) -> list[Page]:
        """The pages of the report."""
        return paginate(self.participants)

    @cached_property
    def glance(self) -> Glance:
        """What the report opens with."""
        return glance_at(self.tables, [visit for person in self.participants for visit in person.visits])

    @cached_property
    def inputs_left_out(self) -> dict[tuple[str, date], int]:
        """The number of inputs that each day lacks, by participant and date."""
        days = (day for person in self.participants for day in day_rows(person, self.observations.settings))
        return {(day.participant, day.date): len(day.lost) for day in days}

    def template(self) -> str:
        """Return the path of the template for `report.html`, below the package."""
        return "diary/outputs/templates/report.html"

    def save(self, out: PathLike, *, force: bool = False, model: SavedModel | None = None) -> Path:
        """Write the diary's folder `out`, with any `model`, and return its path.

        With `force`, it replaces an earlier diary, unless that has applied corrections which this one lacks.
        """
        with claimed(out, force) as folder:
            check_none_dropped(folder, self.observations)
            super().save(out, force=force, model=model)
            is_refresh = self.stored is not None  # a reviewer may export photos from a diary that shows none
            withdraw_labels(folder, self.participants, keep_photos=self.observations.settings.photos or is_refresh)
        return Path(out)

    def write(self, folder: Path) -> None:
        """Write the tables, the report, the observations and the review queue into `folder`."""
        super().write(folder)
        if len(self.pages) > 1:
            for page in self.pages:
                self.render(folder / page.file, "diary/outputs/templates/page.html", page=page)
        applied = in_force(self.observations, self.participants)
        replace(self.observations, corrections=applied).write(folder, self.stored)
        write_queue(folder, self.participants, self.observations)


def assemble(observations: Observations, settings: DiarySettings | None = None) -> Diary:
    """Return the diary that `observations` give: each participant's meals, the tables and the report.

    The settings that the study was observed with stay, except those that `settings` gives. It can change `gap`,
    `day_starts`, `activity` and the rule for valid days, and turn `photos` off. Any other change is an error.
    """
    if settings:
        observations = replace(observations, settings=settings.applied_to(observations.settings))
    assembler = Assembler(observations)
    participants = [assembler.participant(name) for name in observations.participants]
    observations = _without_unwanted_overlays(observations, assembler.hidden)

    servings = [serving for person in participants for intake in person.meals for serving in intake.servings]
    foods = {
        (serving.food.name, serving.food.code)
        for serving in servings
        if not serving.borrowed_from and not serving.is_as_said
    }
    findings = [finding for person in participants for finding in person.findings]
    findings += [finding for finding in observations.findings if finding.participant not in assembler.files]
    tables = diary_tables(participants, observations, findings)
    links = assembler.database.tables(name for name, code in foods if not code)
    tables["links.csv"] = link_table(links["links.csv"], servings, observations.composition)

    reviewed = review_counts(participants)
    metrics: dict[str, Any] = {name: tables[f"{name}.csv"].records() for name in ("meals", "days", "participants")}
    metrics["review"] = reviewed
    notes = [
        *observations.remarks,
        *_amount_notes(participants, observations),
        *_day_notes(tables, participants, observations),
        *_file_notes(participants, observations, assembler.hidden),
        *correction_notes(observations, participants),
        *assembler.database.notes(foods),
        *score_notes(tables["hei.csv"]),
        *review_notes(reviewed),
    ]
    sections = []
    if observations.tables.truth is not None:
        validation = validate(participants, observations.tables.truth, assembler)
        tables["validation.csv"] = validation.table
        metrics["validation"] = validation.metrics
        sections.append(validation.section)
        notes += validation.notes
    if coders := coder_agreement(participants):
        metrics["coders"] = coders.metrics
        sections.append(coders.section)
    findings += unused(assembler.database.unused_links(observations.models.class_ids))
    findings += unused(uncounted_notes(participants))
    return Diary(
        title="Food diary",
        metrics=metrics,
        summary=_summary(participants, tables["participants.csv"]),
        settings=_run_settings(observations),
        engines=observations.engines,
        tables={**tables, "codebook.csv": codebook(tables, assembler.database.composition.carbohydrate_meaning)},
        files={"methods.md": methods_text(participants, observations, tables).encode()},
        sections=sections,
        notes=notes,
        left_out={finding.subject: finding.reason for finding in findings if finding.subject},
        failed=observations.failed | failed_lines(observations.corrections),
        participants=participants,
        observations=observations,
        hidden=assembler.hidden,
    )


def _without_unwanted_overlays(observations: Observations, hidden: set[str]) -> Observations:
    """Drop the pictures of hidden photos, or all pictures if the settings ask for none."""
    if not observations.settings.photos:
        return replace(observations, overlays={})
    if not hidden:
        return observations
    overlays = observations.overlays
    return replace(observations, overlays={key: overlays[key] for key in overlays if key not in hidden})


def _run_settings(observations: Observations) -> dict[str, Any]:
    """What `run.json` says of how the diary was made."""
    settings = asdict(observations.settings)
    table_names = settings.pop("tables")
    del settings["table_hashes"]
    models = observations.models
    return {
        **table_names,
        **settings,
        "models": {"vision": models.vision, "audio": models.audio.fingerprint, "portions": models.portions},
        "encoded": observations.encoded,
        "corrections": len(observations.corrections.ids),
    }


def _amount_notes(participants: Sequence[Participant], observations: Observations) -> list[str]:
    intakes = [intake for person in participants for intake in person.meals]
    day_starts = observations.settings.day_starts
    notes = [f"Foods that nobody has reviewed are a model's. Intervals are 80%. A day starts at {day_starts}."]
    if any(serving.served.source == PortionSource.USUAL for intake in intakes for serving in intake.servings):
        notes.append(USUAL_NOTE)
    if taken_over := sum(any(serving.food.previous for serving in intake.servings) for intake in intakes):
        notes.append(
            f"Meals that start from a reviewed or weighed plate that looks the same: {taken_over} of {len(intakes)}. "
            "`previous_meal` in meals.csv says which."
        )
    if observations.models.portions:
        analyses = [plate.served.analysis for intake in intakes for plate in intake.meal.plates]
        notes += fallback_notes(sum(analysis.estimate is None for analysis in analyses), len(analyses))
    if without_amount := sum(intake.total.source is None for intake in intakes):
        notes.append(f"Meals with no amount at all, which are in no sum: {without_amount} of {len(intakes)}.")
    return notes


def _day_notes(
    tables: Mapping[str, OutputTable], participants: Sequence[Participant], observations: Observations
) -> list[str]:
    """How many days are in the means, and who has none."""
    days = [(person.name, when, day) for person in participants for when, day in person.days.items()]
    valid_count = sum(not day.why_invalid for _, _, day in days)
    rule = observations.settings.valid_day.in_words
    notes = [f"Means are over valid days: {valid_count} of {len(tables['days.csv'].rows)}. A valid day has {rule}."]
    if without_days := [
        _row_name(record) for record in tables["participants.csv"].records() if not record["valid_days"]
    ]:
        notes.append(
            f"Without a valid day, and so without means ({len(without_days)}): {listing(without_days, 5)}. "
            "days.csv says why. To count every day with a meal, pass --valid-meals 1."
        )
    if outside := [f"{name} on {when}" for name, when, day in days if not day.visit]:
        notes.append(f"Days outside every visit, which are in no mean ({len(outside)}): {listing(outside, 5)}.")
    if observations.tables.visits:
        listed = {visit.participant for visit in observations.tables.visits}
        if unlisted := [person.name for person in participants if person.name not in listed]:
            notes.append(f"Not in the table of participants ({len(unlisted)}): {listing(unlisted, 5)}.")
    return notes


def _row_name(record: dict[str, Any]) -> str:
    if record["visit"]:
        return f"{record['participant']} ({record['visit']})"
    return record["participant"]


def _file_notes(participants: Sequence[Participant], observations: Observations, hidden: set[str]) -> list[str]:
    notes: list[str] = []
    if observations.recordings:
        notes += observations.models.audio.notes()
    disagreeing = [
        file.name for file in observations.files if file.doubt and observations.keys.get(file.name) not in hidden
    ]
    if disagreeing:
        notes.append(f"Files whose times disagree, listed for review ({len(disagreeing)}): {listing(disagreeing, 5)}.")
    for person in participants:
        for timed_recording in person.sounds.recordings:
            if fault := timed_recording.recording.fault:
                notes.append(f"{timed_recording.file} {fault}.")
    return notes


def _summary(participants: Sequence[Participant], participant_table: OutputTable) -> OutputTable:
    """The short table that the command prints, with a row for each participant and visit.

    After those, a participant has one more row if any of their meals or doubts lie outside every visit.
    """
    rows, outside_rows = [], []
    records = iter(participant_table.records())
    for person in participants:
        for visit in person.visits:
            record = next(records)
            kcal, usual_share = record["kcal"], record["kcal_usual_share"]
            _, unreported, waiting, _, doubts = _counts(person, visit)
            rows.append(
                [
                    _row_name(record),
                    record["days"],
                    record["meals"],
                    unreported,
                    waiting,
                    record["meals_reviewed"],
                    None if kcal is None else round(kcal),
                    lacking(record["foods_without_energy"], record["meals_without_amount"], record["inputs_left_out"]),
                    None if usual_share is None else round(usual_share * 100),
                    record["valid_days"],
                    doubts,
                ]
            )
        *meal_counts, doubts = _counts(person, None)
        if any(meal_counts) or doubts:
            outside_rows.append([f"{person.name} (no visit)", None, *meal_counts, None, None, None, None, doubts])
    return OutputTable(
        [
            "participant",
            "days",
            "meals",
            "possibly unreported",
            "to review",
            "reviewed",
            "kcal a day",
            "lacks",
            "% usual",
            "valid days",
            "doubts",
        ],
        rows + outside_rows,
    )


def _counts(person: Participant, visit: Visit | None) -> list[int]:
    """The meals in a `visit`, or outside all: in all, possibly unreported, to review and reviewed. Then the doubts.

    A doubt without a time goes with the first visit.
    """
    calendar = person.calendar()

    def is_in_visit(moment: Moment | None) -> bool:
        if not moment:
            return visit is person.visits[0]
        return calendar.visit_on(day_of(moment, person.settings.day_shift)) is visit

    meals = [intake.meal for intake in person.meals if is_in_visit(intake.meal.start)]
    return [
        len(meals),
        sum(meal.possibly_unreported for meal in meals),
        sum(is_in_visit(meal.start) for meal in meals_to_review(person)),
        sum(meal.reviewed for meal in meals),
        sum(is_in_visit(finding.moment) for finding in person.review),
    ]
