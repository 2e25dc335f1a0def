"""Edits to a meal's foods and their amounts."""

from collections import defaultdict
from dataclasses import replace

from dietsense.diary.corrections import CodedFood
from dietsense.diary.meals.codes import fingerprint
from dietsense.diary.meals.plates import Plate
from dietsense.diary.meals.servings import Serving
from dietsense.errors import InputError
from dietsense.foods.catalogue import as_on_menu
from dietsense.nutrition.coding.coder import Coder
from dietsense.nutrition.composition.database import FoodDatabase, FoodProfile
from dietsense.nutrition.portions.usual import USUAL
from dietsense.review import edits
from dietsense.review.aids.alike import foods_beside, foods_taken_over
from dietsense.review.amounts import amount_offers, check_leftover
from dietsense.review.changes import Change, MealState, UnusualError

_ServingEdit = edits.Rename | edits.Remove | edits.Weigh | edits.Leave | edits.Share
#: No helping of any food weighs more, whether or not its usual portion is known.
_MOST_GRAMS = 2500


class _Draft:
    """Copies of a meal's lists of foods, which an edit changes in place. Only those that it asks for are saved."""

    def __init__(self, current: MealState) -> None:
        self._current = current
        #: The ids of the foods in the participant's words that the edit removes.
        self.unsaid: tuple[str, ...] = ()
        #: Whether the edit adds a food, which makes a meal of what was not counted.
        self._has_new_food = False
        self._lists: dict[int, tuple[Plate | None, list[CodedFood]]] = {}

    def foods(self, plate: Plate | None) -> list[CodedFood]:
        """Return the list of the foods on `plate` or, for None, of those outside the photos."""
        if id(plate) not in self._lists:
            self._lists[id(plate)] = (plate, self._current.foods(plate))
        _, foods = self._lists[id(plate)]
        return foods

    def add(self, plate: Plate | None, foods: list[CodedFood]) -> None:
        """Add `foods` to `plate` or, for None, outside the photos."""
        self.foods(plate).extend(foods)
        self._has_new_food = True

    def clear(self, plate: Plate | None) -> None:
        """Remove the foods on `plate` or, for None, those outside the photos."""
        foods = self.foods(plate)
        self.unsaid += tuple(said for food in foods for said in food.said)
        foods.clear()

    def as_change(self, action: str, join_parts: bool = False) -> Change:
        """Return the change that saves the lists as `action`. With `join_parts`, parts of one name become one food."""
        coding = self._current.coding()
        coding = replace(coding, unsaid=coding.unsaid + self.unsaid, is_meal=coding.is_meal or self._has_new_food)
        plates = []
        for plate, foods in self._lists.values():
            if plate is None:
                coding = replace(coding, foods=foods)
            else:
                plates.append(self._current.plate_coding(plate, _joined(foods) if join_parts else foods))
        return Change(action, coding.id, plates=plates, photos=self._current.roles(), meals=[coding])


def edit_foods(current: MealState, edit: edits.FoodEdit, database: FoodDatabase, *, is_sure: bool = False) -> Change:
    """Return the change that `edit` makes to the `current` meal. `database` has the codes and measures it may name.

    An unusual amount raises `UnusualError`, unless the reviewer `is_sure` of it.
    """
    if isinstance(edit, edits.Add):
        edit = edits.AddLine([edits.NewFood(edit.name, edit.code)], edit.photo)
    if isinstance(edit, edits.AddLine):
        return _add(current, edit, database, is_sure)
    draft = _Draft(current)
    for serving, index in _chosen_servings(current, edit.food):
        foods = draft.foods(serving.plate)
        edited, action = _edited(foods[index], serving, edit, database)
        if edited is None:
            draft.unsaid += foods.pop(index).said
            continue
        if isinstance(edit, edits.Weigh) and not is_sure:
            _check_usual([replace(serving.food, grams=edited.grams)], database)
        foods[index] = replace(edited, reviewed=True)
    return draft.as_change(action, join_parts=isinstance(edit, edits.Rename))


def _add(current: MealState, edit: edits.AddLine, database: FoodDatabase, is_sure: bool) -> Change:
    foods = [
        CodedFood(name=_name(new, database), code=new.code, table=_table(new, database), grams=new.grams, reviewed=True)
        for new in edit.foods
    ]
    if not is_sure:
        _check_usual(foods, database)
    plate = None
    if edit.photo:
        _, plate = current.photo(edit.photo)
    draft = _Draft(current)
    if edit.replaces:
        draft.clear(plate)
    draft.add(plate, foods)
    verb = "Changed the foods to" if edit.replaces else "Added"
    return draft.as_change(f"{verb} {'; '.join(food.name for food in foods)}")


def take_over(current: MealState, other: MealState, edit: edits.TakeOver) -> Change:
    """Return the change that gives the `current` meal's plate in `edit` the foods of the `other` meal.

    A food that the participant named here still counts, with their amount.
    """
    _, plate = current.photo(edit.photo)
    foods = foods_taken_over(current.participant, other.intake, plate)
    if not foods:
        raise InputError("That meal is no longer reviewed, so it cannot be taken over.")
    draft = _Draft(current)
    draft.foods(plate).clear()  # the words are joined to the new foods
    draft.add(plate, [replace(food, reviewed=True) for food in foods])
    present = {food.name for food in (*draft.foods(plate), *current.foods(None))}
    if beside := [replace(food, reviewed=True) for food in foods_beside(other.intake) if food.name not in present]:
        draft.add(None, beside)
    return draft.as_change(f"Took over the meal of {other.meal.start.local:%Y-%m-%d %H:%M}")


def _check_usual(foods: list[CodedFood], database: FoodDatabase) -> None:
    """One answer saves all the `foods`, so the question names every unusual amount. That of a food is its sum."""
    grams_of: defaultdict[tuple[str, str | None], float] = defaultdict(float)
    for food in foods:
        grams_of[food.name, food.code] += food.grams or 0
    doubts = []
    for (name, code), grams in grams_of.items():
        row = database.profile(name, code).row
        if grams and row is not None and (doubt := Coder(database.composition).unusual(name, row, grams)):
            doubts.append(doubt)
        elif grams > _MOST_GRAMS:
            doubts.append(f"{grams:,.0f} g of {name} is far more than a usual helping.")
    if doubts:
        raise UnusualError(" ".join(doubts))


def _chosen_servings(current: MealState, place: int | None) -> list[tuple[Serving, int]]:
    """The serving at `place` or, for None, all that can be edited. Each comes with its index in its list of foods."""
    servings = current.intake.servings
    if place is not None:
        if place >= len(servings):
            raise InputError("That food is not in this meal.")
        servings = [servings[place]]
    if not servings:
        raise InputError("This meal has no food.")
    editable = [(serving, serving.index) for serving in servings if serving.index is not None]
    if not editable:
        raise InputError("This comes from the study's table of weights. Change it there.")
    return editable


def _joined(foods: list[CodedFood]) -> list[CodedFood]:
    """The model often cuts one dish in two. Parts that now have one name become one food, unless they have amounts."""
    joined: dict[object, CodedFood] = {}
    for place, food in enumerate(foods):
        has_amount = food.previous or any(amount is not None for amount in (food.grams, food.left, food.left_grams))
        is_part = food.share is not None and not has_amount
        key = (food.name, food.code, food.shared_by) if is_part else place
        if first := joined.get(key):
            share = min((first.share or 0) + (food.share or 0), 1)
            usual_grams = first.usual_grams if food.usual_grams else None  # a part that was named rightly sizes both
            found_as, said = first.found_as + food.found_as, first.said + food.said
            joined[key] = replace(
                first, found_as=found_as, said=said, share=share, usual_grams=usual_grams, reviewed=True
            )
        else:
            joined[key] = food
    return list(joined.values())


def _edited(
    food: CodedFood, serving: Serving, edit: _ServingEdit, database: FoodDatabase
) -> tuple[CodedFood | None, str]:
    """The food as it will be, and the edit in words."""
    match edit:
        case edits.Remove():
            return None, f"Removed {food.name}"
        case edits.Rename():
            return _renamed(food, serving, edit, database)
        case edits.Leave():
            return _left(food, serving, edit)
        case edits.Share():
            subject = "everything" if edit.food is None else food.name
            return replace(food, shared_by=edit.people), f"Shared {subject} among {edit.people}"
        case edits.Weigh():
            return _weighed(food, serving, edit, database)


def _renamed(food: CodedFood, serving: Serving, edit: edits.Rename, database: FoodDatabase) -> tuple[CodedFood, str]:
    name = _name(edit, database)
    usual_grams = None
    if _keeps_size(serving, database.profile(name, edit.code)):
        usual_grams = food.usual_grams or serving.profile.usual_grams
    table = _table(edit, database)
    renamed = replace(food, name=name, code=edit.code, table=table, measure=None, usual_grams=usual_grams)
    return renamed, f"Changed {food.name} to {name}"


def _keeps_size(serving: Serving, new: FoodProfile) -> bool:
    """Whether the grams that the photo gave a food still hold under its `new` name.

    They do not for a drink, which is not sized by its area, nor if they would be many portions, as of butter.
    """
    if new.usual_grams is None:
        return True
    grams = serving.served.grams
    if not grams or serving.food.share is None or serving.profile.is_drink or new.is_drink:
        return False
    return grams.value <= USUAL.most_portions * new.usual_grams


def _left(food: CodedFood, serving: Serving, edit: edits.Leave) -> tuple[CodedFood, str]:
    if edit.grams is None:
        subject = "everything" if edit.food is None else food.name
        share = "as the photos show" if edit.share is None else f"{edit.share:.0%}"
        return replace(food, left=edit.share, left_grams=None), f"Left of {subject}: {share}"
    if edit.food is None:
        raise InputError("A weight that was left needs its food.")
    check_leftover(edit.grams, serving.served.values["grams"])
    return replace(food, left=None, left_grams=edit.grams), f"Left of {food.name}: {edit.grams:.0f} g"


def _weighed(food: CodedFood, serving: Serving, edit: edits.Weigh, database: FoodDatabase) -> tuple[CodedFood, str]:
    if not edit.weight or edit.weight.isspace():
        return replace(food, grams=None, measure=None), f"Set {food.name} to the model's amount"
    amount = amount_offers(edits.TypedAmount(edit.weight, food.name, serving.food.code), database)[0]
    grams = amount["grams"]
    measure = edit.measure or amount["measure"]
    if food.left_grams is not None:
        check_leftover(food.left_grams, grams)
    return replace(food, grams=grams, measure=measure), f"Set {food.name} to {measure or f'{grams:.0f} g'}"


def _table(edit: edits.NewFood | edits.Rename, database: FoodDatabase) -> str | None:
    return fingerprint(database.composition, edit.code) if edit.code else None


def _name(edit: edits.NewFood | edits.Rename, database: FoodDatabase) -> str:
    if edit.code is not None and database.composition.row(edit.code) is None:
        raise InputError(f"'{edit.code}' is not a code of {database.composition.name}.")
    name = " ".join(edit.name.split())
    if not any(character.isalnum() for character in name):
        raise InputError("A food needs a name.")
    return name if edit.code else as_on_menu(name)
