"""Two coders: merging, clashes, blind coding and their agreement. Steps also follow a renamed participant."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from dietsense.diary import Observations, assemble
from dietsense.diary.build import read_inputs
from dietsense.diary.settings import DiarySettings
from dietsense.errors import InputError
from dietsense.review import ReviewServer, merge_corrections
from tests.coding import Coder, diary_now, records
from tests.reviewing import AFTER, CORRECTIONS_FILE, DINNER, LUNCH, SHOTS, Reviewer, write_diary
from tests.studies import Shot, by_food, column, observed

ACCEPT = ("accept", {})


def weigh(grams):
    return "weigh", {"food": 0, "weight": str(grams)}


def code(coder, time, *steps):
    for kind, fields in steps:
        coder.edit(time, kind, **fields)


def meals_of_p01(*names):
    return column([row for row in records(diary_now())["meals"] if row["participant"] == "p01"], *names)


@pytest.fixture
def coders():
    write_diary()
    return Coder("Ann"), Coder.on_a_copy("Bob")


@pytest.mark.parametrize("winner", ["Ann", "Bob"])
@pytest.mark.parametrize(
    "bobs_steps",
    [
        [weigh(250), ACCEPT],
        [("rename", {"food": 0, "name": "pasta"}), ACCEPT],
        [weigh(100), ("add", {"name": "tea"}), ACCEPT],
        [("reject", {})],
        [("split", {"at": 1}), ACCEPT],
        [("mark", {"photo": AFTER.name, "role": "before"}), ACCEPT],
        [weigh(100), ("leave", {"share": 0.5}), ACCEPT],
    ],
)
def test_a_clash_is_unreviewed_until_one_version_is_taken_whole(coders, bobs_steps, winner):
    ann, bob = coders
    code(ann, "12:00", weigh(100), ACCEPT)
    code(bob, "12:00", *bobs_steps)
    own = {
        name: [(entry.time, entry.foods, entry.kcal) for entry in coder.queue()]
        for name, coder in [("Ann", ann), ("Bob", bob)]
    }
    assert merge_corrections("diary", [bob.file.path]) == len(bobs_steps)
    assert merge_corrections("diary", [bob.file.path, "Bob"]) == 0
    tables = records(diary_now())
    assert not any(row["reviewed"] for row in tables["meals"] + tables["foods"])
    assert any("Ann and Bob coded this meal differently" in row["reason"] for row in tables["review"])
    assert records(assemble(Observations.load(diary_now().save("kept")))) == tables
    cat = Coder("Cat")
    assert not any(entry.done for entry in cat.queue())
    with pytest.raises(InputError, match="Choose one of their versions"):
        cat.edit("12:00", "accept")
    step = cat.settle("12:00", winner)["undo"]
    assert [(entry.time, entry.foods, entry.kcal) for entry in cat.queue()] == own[winner]
    assert cat.queue()[0].done and not cat.meal("12:00")["clash"]
    cat.session.undo(step["id"])
    assert records(diary_now()) == tables


def test_the_sides_mark_what_differs_and_every_note_stays(coders):
    ann, bob = coders
    code(ann, "12:00", weigh(100), ("note", {"text": "Brown?"}), ACCEPT)
    code(bob, "12:00", weigh(250), ACCEPT)
    merge_corrections("diary", ["Bob"])
    sides = [side["meals"][0]["foods"] for side in ann.meal("12:00")["clash"]]
    assert [column(foods, "name", "differs") for foods in sides] == 2 * [[("rice", True), ("carrot", False)]]
    assert [foods[0]["grams"] for foods in sides] == [100, 250]
    ann.settle("12:00", "Bob")
    assert meals_of_p01("note", "reviewed_by")[0] == ("Brown?", "Ann; Bob")


def test_no_clash_where_coders_agree_share_the_work_or_saw_each_other():
    write_diary()
    ann = Coder("Ann")
    code(ann, "19:40", weigh(80), ACCEPT)
    bob = Coder.on_a_copy("Bob")
    code(bob, "19:40", weigh(90), ACCEPT)
    code(ann, "12:00", weigh(100), ACCEPT)
    code(bob, "12:00", weigh(50), weigh(100), ACCEPT)
    code(ann, "19:00", ("hide", {"photo": DINNER.name}))
    code(bob, "19:00", ACCEPT)
    merge_corrections("diary", ["Bob"])
    assert meals_of_p01("reviewed_by") == ["Ann; Bob", "Bob", "Ann; Bob", None]
    assert by_food(records(diary_now())["foods"], "grams")["ice cream"] == 90
    assert len(diary_now().hidden) == 1


def test_two_coders_with_one_login_clash_too():
    write_diary()
    first, second = Coder("admin"), Coder.on_a_copy("admin")
    code(first, "19:00", weigh(100), ACCEPT)
    code(second, "19:00", weigh(200), ACCEPT)
    merge_corrections("diary", ["admin"])
    assert [side["meals"][0]["foods"][0]["grams"] for side in first.meal("19:00")["clash"]] == [100, 200]


@pytest.mark.parametrize("bobs_time", ["15:00", "15:05"])
def test_a_meal_that_both_have_added_counts_once(coders, bobs_time):
    for coder, time in zip(coders, ["15:00", bobs_time], strict=True):
        coder.edit("12:00", "create", time=time)
        code(coder, time, ("add", {"name": "tea"}), ACCEPT)
    merge_corrections("diary", ["Bob"])
    ann, _ = coders
    meal = ann.session.meal("p01", ann.queue()[1].id)
    ann.edit(meal, "settle", version=meal["clash"][0]["id"])
    assert [row for row in meals_of_p01("foods", "reviewed") if row[0] == "tea"] == [("tea", True)]


@pytest.mark.parametrize(("winner", "count"), [("Ann", 3), ("Bob", 4)])
def test_one_merges_two_meals_that_the_other_accepts(coders, winner, count):
    ann, bob = coders
    code(ann, "19:00", ("merge", {"other": ann.meal("19:40")["id"]}), ACCEPT)
    code(bob, "19:00", ACCEPT)
    code(bob, "19:40", ACCEPT)
    merge_corrections("diary", ["Bob"])
    assert [len(side["meals"]) for side in ann.meal("19:40")["clash"]] == [1, 2]
    ann.settle("19:40", winner)
    assert meals_of_p01("reviewed") == [False, *[True] * (count - 2), False]


def test_hiding_a_photo_keeps_the_role_that_another_coder_gave_it(coders):
    ann, bob = coders
    code(ann, "12:00", ("mark", {"photo": AFTER.name, "role": "repeat"}))
    code(bob, "12:00", ("hide", {"photo": AFTER.name}))
    merge_corrections("diary", ["Bob"])
    assert column(ann.meal("12:00")["photos"], "role", "hidden")[1] == ("repeat", True)


@pytest.mark.parametrize("fault", ["holds no corrections", "cannot be read", "same study"])
def test_a_file_that_cannot_be_merged_adds_nothing(coders, fault):
    _, bob = coders
    code(bob, "12:00", ACCEPT)
    line = bob.file.path.read_text()
    other_study = line.replace('"key":"', '"key":"0')
    texts = {
        "holds no corrections": "a,b\n",
        "cannot be read": line + '{"format_version":2,"i',
        "same study": other_study,
    }
    Path("other.jsonl").write_text(texts[fault])
    with pytest.raises(InputError, match=fault):
        merge_corrections("diary", ["Bob", "other.jsonl"])
    assert not CORRECTIONS_FILE.exists()


def test_a_blind_coder_sees_only_that_a_photo_is_hidden():
    shots = [Shot("08:00", {"rice": 0.4}, look=(1, 0)), Shot("03 09:00", {"rice": 0.4}, look=(1, 0.1)), DINNER]
    write_diary(shots)
    untouched = Coder("Bob").queue()
    ann = Coder("Ann")
    code(ann, "08:00", ("rename", {"food": 0, "name": "porridge"}), weigh(200), ACCEPT)
    code(ann, "19:00", ("hide", {"photo": DINNER.name}))
    assert ann.meal("09:00")["foods"][0]["name"] == "porridge"
    write_diary(shots)
    bob = Coder("Bob", blind=True)
    assert (bob.queue(), bob.session.history()) == (untouched, [])
    assert bob.meal("19:00")["photos"][0]["hidden"]
    code(bob, "08:00", weigh(150), ACCEPT)
    assert column(bob.meal("09:00")["foods"], "name", "grams") == [("rice", 150)]
    assert (bob.meal("08:00")["reviewed"], bob.meal("08:00")["clash"]) == (True, [])
    assert len(ann.meal("08:00")["clash"]) == 2
    assert ann.meal("09:00")["foods"][0]["previous"] is None


def test_a_blind_coder_stays_blind_after_a_new_run_and_gets_no_tables():
    write_diary()
    code(Coder("Ann"), "08:00", weigh(200), ACCEPT)
    with ReviewServer("diary", reviewer="Bob", blind=True) as server:
        bob = Reviewer(server.url)
        server.session = server.session.with_observations(server.session.observations)
        assert (bob.get("overview")["blind"], bob.meal("08:00")["reviewed"]) == (True, False)
        assert [bob.send(f"results/{name}")[0] for name in ("foods.csv", "report.html")] == [400, 400]


@pytest.mark.parametrize(("least_meals", "upper"), [(3, pytest.approx(92.4, abs=0.1)), (4, None)])
def test_agreement_is_of_the_versions_before_settling(coders, monkeypatch, least_meals, upper):
    monkeypatch.setattr("dietsense.diary.outputs.coders._LEAST_MEALS", least_meals)
    ann, bob = coders
    for time, anns, bobs in [("19:00", 100, 110), ("19:40", 200, 180), ("08:00", 300, 340)]:
        code(ann, time, weigh(anns), ACCEPT)
        code(bob, time, weigh(bobs), ACCEPT)
    code(bob, "08:00", ("add", {"name": "tea"}), ("weigh", {"food": 1, "weight": "60 g"}), ACCEPT)
    code(ann, "12:00", ACCEPT)
    code(bob, "12:00", weigh(10))  # not finished, and so not compared
    merge_corrections("diary", ["Bob"])
    ann.settle("19:00", "Ann")
    code(ann, "19:00", weigh(999), ACCEPT)
    folder = diary_now().save("diary", force=True)
    (scores,) = json.loads((folder / "metrics.json").read_text())["coders"]
    assert (scores["coders"], scores["meals"]) == (["Ann", "Bob"], 3)
    assert scores["foods"] == {"meals_with_same_foods": 2, "named_by_both": 3, "named_by_one": 1, "agreement": 0.75}
    # The differences are -10, 20 and -100, whose standard deviation is 62.45.
    assert (scores["grams"]["bias"], scores["grams"]["upper"]) == (pytest.approx(-30), upper)
    assert scores["kcal"]["meals"] == 3
    assert "Agreement between coders" in (folder / "report.html").read_text()


def rename_folders(observations, names):
    """Rename the study's folders, or delete those whose new name is None, and return what a new run would find."""
    for old in names:
        Path("study", old).rename(f"was {old}")
    for old, new in names.items():
        if new:
            Path(f"was {old}").rename(f"study/{new}")
        else:
            shutil.rmtree(f"was {old}")
    keys = {}
    for file, key in observations.keys.items():
        folder, name = file.split("/")
        if names.get(folder, folder):
            keys[f"{names.get(folder, folder)}/{name}"] = key
    contents, entries, _ = read_inputs(Path("study"), DiarySettings())
    return replace(observations, files=contents.files, participants=entries.participants, keys=keys)


@pytest.mark.parametrize(
    ("names", "owner"),
    [
        ({"p01": "anna"}, "anna"),
        ({"p01": "p02", "p02": "p01"}, "p02"),
        ({"p01": "p03", "p02": "p01"}, "p03"),
        ({"p01": None, "p02": "p01"}, None),
    ],
)
def test_an_added_meal_follows_its_participant(names, owner):
    write_diary()
    ann = Coder("Ann")
    ann.edit("12:00", "create", time="15:00")
    code(ann, "15:00", ("add", {"name": "tea"}), ACCEPT)
    diary = assemble(rename_folders(observed(SHOTS), names))
    owners = [row["participant"] for row in records(diary)["meals"] if row["foods"] == "tea" and row["reviewed"]]
    assert owners == ([owner] if owner else [])
    assert any("not in the study" in note for note in diary.notes) == (owner is None)


def test_the_review_of_a_meal_that_was_only_weighed_follows_its_participant():
    def weighed_by(name):
        Path("weighed.csv").write_text(f"participant,time,food,grams\n{name},2026-03-02 15:30,bread,50\n")
        return observed(SHOTS, weighed="weighed.csv")

    assemble(weighed_by("p01")).save("diary")
    code(Coder("Ann"), "15:30", ACCEPT)
    meals = records(assemble(rename_folders(weighed_by("p02"), {"p01": "p02", "p02": "p01"})))["meals"]
    assert [(row["participant"], row["grams"]) for row in meals if row["reviewed"]] == [("p02", 50)]


def test_steps_of_version_1_follow_swapped_folders():
    write_diary()
    code(Coder("Ann"), "19:00", weigh(123), ACCEPT)
    CORRECTIONS_FILE.write_text(CORRECTIONS_FILE.read_text().replace('"format_version":2', '"format_version":1'))
    tables = records(assemble(rename_folders(observed(SHOTS), {"p01": "p02", "p02": "p01"})))
    assert ("p02", 123, "Ann") in column(tables["meals"], "participant", "grams", "reviewed_by")


@pytest.mark.parametrize("also", ["nothing", "accepted", "has another photo", "weighed"])
def test_a_hidden_photo_that_was_deleted_is_named_nowhere(also):
    write_diary()
    time, photo = ("12:00", LUNCH) if also == "has another photo" else ("19:00", DINNER)
    ann = Coder("Ann")
    code(ann, time, ("hide", {"photo": photo.name}), *([] if also == "nothing" else [ACCEPT]))
    Path("study", photo.name).unlink()
    settings = {}
    if also == "weighed":
        Path("weighed.csv").write_text(f"file,food,grams\n{photo.name},pizza,200\n{LUNCH.name},rice,100\n")
        settings["weighed"] = "weighed.csv"
    folder = write_diary([shot for shot in SHOTS if shot is not photo], **settings)
    naming = {path.name for path in folder.rglob("*.*") if photo.stamp.encode() in path.read_bytes()}
    assert naming <= ({"observations.json"} if settings else set())
    assert photo.stamp not in str(Coder("Ann").session.overview()["problems"])


def test_the_coders_have_one_order_and_the_methods_count_their_clashes():
    write_diary()
    ann, bob = Coder("Ann", blind=True), Coder("Bob", blind=True)
    for time, first, second, grams in [("12:00", ann, bob, 250), ("19:00", bob, ann, 250), ("19:40", bob, ann, 100)]:
        code(first, time, weigh(100), ACCEPT)
        code(second, time, weigh(grams), ACCEPT)
    cat = Coder("Cat")
    for time in ("12:00", "19:00"):
        assert column(cat.meal(time)["clash"], "coder") == ["Ann", "Bob"]
        assert cat.meal(time)["doubts"][0].startswith("Ann and Bob")
    cat.settle("19:00", "Bob")
    methods = diary_now().files["methods.md"].decode()
    assert "3 people checked and accepted 2 of" in methods
    assert "More than one coder worked on 3 meals" in methods
    assert "differed for 2 meals, of which a person settled 1 " in methods
    assert "For the 1 left unsettled" in methods
    cat.settle("12:00", "Ann")
    assert "unsettled" not in diary_now().files["methods.md"].decode()
