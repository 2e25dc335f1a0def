"""The new state that an edit gives a meal, its plates and its photos."""

from dataclasses import dataclass, field, replace

from dietsense.diary.corrections import Anchor, CodedFood, MealCoding, PhotoMark, PlateCoding
from dietsense.diary.meals.episodes import TimedEpisode
from dietsense.diary.meals.grouping import Meal
from dietsense.diary.meals.intake import MealIntake
from dietsense.diary.meals.plates import Plate, TimedPhoto
from dietsense.diary.meals.servings import other_foods, plate_foods
from dietsense.diary.participants import Participant
from dietsense.diary.study.spans import Span, groups, in_order
from dietsense.errors import InputError

#: Episodes at most so many seconds apart are shown, played and split off as one.
SOUND_GAP = 60


@dataclass(frozen=True)
class Change:
    """`action` says in words what was done. `meal` is the id of the meal to show afterwards."""

    action: str
    meal: str
    plates: list[PlateCoding] = field(default_factory=list)
    photos: list[PhotoMark] = field(default_factory=list)
    meals: list[MealCoding] = field(default_factory=list)


def anchor(span: Span) -> Anchor:
    if isinstance(span, TimedEpisode):
        seconds = (span.episode.start, span.episode.end)
        return Anchor(span.key, span.file, span.start.after(-span.episode.start), seconds)
    return Anchor(span.key, span.file, span.start)


def pieces(meal: Meal) -> list[list[Span]]:
    """Where a meal can be split: each photo, and each stretch of sound, in order."""
    found: list[list[Span]] = [[photo] for photo, _ in meal.photos]
    found += [list(own) for own in groups(meal.episodes, SOUND_GAP)]
    return sorted(found, key=lambda own: (own[0].start.instant, own[0].file))


@dataclass(frozen=True)
class MealState:
    """A meal as it stands, in the form that corrections keep."""

    person: Participant
    intake: MealIntake

    @property
    def meal(self) -> Meal:
        return self.intake.meal

    def coding(self) -> MealCoding:
        """With all that the meal has now. What an earlier step named and today's models do not find stays in it."""
        meal, earlier = self.meal, self.meal.coding or MealCoding(self.meal.id, [])
        spans: list[Span] = [*(photo for photo, _ in meal.photos), *meal.episodes]
        members = list(map(anchor, in_order(spans)))
        keys = {own.key for own in members}
        members += [own for own in earlier.members if own.seconds and own.key not in keys]
        return replace(earlier, members=members, accepted=meal.reviewed)

    def foods(self, plate: Plate | None) -> list[CodedFood]:
        return list(plate_foods(plate, self.person.decided) if plate else other_foods(self.meal, self.person.decided))

    def plate_coding(self, plate: Plate, foods: list[CodedFood]) -> PlateCoding:
        earlier = self.person.decided.plates.get(plate.served.file)
        proposed = earlier.proposed if earlier else [food.name for food in plate.served.analysis.foods]
        return PlateCoding(anchor(plate.served), foods, proposed)

    def mark(self, photo: TimedPhoto) -> PhotoMark:
        earlier = self.person.decided.marks.get(photo.file) or PhotoMark(anchor(photo))
        return replace(earlier, photo=anchor(photo), hidden=self.person.is_hidden(photo.file))

    def roles(self) -> list[PhotoMark]:
        """Each photo's role as it is now, so that no later model changes it."""
        return [
            replace(self.mark(photo), role=role, of=plate.served.key)
            for plate in self.meal.plates
            for photo, role in plate.photos
        ]

    def photo(self, file: str) -> tuple[TimedPhoto, Plate]:
        for plate in self.meal.plates:
            for photo, _ in plate.photos:
                if photo.file == file:
                    return photo, plate
        raise InputError("That photo is not in this meal.")
