"""Make each participant's diary from the observations and the corrections. It reads no file and loads no network."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import cache, partial

from dietsense.diary.assembly.intakes import Intakes
from dietsense.diary.assembly.participant import Participant
from dietsense.diary.assembly.stretches import Stretches
from dietsense.diary.assembly.timed_media import Timeline, hidden_names, timeline_of
from dietsense.diary.coders.owners import StepOwners
from dietsense.diary.coders.threads import Threads
from dietsense.diary.coders.versions import DoubleCoding, Versions
from dietsense.diary.corrections import Corrections, Decisions, Step
from dietsense.diary.meals.days import day_of
from dietsense.diary.meals.grouping import Meal
from dietsense.diary.meals.intake import MealIntake
from dietsense.diary.meals.plates import Compare, Comparison, Plate, TimedPhoto, find_plates
from dietsense.diary.meals.servings import servings
from dietsense.diary.meals.timed_words import TimedWords, timed_words
from dietsense.diary.memory.looks import Looks
from dietsense.diary.observations import Observations, pair_key
from dietsense.diary.people.visits import Calendar, Visit
from dietsense.diary.study.findings import Finding
from dietsense.diary.study.records import Record
from dietsense.diary.study.study import TimedFile, failed_files
from dietsense.diary.weights.placing import place_weights
from dietsense.diary.words.descriptions import Description
from dietsense.nutrition.composition.database import FoodDatabase


@dataclass
class _Work:
    """What one participant's last assembly has left for the next. Its `decisions` are those of its `steps`."""

    timeline: Timeline
    stretches: Stretches
    intakes: Intakes
    steps: list[Step] = field(default_factory=list)
    hidden: set[str] = field(default_factory=set)
    decisions: Decisions = field(default_factory=Decisions)

    def decide(self, steps: list[Step], hidden: set[str]) -> Decisions:
        """Return the decisions of the `steps`. If they go on from the last ones, those are not gone through again."""
        if steps[: len(self.steps)] != self.steps or hidden != self.hidden:
            self.steps, self.decisions = [], Decisions()
        self.decisions = self.decisions.followed_by(steps[len(self.steps) :], self.timeline.copies, hidden)
        self.steps, self.hidden = steps, hidden
        return self.decisions


class Assembler:
    """Makes the participants' diaries. Each is assembled alone, and again only as far as a step reaches."""

    def __init__(self, observations: Observations) -> None:
        """Sort the files, weights and corrections in a study's `observations` by participant."""
        self.observations = observations
        self.database = FoodDatabase(observations.composition, observations.tables.links)
        self.files: dict[str, list[TimedFile]] = {name: [] for name in observations.participants}
        self._weighed: dict[str, list[Record]] = {name: [] for name in observations.participants}
        for file in observations.files:
            self.files[file.participant].append(file)
        for record in observations.tables.weighed:
            self._weighed.setdefault(record.participant, []).append(record)
        self._descriptions: defaultdict[str, list[Description]] = defaultdict(list)
        for description in observations.descriptions:
            self._descriptions[description.participant].append(description)
        self._words: dict[str, list[TimedWords]] = {}
        self._findings: defaultdict[str | None, list[Finding]] = defaultdict(list)
        for finding in observations.findings:
            self._findings[finding.participant].append(finding)
        keys = observations.keys
        self.owners = StepOwners(
            {name: [keys[file.name] for file in files if file.name in keys] for name, files in self.files.items()}
        )
        self._versions: dict[str, Versions] = {}
        self._timeline = cache(lambda name: timeline_of(self.files[name], self.words(name), observations))
        self._looks = cache(self._read_looks)
        self._work = cache(self._new_work)
        self._other_work = cache(self._new_work)  # so that a coder's version does not replace the diary's own
        self.correct(observations.corrections)

    def correct(self, corrections: Corrections, coder: str | None = None) -> None:
        """Use `corrections` from now on, in the place of those that came with the observations.

        With a `coder`, only that reviewer's steps count. A photo that anybody has hidden stays hidden.
        """
        self.standing = corrections.standing
        if coder:
            self.standing = [step for step in self.standing if step.reviewer == coder]
        self.steps = self.owners.by_participant(self.standing)
        self.hidden = corrections.hidden()

    def words(self, name: str) -> list[TimedWords]:
        """Return the words of the participant `name`, each at its own time."""
        if name not in self._words:
            self._words[name] = timed_words(self._descriptions[name], self.observations.keys)
        return self._words[name]

    def plates(self, name: str, compare: Compare) -> list[Plate]:
        """Return the plates of the participant `name`. `compare` says how two of their photos line up."""
        timeline = self._timeline(name)
        decisions = Decisions().followed_by(self.steps.get(name, []), timeline.copies, self.hidden)
        return find_plates(timeline.photos, compare, self._gap_seconds, decisions)

    def threads(self, name: str) -> Threads:
        """Return the steps of the participant `name` by meal."""
        if name not in self._versions:
            self._versions[name] = Versions(Threads(self._gap_seconds), lambda steps: self.under(name, steps).all_meals)
        threads = self._versions[name].threads
        threads.update(self.steps.get(name, []))
        return threads

    def participant(self, name: str) -> Participant:
        """Return the diary of the participant `name`."""
        self.threads(name)
        codings = self._versions[name].double_codings()
        return self._participant(name, self.steps.get(name, []), self._work(name), codings, partial(self._looks, name))

    def under(self, name: str, steps: list[Step]) -> Participant:
        """Return the diary that these `steps` alone give the participant `name`. No plate starts from another."""
        return self._participant(name, steps, self._other_work(name), {}, lambda: None)

    def _new_work(self, name: str) -> _Work:
        timeline = self._timeline(name)
        self.database.link_all(food.name for photo in timeline.photos for food in photo.analysis.foods)
        stretches = Stretches(timeline, self._stored_comparison, self.database)
        return _Work(timeline, stretches, Intakes(self._weighed[name], self.database))

    def _participant(
        self,
        name: str,
        steps: list[Step],
        work: _Work,
        double_codings: dict[str, DoubleCoding],
        looks: Callable[[], Looks | None],
    ) -> Participant:
        sounds = work.timeline.sounds
        decisions = work.decide(steps, self.hidden)
        meals = work.stretches.meals(decisions)
        seen_in = partial(servings, decisions=decisions, database=self.database)
        placement = place_weights(self._weighed[name], meals, self.files[name], sounds, decisions.claims, seen_in)
        intakes, known = work.intakes.of(placement, decisions, double_codings, self.hidden, looks)
        counted = [intake for intake in intakes if intake.number]
        input_findings = self._findings[name] + placement.findings
        input_findings += failed_files(self.files[name], self.observations.failed)
        visits = [visit for visit in self.observations.tables.visits if visit.participant == name] or [Visit(name)]
        return Participant(
            name=name,
            files=self.files[name],
            meals=counted,
            uncounted=[intake for intake in intakes if not intake.number],
            settings=self.observations.settings,
            sounds=sounds,
            steps=steps,
            decisions=decisions,
            input_findings=input_findings,
            hidden=hidden_names(self.files[name], steps, self.observations.keys, self.hidden),
            known=known,
            visits=visits,
            calendar=lambda: Calendar(visits, self._dated_inputs(name)),
            double_codings=double_codings,
        )

    def _dated_inputs(self, name: str) -> Iterator[tuple[str, date]]:
        shift = self.observations.settings.day_shift
        yield from ((file.name, day_of(file.moment, shift)) for file in self.files[name])
        yield from ((words.place, day_of(words.moment, shift)) for words in self._descriptions[name])

    def most_alike(self, participant: Participant, meal: Meal) -> list[tuple[MealIntake, float]]:
        """Return the other reviewed or weighed meals of `participant`, each with its likeness to `meal`, best first."""
        looks = participant.known and self._looks(participant.name)
        if not looks:
            return []
        likeness = looks.likeness((plate.served.file for plate in meal.plates), participant.known)
        meals = {intake.meal.id: intake for intake in participant.meals}
        ranked: dict[str, tuple[MealIntake, float]] = {}
        for file in sorted(likeness, key=likeness.__getitem__, reverse=True):
            other = participant.known[file].intake.meal.id
            if other != meal.id:
                ranked.setdefault(other, (meals[other], likeness[file]))
        return list(ranked.values())

    @property
    def _gap_seconds(self) -> float:
        return 60 * self.observations.settings.gap

    def _read_looks(self, name: str) -> Looks | None:
        keys, stored = self.observations.keys, self.observations.looks
        files = sorted(self.files[name], key=lambda file: (file.moment.instant, file.name))
        looks = {file.name: stored[keys[file.name]] for file in files if keys.get(file.name) in stored}
        return Looks(looks) if looks else None

    def _stored_comparison(self, earlier: TimedPhoto, later: TimedPhoto) -> Comparison | None:
        return self.observations.comparisons.get(pair_key(earlier.key, later.key))
