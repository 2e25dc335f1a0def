"""Edits to a meal's foods and their amounts."""

from dataclasses import replace

from dietsense.diary.corrections import CodedFood
from dietsense.diary.meals.plates import Plate
from dietsense.diary.meals.servings import Serving
from dietsense.errors import InputError
from dietsense.foods.catalogue import as_on_menu
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.nutrition.composition.default_links import default_link
from dietsense.nutrition.composition.table import Measure, fndds
from dietsense.nutrition.portions.units import read_grams
from dietsense.review import edits
from dietsense.review.changes import Change, MealState


def measures(serving: Serving, database: FoodDatabase) -> list[Measure]:
    """The household measures of the food's row. A national table has none, so FNDDS's for its name serve."""
    link = default_link(serving.food.name)
    return database.composition.measures(serving.profile.code) or fndds().measures(link.code if link else None)


def edit_foods(current: MealState, edit: edits.FoodEdit, database: FoodDatabase) -> Change:
    servings, lists = current.intake.servings, dict[int, tuple[Plate | None, list[CodedFood]]]()

    def foods(plate: Plate | None) -> list[CodedFood]:
        return lists.setdefault(id(plate), (plate, current.foods(plate)))[1]

    if isinstance(edit, edits.Add):
        added = CodedFood(_name(edit, database), code=edit.code, reviewed=True)
        foods(current.photo(edit.photo)[1] if edit.photo else None).append(added)
        action = f"Added {added.name}"
    elif edit.food is not None and edit.food >= len(servings):
        raise InputError("That food is not in this meal.")
    elif not (
        chosen := [
            (own, own.index)
            for own in (servings if edit.food is None else [servings[edit.food]])
            if own.index is not None
        ]
    ):
        raise InputError(
            "This comes from the study's table of weights. Change it there." if servings else "This meal has no food."
        )
    else:
        for serving, index in chosen:
            own = foods(serving.plate)
            food, action = _edited(own[index], serving, edit, database)
            own[index : index + 1] = [replace(food, reviewed=True)] if food else []
    coding = current.coding()
    outside = next((own for plate, own in lists.values() if not plate), coding.foods)
    plates = [
        current.plate_coding(plate, _joined(own) if isinstance(edit, edits.Rename) else own)
        for plate, own in lists.values()
        if plate
    ]
    return Change(action, coding.id, plates, current.roles(), [replace(coding, foods=outside)])


def _joined(foods: list[CodedFood]) -> list[CodedFood]:
    """The model often cuts one dish in two. Parts that now have one name become one food, unless they have amounts."""
    found: dict[object, CodedFood] = {}
    for place, food in enumerate(foods):
        is_part = food.share is not None and food.grams is None and food.left is None
        key = (food.name, food.code) if is_part else place
        if first := found.get(key):
            share = min((first.share or 0) + (food.share or 0), 1)
            food = replace(first, found_as=first.found_as + food.found_as, share=share, reviewed=True)
        found[key] = food
    return list(found.values())


def _edited(
    food: CodedFood,
    serving: Serving,
    edit: edits.Rename | edits.Remove | edits.Weigh | edits.Leave,
    database: FoodDatabase,
) -> tuple[CodedFood | None, str]:
    """The food as it will be, and the edit in words."""
    match edit:
        case edits.Remove():
            return None, f"Removed {food.name}"
        case edits.Rename():
            name = _name(edit, database)
            return replace(food, name=name, code=edit.code, measure=None), f"Changed {food.name} to {name}"
        case edits.Leave():
            what, how = (
                "everything" if edit.food is None else food.name,
                "as the photos show" if edit.share is None else f"{edit.share:.0%}",
            )
            return replace(food, left=edit.share), f"Left of {what}: {how}"
    if edit.measure:
        if not (measure := next((own for own in measures(serving, database) if own.name == edit.measure), None)):
            raise InputError(f"'{edit.measure}' is not a measure of {food.name}.")
        text = f"{edit.count:.3g} × {measure.name}"
        return replace(food, grams=edit.count * measure.grams, measure=text), f"Set {food.name} to {text}"
    grams = None if edit.weight is None else read_grams(edit.weight, "The amount")
    amount = "the model's amount" if grams is None else f"{grams:.0f} g"
    return replace(food, grams=grams, measure=None), f"Set {food.name} to {amount}"


def _name(edit: edits.Add | edits.Rename, database: FoodDatabase) -> str:
    if edit.code is not None and database.composition.row(edit.code) is None:
        raise InputError(f"'{edit.code}' is not a code of {database.composition.name}.")
    if not any(map(str.isalnum, name := " ".join(edit.name.split()))):
        raise InputError("A food needs a name.")
    return name if edit.code else as_on_menu(name)
