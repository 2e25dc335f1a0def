"""A step has only a part of its participant assembled again, and gives what an assembly of the whole gives."""

import math
import random
import zipfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest

from dietsense.diary import Observations, assemble
from dietsense.diary.assembly import stretches
from dietsense.diary.assembly.assembler import Assembler
from dietsense.diary.corrections import Corrections, PhotoMark
from dietsense.diary.outputs.review_queue import queue_entry
from dietsense.errors import DamagedError, InputError
from dietsense.review import changes
from tests.coding import Coder
from tests.review.test_previous import FIRST, SECOND, shot
from tests.review.test_random_reviews import random_edit
from tests.reviewing import write_diary
from tests.studies import Sound, observed

PLATES = [({"rice": 0.4, "carrot": 0.2}, 0), ({"pizza": 0.5}, 90), ({"bread": 0.3}, 180), ({}, 10)]


def random_study(chance):
    """Five days with leftovers, look-alikes, copies, sounds, words and weights."""
    shots, entries, weights = [], ["participant,time,meal,file,text"], ["participant,time,file,food,grams"]
    for day in range(2, 7):
        for hour in chance.sample([1, 8, 9, 12, 19, 23], 3):
            areas, degrees = chance.choice(PLATES)
            shots.append(shot(f"0{day} {hour:02}:00", degrees + chance.uniform(-20, 20), areas))
            if chance.random() < 0.4:
                left = {name: area / 3 for name, area in areas.items()}
                shots.append(shot(f"0{day} {hour:02}:{chance.choice([10, 40])}", degrees + 50, left))
    for day in chance.sample(range(2, 7), 2):
        shots.append(Sound(f"0{day} {chance.choice(['08:05', '16:00'])}", seconds=70, episodes=[(5, 65, "eating")]))
    photos = [photo for photo in shots if not isinstance(photo, Sound)]
    for day in chance.sample(range(2, 7), 3):
        entries.append(f"p01,2026-03-0{day} 23:50,{chance.choice(['breakfast', 'lunch'])},,rice and pizza and bread")
    entries.append(f"p01,2026-03-08 12:00,,{chance.choice(photos).name},a cup of tea")
    weights += [f"p01,,{chance.choice(photos).name},rice,150", f"p01,2026-03-0{chance.randint(2, 6)} 12:30,,egg,50"]
    Path("study").mkdir()
    Path("study/entries.csv").write_text("\n".join(entries))
    Path("weights.csv").write_text("\n".join(weights))
    observations = observed(shots, weighed="weights.csv")
    original, copy = (observations.keys[photo.name] for photo in chance.sample(photos, 2))
    observations.photos[copy] = replace(observations.photos[original], same_as=original)
    return observations


def whole(observations, corrections):
    """The participant from a new assembler that cuts their time nowhere."""
    with patch.object(stretches, "LATE_SECONDS", math.inf):
        return Assembler(replace(observations, corrections=corrections)).participant("p01")


def described(person):
    meals = []
    for intake in person.all_meals:
        meal = replace(intake.meal, plates=[replace(plate, recall=None) for plate in intake.meal.plates])
        meals.append((meal, intake.number, [serving.food for serving in intake.servings], intake.eaten))
    return meals, person.findings, sorted(person.known), person.hidden, person.decisions


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_random_steps_give_what_a_whole_assembly_gives(seed):
    chance = random.Random(seed)
    observations = random_study(chance)
    assemble(observations).save("diary")
    ann, bob = Coder("Ann"), Coder("Bob", blind=True)
    sources = set()
    for _ in range(70):
        history = ann.session.history()
        if history and chance.random() < 0.2:
            try:
                ann.session.undo(chance.choice(history[:5])["id"])
            except InputError:  # a later step builds on it
                continue
        else:
            random_edit(chance.choice([ann, ann, ann, bob]), chance)
        expected = whole(ann.session.observations, ann.file.read())
        assert ann.queue() == [queue_entry(intake, observations.settings.day_shift) for intake in expected.all_meals]
        assert described(ann.session.assembler.participant("p01")) == described(expected)
        sources.update(eaten.source for intake in expected.meals for eaten in intake.eaten)
    assert {"previous", "weighed", "usual"} <= sources


@pytest.mark.parametrize(("of", "host"), [(None, 1), ("gone", 1), ("first", 0)])
@pytest.mark.parametrize("role", ["after", "repeat"])
def test_a_marked_photo_joins_its_plate_or_else_the_last_one_however_early(role, of, host):
    write_diary([FIRST, shot("03 09:00", 90), shot("04 12:00", 90, {}), shot("05 10:00", 180)])
    ann = Coder("Ann")
    ann.edit("10:00", "note", text="late")
    (step,) = ann.file.read().steps
    first, *_, last = (intake.meal.plates[0].served for intake in ann.session.assembler.participant("p01").meals)
    mark = PhotoMark(changes.anchor(last), role, first.key if of == "first" else of)
    corrections = Corrections([replace(step, meals=[], photos=[mark])])
    person = Assembler(replace(ann.session.observations, corrections=corrections)).participant("p01")
    plates = [plate for intake in person.meals for plate in intake.meal.plates]
    assert (len(plates), plates[host].photos[1:]) == (2, [(last, role)])


def test_a_step_leaves_other_days_alone_but_for_the_plates_that_start_from_it():
    write_diary([FIRST, SECOND, shot("04 10:00", 120), shot("05 11:00", 240)])
    ann = Coder("Ann")
    ann.edit("11:00", "accept")
    before = ann.session.assembler.participant("p01").meals
    ann.edit("08:00", "accept")
    after = ann.session.assembler.participant("p01").meals
    assert [old is new for old, new in zip(before, after, strict=True)] == [False, False, True, True]
    assert after[2].meal.plates[0].served is before[2].meal.plates[0].served


def test_looks_are_read_from_an_earlier_diarys_archive_and_damage_is_named():
    write_diary([FIRST, SECOND])
    looks = dict(Observations.load("diary").looks)
    assert len(looks) == 2
    Path("diary/looks.msgpack").write_bytes(b"\xc1")
    with pytest.raises(DamagedError, match=r"looks\.msgpack is damaged"):
        Observations.load("diary")
    Path("diary/looks.msgpack").unlink()
    with zipfile.ZipFile("diary/observations.zip", "a") as archive:
        for key, look in looks.items():
            archive.writestr(f"looks/{key}.int8", look)
    assert dict(Observations.load("diary").looks) == looks
