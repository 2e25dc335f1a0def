"""The diary's second step: from observations to tables and a report. It reads no file and loads no network."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path

from dietsense.diary.corrections import CORRECTIONS, misfit_reason
from dietsense.diary.meals.days import Day
from dietsense.diary.observations import Observations
from dietsense.diary.outputs.review_queue import review_counts, review_notes, write_queue
from dietsense.diary.outputs.tables import codebook, diary_tables
from dietsense.diary.outputs.validation import validate
from dietsense.diary.participants import Assembler, Participant
from dietsense.diary.settings import DiarySettings
from dietsense.nutrition.estimator.model import fallback_notes
from dietsense.nutrition.portions.portion import PortionSource
from dietsense.nutrition.portions.usual import USUAL_NOTE
from dietsense.reports.report import MOST_PICTURES
from dietsense.reports.results import Results
from dietsense.storage.files import listing
from dietsense.tables.writing import OutputTable


@dataclass(frozen=True)
class Part:
    """Some days of a participant. The one that `is_last` also shows what there is to review."""

    person: Participant
    days: dict[date, Day] = field(default_factory=dict)

    @property
    def is_last(self) -> bool:
        return not self.days or next(reversed(self.person.days)) in self.days


@dataclass(frozen=True)
class Page:
    number: int
    parts: list[Part] = field(default_factory=list)

    @property
    def file(self) -> str:
        return f"report-{self.number}.html"


def paginate(participants: Sequence[Participant]) -> list[Page]:
    """A page holds whole days, and at most `MOST_PICTURES` photos and meals without one, unless a day has more."""
    pages, filled = [Page(1)], 0
    for person in participants:
        sizes = {when: sum(len(own.meal.photos) or 1 for own in day.meals) for when, day in person.days.items()}
        if filled and filled + sum(sizes.values()) > MOST_PICTURES:
            pages, filled = [*pages, Page(len(pages) + 1)], 0
        pages[-1].parts.append(Part(person))
        for when, size in sizes.items():
            if filled and filled + size > MOST_PICTURES:
                pages, filled = [*pages, Page(len(pages) + 1, [Part(person)])], 0
            pages[-1].parts[-1].days[when] = person.days[when]
            filled += size
    return pages


@dataclass(kw_only=True)
class Diary(Results):
    participants: Sequence[Participant]
    observations: Observations
    #: The hashes of the photos that a reviewer has hidden.
    hidden: set[str]
    #: A folder that holds these observations already.
    stored: Path | None = None

    @cached_property
    def pages(self) -> list[Page]:
        return paginate(self.participants)

    def template(self) -> str:
        return "diary/outputs/templates/report.html"

    def write(self, folder: Path) -> None:
        super().write(folder)
        for page in self.pages if len(self.pages) > 1 else ():
            self.render(folder / page.file, "diary/outputs/templates/page.html", page=page)
        self.observations.write(folder, self.stored)
        write_queue(folder, self.participants, self.observations)


def assemble(observations: Observations, settings: DiarySettings | None = None) -> Diary:
    """By default with the settings that it was observed with. Of others, `gap`, `day_starts` and `photos` apply."""
    seen = observations
    if settings:
        own = {"gap": float(settings.gap), "day_starts": settings.day_starts, "photos": settings.photos}
        seen = replace(seen, settings=replace(seen.settings, **own))  # type: ignore[arg-type]
    assembler = Assembler(seen)
    participants = [assembler.participant(name) for name in seen.participants]
    hidden = assembler.hidden
    if hidden or not seen.settings.photos:
        seen = replace(
            seen,
            overlays={key: seen.overlays[key] for key in seen.overlays if seen.settings.photos and key not in hidden},
        )
    foods = {
        (own.food.name, own.food.code) for person in participants for meal in person.meals for own in meal.servings
    }
    tables = diary_tables(participants, seen) | assembler.database.tables(name for name, code in foods if not code)
    metrics = {name: tables[f"{name}.csv"].records() for name in ("meals", "days", "participants")}
    reviewed = review_counts(participants)
    notes = [*seen.remarks, *_notes(participants, assembler), *assembler.database.notes(foods), *review_notes(reviewed)]
    found = None if seen.tables.truth is None else validate(participants, seen.tables.truth, assembler)
    tables |= {"validation.csv": found.table} if found else {}
    unplaced = (record for person in participants for record in person.unplaced)
    models, saved = seen.models, asdict(seen.settings)
    return Diary(
        "Food diary",
        {**metrics, "review": reviewed, **({"validation": found.metrics} if found else {})},
        _summary(participants, tables["participants.csv"]),
        settings={
            **saved.pop("tables"),
            **saved,
            "models": {"vision": models.vision, "audio": models.audio.fingerprint, "portions": models.portions},
            "encoded": seen.encoded,
            "corrections": len(seen.corrections.steps),
        },
        engines=seen.engines,
        tables=tables | {"codebook.csv": codebook(tables, seen.composition)},
        sections=[found.section] if found else [],
        notes=notes + (found.notes if found else []),
        left_out=seen.left_out
        | {f"{own.file or own.time} ({own.weight.place})": "has a weight but no meal" for own in unplaced},
        failed=seen.failed,
        participants=participants,
        observations=seen,
        hidden=hidden,
    )


def _notes(participants: Sequence[Participant], assembler: Assembler) -> list[str]:
    seen, meals = assembler.seen, [meal for person in participants for meal in person.meals]
    notes = [
        f"Foods that nobody has reviewed are a model's. Intervals are 80%. A day starts at {seen.settings.day_starts}."
    ]
    notes += [USUAL_NOTE] * any(own.served.source == PortionSource.USUAL for meal in meals for own in meal.servings)
    if seen.models.portions:
        analyses = [plate.served.analysis for own in meals for plate in own.meal.plates]
        notes += fallback_notes(sum(analysis.estimate is None for analysis in analyses), len(analyses))
    if without := sum(own.total.source is None for own in meals):
        notes.append(f"Meals with no amount at all, which are in no sum: {without} of {len(meals)}.")
    notes += seen.models.audio.notes() if seen.recordings else []
    if doubted := [file.name for file in seen.files if file.doubt and seen.keys.get(file.name) not in assembler.hidden]:
        notes.append(f"Files whose times disagree, listed for review ({len(doubted)}): {listing(doubted, 5)}.")
    notes += [
        f"{own.file} {fault}."
        for person in participants
        for own in person.sounds.recordings
        if (fault := own.recording.fault)
    ]
    if orphaned_steps := sum(len(person.decided.orphaned_steps) for person in participants):
        notes.append(f"Corrections that no longer fit the study's files, listed for review: {orphaned_steps}.")
    notes += [
        misfit_reason(step, None)
        for name, own in assembler.steps.items()
        if name not in assembler.files
        for step in own
    ]
    if damaged := seen.corrections.damaged:
        notes.append(f"Lines of {CORRECTIONS} that cannot be read, and so are not applied: {listing(damaged)}.")
    return notes


def _summary(participants: Sequence[Participant], means: OutputTable) -> OutputTable:
    rows = [
        [
            *(person.name, len(person.days), len(person.meals)),
            *(sum(own.meal.possibly_unreported for own in person.meals), len(person.review), mean["meals_reviewed"]),
            *(
                None if mean[name] is None else round(mean[name] * factor)
                for name, factor in (("kcal", 1), ("kcal_usual_share", 100))
            ),
        ]
        for person, mean in zip(participants, means.records(), strict=True)
    ]
    return OutputTable(
        ["participant", "days", "meals", "possibly unreported", "to review", "reviewed", "kcal a day", "% usual"], rows
    )
