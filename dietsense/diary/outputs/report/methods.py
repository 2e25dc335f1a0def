"""`methods.md`: a paragraph for a paper. Each sentence is there only if the run did what it says."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import dietsense
from dietsense.diary.assembly.participant import Participant
from dietsense.diary.coders.versions import differ
from dietsense.diary.meals.intake import MealIntake
from dietsense.diary.observations import Observations
from dietsense.diary.people.body import ADULT_ACTIVITY
from dietsense.diary.settings import DayRule, SavedSettings
from dietsense.nutrition.composition.table import Composition
from dietsense.nutrition.portions.portion import PortionSource
from dietsense.tables.writing import OutputTable

_SOURCE_WORDS = {
    PortionSource.WEIGHED: "weighed",
    PortionSource.REVIEWED: "given by a reviewer",
    PortionSource.STATED: "stated by participants",
    PortionSource.ESTIMATED: "estimated from photos by a model",
    PortionSource.PREVIOUS: "taken from a previous plate that looked the same",
    PortionSource.USUAL: "assumed from usual portions",
}
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>&~|$@]")


def methods_text(
    participants: Sequence[Participant], observations: Observations, tables: Mapping[str, OutputTable]
) -> str:
    """Return the Markdown that says how the `participants`' diaries and `tables` came from the `observations`."""
    intakes = [intake for person in participants for intake in person.meals]
    with_meals = sum(bool(person.meals) for person in participants)
    people = tables["participants.csv"].records()
    sentences = [
        *map(_as_text, observations.remarks),
        f"The diet of {_counted(with_meals, 'participant')} was assessed with dietsense "
        f"{dietsense.__version__}, which gave {_counted(len(intakes), 'meal')}.",
        *_inputs(intakes, observations),
        f"Records at most {observations.settings.gap:g} minutes apart were joined into one meal, "
        f"and a day started at {observations.settings.day_starts}.",
        *_review(participants, intakes),
        *_double_coding(participants),
        *_composition(intakes, observations.composition),
        *_valid_days(tables["days.csv"], observations.settings),
        *_amounts(participants),
        *_gaps(intakes, participants),
        *_goldberg([row["goldberg"] for row in people if row["goldberg"]], observations.settings),
        *_patterns(tables["food_patterns.csv"]),
    ]
    if scored := {row["participant"] for row in people if row["hei_total"] is not None}:
        sentences.append(
            f"The Healthy Eating Index 2020 was scored for {_counted(len(scored), 'participant')} on the sum of their "
            "valid days, by the National Cancer Institute's simple method."
        )
    return "# Dietary assessment\n\n" + "\n".join(sentences) + "\n"


def _as_text(text: str) -> str:
    """A user's text on one line, with nothing in it that Markdown would act on."""
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", " ".join(text.split()))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def _joined(parts: Sequence[str]) -> str:
    if len(parts) == 1:
        return parts[0]
    return f"{', '.join(parts[:-1])} and {parts[-1]}"


def _percent(share: float) -> str:
    if 0 < share < 0.0005:
        return "under 0.1%"
    return f"{share:.1%}"


def _inputs(intakes: Sequence[MealIntake], observations: Observations) -> list[str]:
    models = observations.models
    sentences = []
    if observations.photos:
        sentences.append(
            f"A vision model (fingerprint {models.vision}) looked for foods in "
            f"{_counted(len(observations.photos), 'photo')}."
        )
    if models.portions and any(eaten.source == PortionSource.ESTIMATED for meal in intakes for eaten in meal.eaten):
        sentences.append(f"A portion model (fingerprint {models.portions}) estimated amounts from photos.")
    if observations.recordings:
        sentences.append(
            f"An audio model (fingerprint {models.audio.fingerprint}) looked for eating in "
            f"{_counted(len(observations.recordings), 'sound recording')}."
        )
    if described := sum(bool(intake.meal.words) for intake in intakes):
        sentences.append(f"Participants' own descriptions of {_counted(described, 'meal')} were coded automatically.")
    return sentences


def _review(participants: Sequence[Participant], intakes: Sequence[MealIntake]) -> list[str]:
    if reviewed := sum(intake.meal.reviewed for intake in intakes):
        names = {name for person in participants for intake in person.meals for name in person.reviewers(intake.meal)}
        who = f"{len(names)} people" if len(names) > 1 else "A person"
        return [f"{who} checked and accepted {reviewed:,} of the {_counted(len(intakes), 'meal')}."]
    if any(person.decisions.plates or person.decisions.claims for person in participants):
        return ["A person made corrections, but accepted no meal as checked."]
    return ["No meal was checked by a person."]


def _double_coding(participants: Sequence[Participant]) -> list[str]:
    codings = [coding for person in participants for coding in person.twice_coded]
    if not codings:
        return []
    meals = _counted(len(codings), "meal")
    sentences = [f"More than one coder worked on {meals}, each without seeing the others' steps."]
    differing = [coding for coding in codings if coding.is_clash or differ(coding.first)]
    if not differing:
        return [*sentences, "Their versions were the same."]
    unsettled = sum(coding.is_clash for coding in differing)
    sentences.append(
        f"Their versions differed for {_counted(len(differing), 'meal')}, of which a person settled "
        f"{len(differing) - unsettled:,} by choosing one version."
    )
    if unsettled:
        sentences.append(f"For the {unsettled:,} left unsettled, the later steps counted.")
    return sentences


def _composition(intakes: Sequence[MealIntake], composition: Composition) -> list[str]:
    rows = {serving.profile.row for intake in intakes for serving in intake.servings}
    used = {composition.layer_of(row) for row in rows if row is not None}
    names = []
    for layer in composition.layers:
        if layer not in used:
            continue
        if layer.is_bundled:
            names.append(f"the US Food and Nutrient Database for Dietary Studies ({layer.name})")
        elif layer.is_own:
            names.append(f"the study's own foods and recipes ({_as_text(layer.name)})")
        else:
            names.append(f"the composition table {_as_text(layer.name)}")
    return [f"Foods were linked to {_joined(names)} for their nutrients."] if names else []


def _valid_days(table: OutputTable, settings: SavedSettings) -> list[str]:
    days = table.records()
    rule = f"A valid day had {settings.valid_day.in_words}"
    if settings.valid_day == DayRule():
        rule += " (after the good logging day of the TREETS package)"
    if any(day["visit"] for day in days):
        rule += ", and lay within a visit"
    valid_count = sum(day["valid"] for day in days)
    if not valid_count:
        return [f"{rule}.", "No day was valid, so there are no means."]
    counts = f"{valid_count:,} of {_counted(len(days), 'day')} that were planned or recorded"
    return [f"{rule}.", f"Participants' means are over valid days: {counts}."]


def _amounts(participants: Sequence[Participant]) -> list[str]:
    """The shares are of the energy that is in the means, or of all energy if none is."""
    days = [day for person in participants for day in person.days.values()]
    valid_days = [day for day in days if not day.why_invalid]
    kcal_by_source: dict[PortionSource | None, float] = dict.fromkeys(_SOURCE_WORDS, 0.0)
    for day in valid_days or days:
        for eaten in (eaten for intake in day.meals for eaten in intake.eaten):
            if eaten.kcal:
                kcal_by_source[eaten.source] += eaten.kcal.value
    total = sum(kcal_by_source.values())
    if not total:
        return []
    shares = [
        f"{words} for {_percent(kcal_by_source[source] / total)}"
        for source, words in _SOURCE_WORDS.items()
        if kcal_by_source[source]
    ]
    return [f"Of the energy on {'valid' if valid_days else 'all'} days, amounts were {_joined(shares)}."]


def _gaps(intakes: Sequence[MealIntake], participants: Sequence[Participant]) -> list[str]:
    counts = {
        "meals without an amount": sum(intake.total.source is None for intake in intakes),
        "foods of unknown energy": sum(intake.foods_without_energy for intake in intakes),
        "participants' files or rows that could not be used": sum(len(person.lost) for person in participants),
    }
    gaps = [f"{words} ({count:,})" for words, count in counts.items() if count]
    return [f"Energy totals lack {_joined(gaps)}."] if gaps else []


def _goldberg(flags: Sequence[str], settings: SavedSettings) -> list[str]:
    if not flags:
        return []
    counts = Counter(flags)
    return [
        "Mean energy over basal metabolic rate (Schofield 1985) was compared with Goldberg's 95% cut-offs (Black 2000) "
        f"at a physical activity level of {settings.activity or ADULT_ACTIVITY:g}.",
        f"Of {_counted(len(flags), 'such mean')}, this flagged {counts['low']} as low and {counts['high']} as high, "
        "and nobody was excluded for it.",
    ]


def _patterns(table: OutputTable) -> list[str]:
    days = [day for day in table.records() if day["kcal"]]
    total = sum(day["kcal"] for day in days)
    if all(day["kcal_no_pattern_share"] == 1 for day in days):
        return []

    def share(column: str) -> float:
        return sum(day["kcal"] * day[column] for day in days) / total

    sentence = (
        "Food patterns from the US Food Patterns Equivalents Database 2017–March 2020 covered "
        f"{_percent(1 - share('kcal_no_pattern_share'))} of the energy on all days"
    )
    derived = [
        f"{_percent(share(column))} through {words}"
        for column, words in (("kcal_link_share", "the same food in FNDDS"), ("kcal_ingredients_share", "ingredients"))
        if share(column)
    ]
    if derived:
        sentence += f", including {_joined(derived)}"
    return [f"{sentence}."]
