"""Edits to a meal as a whole, and to its photos."""

import re
import uuid
from dataclasses import replace
from datetime import datetime, timedelta

from dietsense.diary.corrections import MealCoding
from dietsense.diary.meals.days import day_of
from dietsense.diary.meals.plates import TimedPhoto
from dietsense.diary.participants import Participant
from dietsense.diary.study.moments import Moment
from dietsense.diary.study.typed_times import read_times
from dietsense.errors import InputError
from dietsense.review import edits
from dietsense.review.changes import Change, MealState, anchor, pieces


def accept(current: MealState, edit: edits.Accept) -> Change:
    """It keeps the foods and the photos' roles as they are. To accept what is not counted is to agree with that."""
    coding, meal = current.coding(), current.meal
    if not edit.accepted:
        return Change("Opened the meal again", coding.id, meals=[replace(coding, accepted=False)])
    if current.intake.number is None:
        return reject(current, edits.Reject())
    plates = [
        current.plate_coding(plate, [replace(food, reviewed=True) for food in current.foods(plate)])
        for plate in meal.plates
    ]
    outside = [replace(food, reviewed=True) for food in current.foods(None)]
    return Change(
        "Accepted the meal", coding.id, plates, current.roles(), [replace(coding, foods=outside, accepted=True)]
    )


def reject(current: MealState, edit: edits.Reject) -> Change:
    coding = replace(current.coding(), is_meal=not edit.rejected, accepted=False)
    plates = [current.plate_coding(plate, current.foods(plate)) for plate in current.meal.plates if not plate.is_empty]
    return Change(
        "Marked as not a meal" if edit.rejected else "Counted as a meal", coding.id, plates, current.roles(), [coding]
    )


def note(current: MealState, edit: edits.Note) -> Change:
    text = " ".join(edit.text.split())
    return Change("Wrote a note" if text else "Removed the note", current.meal.id, meals=[_kept(current, note=text)])


def move(current: MealState, edit: edits.Move, shift: timedelta) -> Change:
    time = _moment(edit.time, current.meal.start, shift)
    return Change(f"Moved the meal to {time.local:%Y-%m-%d %H:%M}", current.meal.id, meals=[_kept(current, time=time)])


def create(person: Participant, near: Moment | None, edit: edits.Create, shift: timedelta) -> Change:
    if not near and not person.files:
        raise InputError(f"{person.name} has no file with a time, so their clock is unknown.")
    time = _moment(edit.time, near or person.files[0].moment, shift)
    coding = MealCoding(_new_id(), [], time, [])
    return Change(f"Added a meal at {time.local:%Y-%m-%d %H:%M}", coding.id, meals=[coding])


def merge(current: MealState, other: MealState) -> Change:
    """The earlier meal takes the later one in."""
    first, second = sorted((current, other), key=lambda own: own.meal.start.instant)
    kept, gone = first.coding(), second.coding()
    foods = None if kept.foods is None and gone.foods is None else first.foods(None) + second.foods(None)
    members, text = kept.members + gone.members, " ".join(filter(None, [kept.note, gone.note]))
    merged = MealCoding(kept.id, members, kept.time, foods, text)
    action = f"Merged the meals at {first.meal.start.local:%H:%M} and {second.meal.start.local:%H:%M}"
    return Change(action, kept.id, meals=[MealCoding(gone.id, []), merged])


def split(current: MealState, edit: edits.Split) -> Change:
    """A photo that is cut off from its plate starts a plate of its own."""
    parts = pieces(current.meal)
    if edit.at >= len(parts):
        raise InputError("The meal cannot be split there.")
    early, late = ([span for part in own for span in part] for own in (parts[: edit.at], parts[edit.at :]))
    marks, later = [], {span.file for span in late if isinstance(span, TimedPhoto)}
    for plate in current.meal.plates:
        stays = plate.served.file not in later
        cut = [(photo, role) for photo, role in plate.photos if (photo.file in later) == stays]
        marks += [
            replace(current.mark(photo), role=role if at else "before", of=cut[0][0].key)
            for at, (photo, role) in enumerate(cut)
        ]
    first = replace(current.coding(), members=list(map(anchor, early)), accepted=False)
    second = MealCoding(_new_id(), list(map(anchor, late)))
    return Change(f"Split the meal at {late[0].start.local:%H:%M}", first.id, photos=marks, meals=[first, second])


def mark(current: MealState, edit: edits.Mark) -> Change:
    """A repeat or an after photo joins its own plate, or else the last one before it, which may be another meal's."""
    photo, plate = current.photo(edit.photo)
    own = replace(current.mark(photo), role=edit.role, of=None)
    action = f"Marked the photo at {photo.start.local:%H:%M} as {edit.role}"
    if edit.role == "before":
        return Change(action, current.meal.id, photos=[own], meals=[replace(current.coding(), accepted=False)])
    earlier = [
        (each, meal)
        for meal in current.person.all_meals
        for each in meal.meal.plates
        if not each.is_empty and (each.served.start.instant, each.served.file) < (photo.start.instant, photo.file)
    ]
    if not earlier:
        raise InputError("No photo of a plate comes before this one.")
    host, meal = next(((each, meal) for each, meal in earlier if each is plate), None) or max(
        earlier, key=lambda pair: pair[0].served.start.instant
    )
    followers = [
        replace(current.mark(other), role=role, of=host.served.key)
        for other, role in plate.photos
        if plate.served is photo and other is not photo
    ]
    marks, coding = [replace(own, of=host.served.key), *followers], MealState(current.person, meal).coding()
    moved = [each.photo for each in marks if each.photo not in coding.members]
    codings = [replace(coding, members=coding.members + moved, accepted=False)]
    if meal is not current.intake and current.meal.coding:
        rest = [member for member in current.coding().members if member not in moved]
        has_foods = bool(current.meal.coding.foods)
        codings.insert(
            0,
            replace(
                current.coding(),
                members=rest,
                time=current.meal.coding.time if rest else current.meal.start if has_foods else None,
            ),
        )
    return Change(action, coding.id, photos=marks, meals=codings)


def hide(current: MealState, edit: edits.Hide) -> Change:
    photo, _ = current.photo(edit.photo)
    action = f"{'Hid' if edit.hidden else 'Showed'} the photo at {photo.start.local:%H:%M}"
    return Change(action, current.meal.id, photos=[replace(current.mark(photo), hidden=edit.hidden)])


def _kept(current: MealState, **changes: object) -> MealCoding:
    """The meal's coding with these changes, and as counted or not as it was."""
    return replace(current.coding(), is_meal=current.intake.number is not None, **changes)  # type: ignore[arg-type]


def _new_id() -> str:
    return uuid.uuid4().hex[:16]


def _moment(text: str, near: Moment, shift: timedelta) -> Moment:
    """A time of day alone lies on the diary's day of `near`, so 00:30 follows 23:00."""
    text, day = text.strip(), day_of(near, shift)
    if clock := re.fullmatch(r"(?i)(\d\d?)(?:[:.h]?(\d\d))?(:\d\d)? ?([ap]\.?m\.?)?", text):
        (time,) = read_times(
            [(f"{day} {clock[1]}:{clock[2] or '00'}{clock[3] or ''} {clock[4] or ''}".strip(), "The time")]
        )
        return near.at_clock(time + timedelta(days=time - shift < datetime.combine(day, datetime.min.time())))
    (time,) = read_times([(text, "The time")])
    return near.typed(time)
