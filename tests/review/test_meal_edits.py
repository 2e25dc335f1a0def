"""An edit changes only what it names, typed times stay with their photos, and the aids to coding."""

from pathlib import Path

import pytest

from dietsense.diary import assemble
from dietsense.nutrition.recipes.table import read_recipes
from dietsense.review import ReviewServer
from dietsense.review.table_writer import TableWriter, refresh
from tests.coding import Coder
from tests.reviewing import DINNER, LUNCH, SHOTS, Reviewer, corrected_tables, write_diary
from tests.studies import Shot, by_food, column, observed, tables_of

BREAKFAST = SHOTS[4]


@pytest.fixture
def opened(monkeypatch):
    """Opens a study of some shots."""
    monkeypatch.setattr(TableWriter, "wake", lambda _: None)
    servers = []

    def open_study(shots, **settings):
        servers.append(ReviewServer(write_diary(shots, **settings)))
        return Reviewer(servers[-1].url)

    yield open_study
    for server in servers:
        server.close()


def preview(reviewer, start, **edit):
    return reviewer.send("api/preview", {"participant": "p01", "meal": reviewer.meal(start)["id"], "edit": edit})[1]


def times(reviewer):
    return column(reviewer.get("overview")["queue"]["p01"], "time")


@pytest.mark.parametrize("edits", [[("note", {"text": "x"})], [("move", {"time": "9:30"})], [("reject", {})]])
def test_only_a_food_makes_a_meal_of_a_photo_that_is_not_counted(reviewer, edits):
    meal = reviewer.meal("09:00", "p02")
    for kind, fields in edits:
        meal = reviewer.edit(meal, kind, **fields)["meal"]
        assert (meal["counted"], meal["rejected"], meal["reviewed"]) == (False, kind == "reject", False)
    assert reviewer.edit(meal, "add", name="banana", photo=meal["photos"][0]["file"])["meal"]["counted"]
    assert "banana" in column(corrected_tables()["meals"], "foods")


def test_a_rejected_meal_counts_again_only_if_the_reviewer_says_so(reviewer):
    rejected = reviewer.edit("12:00", "reject")["meal"]
    for meal, other in ((rejected, reviewer.meal("19:00")), (reviewer.meal("19:00"), rejected)):
        assert "12:00 was marked as not a meal" in reviewer.edit(meal, "merge", 428, other=other["id"])["error"]
    step = reviewer.edit("12:00", "split", at=1)["undo"]
    assert [reviewer.meal(time)["rejected"] for time in ("12:00", "12:20")] == [True, True]
    reviewer.send(f"api/undo/{step['id']}", {})
    reviewer.edit("12:00", "split", at=1, counts=True)
    assert [reviewer.meal(time)["counted"] for time in ("12:00", "12:20")] == [False, True]


@pytest.mark.parametrize("role", ["after", "repeat"])
@pytest.mark.parametrize("note", ["", "mine"])
def test_a_photo_that_joined_last_nights_plate_comes_back(reviewer, role, note):
    if note:
        reviewer.edit("08:00", "note", text=note)
    before = corrected_tables()["meals"]
    (plate,) = preview(reviewer, "08:00", type="mark", photo=BREAKFAST.name, role=role)
    assert plate["text"] == "another meal's plate of 2026-03-02 19:40 (ice cream)"
    joined = reviewer.edit("08:00", "mark", photo=BREAKFAST.name, role=role)["meal"]
    back = reviewer.edit(joined, "mark", photo=BREAKFAST.name, role="before")["meal"]
    assert (back["start"], back["note"]) == ("2026-03-03 08:00", note)
    assert corrected_tables()["meals"] == before


def test_a_dessert_that_was_taken_for_leftovers_comes_back_at_its_typed_time(reviewer):
    reviewer.edit("19:40", "move", time="21:00")
    joined = reviewer.edit("21:00", "mark", photo=SHOTS[3].name, role="after")["meal"]
    reviewer.edit(joined, "mark", photo=SHOTS[3].name, role="before")
    assert times(reviewer) == ["12:00", "19:00", "21:00", "08:00"]


@pytest.mark.parametrize("accepts", [1, 2])
def test_reopening_gives_the_state_before_the_accept(reviewer, accepts):
    reviewer.edit("12:00", "weigh", food=1, weight="50")
    before = corrected_tables()
    for _ in range(accepts):
        reviewer.edit("12:00", "accept")
    assert len(reviewer.get("history")) == 2
    reviewer.edit("12:00", "accept", accepted=False)
    assert corrected_tables() == before
    reviewer.edit("12:00", "accept")
    reviewer.edit("12:00", "note", text="stays")
    meal = reviewer.edit("12:00", "accept", accepted=False)["meal"]
    assert (meal["note"], column(meal["foods"], "confidence")) == ("stays", [0.3, None])
    assert corrected_tables()["foods"] == before["foods"]


@pytest.mark.parametrize(
    ("start", "typed", "moved"),
    [
        ("03:30", "04:10", "02 04:10"),
        ("04:10", "3:30", "02 03:30"),
        ("23:30", "0:15", "03 00:15"),
        ("00:15", "11.30 pm", "01 23:30"),
    ],
)
def test_a_time_of_day_is_the_nearest_such_time(opened, start, typed, moved):
    reviewer = opened([Shot(start, {"rice": 0.3})])
    assert preview(reviewer, start, type="move", time=typed)[0]["time"] == f"2026-03-{moved}:00"
    assert reviewer.edit(start, "move", time=typed)["meal"]["start"] == f"2026-03-{moved}"


def test_a_typed_time_stays_with_its_photos_through_a_split_and_a_merge(reviewer):
    reviewer.edit("12:00", "move", time="14:00")
    reviewer.edit("14:00", "split", at=1)
    assert times(reviewer)[:2] == ["14:00", "14:20"]
    reviewer.edit("19:00", "move", time="14:30")
    merged = reviewer.edit("14:20", "merge", other=reviewer.meal("14:30")["id"])["meal"]
    assert (merged["start"][11:], merged["end"]) == ("14:20", "14:30")
    reviewer.edit(merged, "split", at=1)
    assert times(reviewer)[:3] == ["14:00", "14:20", "14:30"]


def test_a_typed_time_outlives_another_gap_and_time_zone(opened):
    shots = [Shot("09:00", {"apple": 0.2}), LUNCH]
    reviewer = opened(shots, timezone="Europe/Berlin")
    reviewer.edit("12:00", "move", time="20:00")
    reviewer.edit("09:00", "create", time="22:00")
    for settings, offset in (
        ({"gap": 300, "timezone": "Europe/Berlin"}, "+01:00"),
        ({"timezone": "Asia/Tokyo"}, "+09:00"),
    ):
        meals = tables_of(shots, **settings)["meals"]
        assert [str(meal["time"])[11:16] for meal in meals] == ["09:00", "20:00", "22:00"]
        people = assemble(observed(shots, **settings)).participants
        assert {intake.meal.start.local.isoformat()[-6:] for intake in people[0].meals} == {offset}


@pytest.mark.parametrize("kind", ["move", "create"])
@pytest.mark.parametrize("time", ["2062-03-02 12:00", "2025-03-02 12:00", "2026-02-03 12:00"])
def test_a_date_far_from_the_study_is_asked_about(reviewer, kind, time):
    assert "days from anything else of p01" in reviewer.edit("12:00", kind, 428, time=time)["error"]
    assert reviewer.edit("12:00", kind, is_sure=True, time=time)["meal"]["start"] == time


def test_a_late_photo_beside_an_added_meal_is_in_doubt(reviewer):
    reviewer.edit("12:00", "create", time="16:00")
    for time, doubts in (("15:20", 1), ("16:10", 1), ("17:30", 0)):
        review = tables_of([*SHOTS, Shot(time, {"cake": 0.2})])["review"]
        assert sum("added a meal at 16:00" in row["reason"] for row in review) == doubts


def test_a_new_run_is_followed_and_a_rewriting_of_the_tables_is_none(opened):
    reviewer = opened([LUNCH, DINNER])
    reviewer.edit("19:00", "hide", photo=DINNER.name)
    refresh(Path("diary"), Path("study"))
    assert reviewer.get("status")["run"] == 0
    write_diary([*SHOTS, Shot("15:00", {"cake": 0.2})])
    assert reviewer.get("status")["run"] == 1
    assert reviewer.send(f"photo/{reviewer.meal('15:00')['photos'][0]['id']}")[0] == 200


def test_redo_holds_only_until_another_step(reviewer):
    step = reviewer.edit("12:00", "remove", food=0)["undo"]
    assert step["foods"] == "carrot"
    removed = corrected_tables()
    version = reviewer.send(f"api/undo/{step['id']}", {})[1]["version"]
    assert reviewer.send(f"api/redo/{step['id']}/{version}", {})[0] == 200
    assert corrected_tables() == removed
    assert reviewer.send(f"api/redo/{step['id']}/{version}", {})[0] == 409


def test_the_history_goes_on_in_pages(reviewer, monkeypatch):
    monkeypatch.setattr("dietsense.review.session._HISTORY_STEPS", 2)
    ids = [reviewer.edit("12:00", "note", text=text)["undo"]["id"] for text in "abc"]
    assert column(reviewer.get("history") + reviewer.get("history", skip=2), "id") == ids[::-1]


def test_messages_are_for_people(reviewer):
    assert reviewer.send("/old-token/", Accept="text/html")[1].startswith(b"Open the link")
    for kind, fields in (("add", {"name": "x" * 500}), ("move", {"time": "1" * 500}), ("note", {"text": "x" * 2001})):
        assert reviewer.edit("12:00", kind, 400, **fields)["error"].startswith("That is too long. Type at most")


def test_only_the_tables_and_the_report_are_served(reviewer):
    assert "days.csv" in reviewer.get("results")["tables"]
    assert reviewer.send("results/days.csv")[1] == Path("diary/days.csv").read_bytes()
    Path("diary/mine.csv").write_text("private")
    assert [reviewer.send(f"results/{name}")[0] for name in ("report.html", "mine.csv", "applied.json")] == [
        200,
        404,
        404,
    ]


def test_an_alike_meal_is_taken_over_and_its_foods_come_first(opened):
    looks = {"08:00": (1, 0, 0), "12:00": (0, 1, 0), "16:00": (1, 0.5, 1)}
    shots = [Shot(time, {"rice": 0.3}, look=look) for time, look in looks.items()]
    reviewer = opened(shots)
    plain = column(reviewer.get("search", text="chee", participant="p01"), "name")
    gouda = reviewer.get("search", text="gouda cheese")[0]
    for time, food in (("08:00", gouda), ("12:00", {"name": "pasta", "code": None})):
        line = [{"name": food["name"], "code": food["code"], "grams": 60}]
        reviewer.edit(time, "addline", foods=line, photo=Shot(time).name, replaces=True)
        reviewer.edit(time, "accept")
    assert plain[0] != gouda["name"] == reviewer.get("search", text="chee", participant="p01")[0]["name"]
    first, second = reviewer.meal("16:00")["alike"]
    assert (first["foods"], second["foods"]) == (f"{gouda['name']} 60 g", "pasta 60 g")
    meal = reviewer.edit("16:00", "takeover", other=second["id"], photo=shots[2].name)["meal"]
    assert column(meal["foods"], "name", "grams", "source") == [("pasta", 60, "previous")]
    reviewer.edit("08:00", "hide", photo=shots[0].name)
    assert column(reviewer.meal("16:00")["alike"], "id") == [second["id"]]


@pytest.mark.parametrize(
    ("food", "grams", "extra", "amount"),
    [
        ("bread", 60, "butter", 2 * 7),
        ("toast", 30, "butter", 7),
        ("coffee", 240, "milk", 8 * 2.5),
        ("tea", 360, "milk", 12 * 2.5),
        ("salad", 80, "salad dressing", 31),
    ],
)
def test_what_photos_hide_is_offered_with_its_fndds_amount_until_it_is_there(reviewer, food, grams, extra, amount):
    assert reviewer.meal("19:00")["extras"] == []
    meal = reviewer.edit("19:00", "addline", foods=[{"name": food, "grams": grams}])["meal"]
    offer = meal["extras"][0]
    assert (offer["name"], offer["grams"]) == (extra, amount)
    assert extra not in column(reviewer.edit(meal, "add", name=extra)["meal"]["extras"], "name")


def test_a_shared_dish_counts_for_one_and_keeps_its_source(reviewer):
    before = by_food(corrected_tables()["foods"], "kcal")
    reviewer.edit("19:00", "share", people=4, food=0)
    reviewer.edit("12:00", "share", people=2)
    foods = corrected_tables()["foods"]
    parts = {"pizza": 4, "rice": 2, "carrot": 2}
    assert by_food(foods, "kcal") == pytest.approx(
        {name: kcal / parts.get(name, 1) for name, kcal in before.items()}, abs=0.1
    )
    assert set(column(foods, "portion_source")) == {"usual"}


def test_a_meal_is_saved_as_a_recipe(reviewer):
    meal = reviewer.edit("12:00", "weigh", food=0, weight="300")["meal"]
    recipe = {"participant": "p01", "meal": meal["id"], "name": "Gran's rice", "servings": 2}
    assert reviewer.send("api/recipe", recipe)[0] == 200
    (saved,) = read_recipes("study/recipes.csv")[0].values()
    assert (saved.name, saved.servings, len(saved.lines), saved.lines[0].wording.amount) == (
        "Gran's rice",
        2,
        2,
        "300.0 g",
    )
    assert "already has a recipe" in reviewer.send("api/recipe", recipe)[1]["error"]


def test_the_methods_are_served_as_text(reviewer):
    assert reviewer.send("results/methods.md") == (200, Path("diary/methods.md").read_bytes())


def type_line(reviewer, text, status=200):
    """Add the first offer for `text` to the dinner, as the page does."""
    foods = [
        {"name": offer["choice"]["name"], "code": offer["choice"]["code"]}
        | ({"grams": offer["grams"]} if offer["has_amount"] else {})
        for offer in reviewer.get("additions", text=text, participant="p01")[0]
    ]
    return reviewer.edit("19:00", "addline", status, foods=foods)


@pytest.mark.parametrize(
    ("line", "amounts"),
    [
        ("an apple and 5000 g rice", ["5,000 g of rice"]),
        ("3 kg pasta and 900 g butter", ["3,000 g of pasta", "900 g of butter"]),
        ("700 g rice; 700 g rice", ["1,400 g of rice"]),
        ("tea and 4000 g zorblax and 2 kg cheese", ["4,000 g of zorblax", "2,000 g of cheese"]),
    ],
)
def test_the_question_names_every_large_amount_of_a_line(reviewer, line, amounts):
    question = type_line(reviewer, line, 428)["error"]
    assert [amount for amount in amounts if amount not in question] == []
    assert question.count("far more") == len(amounts)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("coffee", ["milk", "sugar"]),
        ("black coffee", ["sugar"]),
        ("a mug of black coffee", ["sugar"]),
        ("coffee, no milk", ["sugar"]),
        ("tea without sugar", ["milk"]),
        ("unsweetened coffee", ["milk"]),
        ("latte", ["sugar"]),
        ("mocha", []),
        ("dry toast", []),
        ("toast without butter", ["jam"]),
        ("coleslaw", []),
        ("caesar salad", ["salad dressing"]),
        ("tea and toast", ["butter", "jam", "milk", "sugar"]),
        ("black coffee and a cup of tea", ["milk", "sugar"]),
    ],
)
def test_what_a_food_has_already_or_is_said_to_lack_is_not_offered(reviewer, line, offered):
    assert column(type_line(reviewer, line)["meal"]["extras"], "name") == offered


def test_milk_is_not_offered_for_the_participants_own_black_coffee():
    Path("study").mkdir()
    rows = ["participant,time,text", "p01,2026-03-02 08:00,a black coffee", "p01,2026-03-02 10:00,a coffee"]
    Path("study/entries.csv").write_text("\n".join(rows))
    write_diary([])
    offers = [column(Coder("Ann").meal(time)["extras"], "name") for time in ("08:00", "10:00")]
    assert offers == [["sugar"], ["milk", "sugar"]]
