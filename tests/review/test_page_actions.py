"""Every action by the mouse alone, with double-clicks, and by the keys alone. Then the page's other promises."""

import itertools
import json
import math
import re
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from dietsense.diary.study.messages import Message
from dietsense.diary.study.moments import Moment
from dietsense.review import ReviewServer
from dietsense.review.aids.place import Place
from dietsense.review.table_writer import TableWriter
from tests.review.test_page import Tab, browser  # noqa: F401
from tests.reviewing import CORRECTIONS_FILE, SHOTS, Reviewer, write_diary
from tests.studies import Shot

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
STUDY = [
    Shot("08:00", {"bread": 0.3, "apple": 0.1}, look=(1, 0)),
    Shot("08:10", {"apple": 0.05}),
    Shot("12:00", {"rice": 0.3}, look=(1, 1)),
    Shot("19:00", {"pizza": 0.3}),
    Shot("04 00:30", {"cake": 0.3}),
    Shot("09:00", participant="a participant with a very long name"),
]
#: The key, a text to type, the place of the option to choose, and how the step's words start or what is then seen.
ACTIONS = [
    ("b", "p01", 0, "h2:has-text('08:00')"),
    (" ", None, None, "audio"),
    ("z", None, None, ".lens[style*='scale(2)']"),
    ("o", None, None, ".lens:not(:has(.outline))"),
    ("=", None, None, "Added butter"),
    ("x", None, None, "Removed butter"),
    ("f", None, 0, "Changed apple"),
    ("g", "80", 0, "Set"),
    ("l", None, 1, "Left of"),
    ("k", None, 2, "Left of everything"),
    ("/", None, 0, "Shared"),
    ("a", "cola", 0, "Added cola"),
    ("p", None, None, "b:has-text('08:10')"),
    ("r", None, 2, "Marked the photo at 08:10 as repeat"),
    ("h", None, None, "Hid"),
    ("Shift+r", "Breakfast", 1, "#toast:has-text('recipes.csv')"),
    ("Enter", None, None, "Accepted"),
    ("j", None, None, "Took over"),
    ("v", "2 eggs", 0, "Changed the foods to egg"),
    ("u", None, None, "Undid"),
    ("Shift+u", None, None, "Changed the foods to egg"),
    ("t", "13:00", 0, "Moved"),
    ("n", "hello", 0, "Wrote"),
    ("m", None, 1, "Merged"),
    ("s", None, 0, "Split"),
    ("d", None, None, "Marked as not a meal"),
    ("ArrowLeft", None, None, "#status:has-text('Not a meal')"),
    ("c", None, None, "Counted"),
    ("ArrowLeft", None, None, "h2:has-text('08:00')"),
    ("w", None, None, "Undid: Accepted"),
    ("ArrowRight", None, None, "h2:has-text('13:00')"),
    (".", None, None, "main h2:has-text('3 Mar 2026 · 00:30, after midnight')"),
    (",", None, None, "h2:has-text('08:00')"),
    ("i", "16:00", 0, "Added a meal"),
    ("q", None, None, ".tabs .on:has-text('Queue')"),
    ("y", None, 0, "dialog h2:has-text('Undo “Added a meal')"),
    ("Enter", None, None, "Accepted"),
    ("Shift+e", None, None, "dialog a:has-text('days.csv')"),
    ("e", None, None, "dialog h2:has-text('exported')"),
    ("?", None, None, ".help"),
]


@pytest.fixture
def tab(browser, monkeypatch):  # noqa: F811
    monkeypatch.setattr(TableWriter, "wake", lambda _: None)
    Path("study/p01").mkdir(parents=True)
    moment = Moment(datetime(2026, 3, 2, 8, 1, tzinfo=UTC))
    note = Message(participant="p01", moment=moment, text="I had bread", place="chat", voice_note="p01/note.wav")
    folder = write_diary(STUDY, messages=[note])
    soundfile.write("study/p01/note.wav", np.random.default_rng(0).normal(0, 0.1, 240_000), 8000)
    with ReviewServer(folder, reviewer="Ann") as server:
        server.bookmark.keep(Place("p01", Reviewer(server.url).meal("08:00")["id"]))
        tab = Tab(browser, server.url)
        yield tab
        tab.page.close()


def steps():
    lines = CORRECTIONS_FILE.read_text("utf-8").splitlines() if CORRECTIONS_FILE.exists() else []
    return [json.loads(line)["action"] for line in lines]


def control(tab, key):
    return tab.page.locator(f'button[data-focus="{key}"]')


class Mouse:
    """Every click is a double one."""

    def __init__(self, tab):
        self.tab = tab
        self.pauses = itertools.cycle([0.15, 0.2, 0.25])
        self.last = (-99, -99)

    def click(self, locator, second_count=2):
        locator.hover()
        box = locator.bounding_box()
        point = (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        if math.dist(point, self.last) < 20:
            time.sleep(0.3)
        self.last = point
        mouse = self.tab.page.mouse
        mouse.move(*point)
        second_at = time.monotonic() + next(self.pauses)
        for count in (1, second_count):
            mouse.down(click_count=count)
            mouse.up(click_count=count)
            time.sleep(max(second_at - time.monotonic(), 0))
        self.tab.keys()


@pytest.mark.parametrize("width", [1280, 768])
@pytest.mark.parametrize("hand", ["mouse", "keys"])
def test_every_action(tab, hand, width):
    page, mouse = tab.page, Mouse(tab)
    page.set_viewport_size({"width": width, "height": 800})
    for key, text, option, result in ACTIONS:
        before = steps()
        if page.locator("dialog[open]").count():
            mouse.click(page.locator(".hint button")) if hand == "mouse" else tab.keys("Escape")
        mouse.click(control(tab, key)) if hand == "mouse" else tab.keys(key.replace(" ", "Space"))
        if option is not None:
            if text:
                page.keyboard.type(text)
            page.wait_for_selector(".options:not([aria-busy]) li")
            assert steps() == before, key
            if hand == "mouse":
                mouse.click(page.locator(".options li").nth(option))
            else:
                tab.keys(*["ArrowDown"] * option, "Enter")
        if result[0].isupper():
            assert [action[: len(result)] for action in steps()[len(before) :]] == [result], key
        else:
            assert page.locator(result).count(), (key, page.text_content("#toast"))
            assert steps() == before, key
        if key == " ":
            page.wait_for_function("() => document.querySelector('audio').currentTime > 0")


def test_a_double_click_on_a_food_or_its_grams_saves_nothing(tab):
    tab.keys("b", "'p01'", "Enter")
    for cell in ("td.name", "tbody .number"):
        Mouse(tab).click(tab.page.locator(cell).first)
        expect(tab.page.locator("dialog")).to_be_visible()
        tab.keys("Escape")
    assert steps() == []


def test_the_focus_stays_on_a_control_and_never_on_a_clicked_player(tab):
    tab.keys("b", "'p01'", "Enter")
    assert "bread" in tab.text(".words q")
    assert tab.page.locator("td.name:has(.said) b").all_inner_texts() == ["bread"]
    for key in (".", ",", "ArrowLeft", "z"):
        control(tab, key).focus()
        tab.keys("Enter", "Enter")
        tab.keys("Enter")
        expect(control(tab, key)).to_be_focused()
    control(tab, "n").focus()
    tab.keys("Enter", "Escape")
    expect(control(tab, "n")).to_be_focused()
    assert steps() == []
    tab.page.locator("audio").click(position={"x": 20, "y": 16})
    tab.keys("Enter")
    assert steps() == ["Accepted the meal"]


@pytest.mark.parametrize("width", [1100, 768])
def test_buttons_keep_their_places_and_the_meal_stays_in_view(tab, width):
    tab.page.set_viewport_size({"width": width, "height": 700})
    places = set()
    for entry in range(5):
        tab.page.locator(".entry").nth(entry).click()
        tab.keys()
        places.add(tuple(tuple(control(tab, key).bounding_box().values()) for key in ("ArrowRight", "Enter")))
        expect(tab.page.locator("main h2")).to_be_in_viewport()
    assert len(places) == 1


def test_the_place_outlives_back_a_reload_and_a_restart(tab, browser):  # noqa: F811
    tab.keys("b", "'p01'", "Enter", "ArrowRight", "l", "Enter", "ArrowRight")
    assert tab.page.locator(".entry:has(.started) b").all_inner_texts() == ["rice"]
    tab.page.reload()
    expect(tab.page.locator("main h2")).to_contain_text("19:00")
    with tab.page.expect_response("**/api/meal?*"):
        tab.page.go_back()
    expect(tab.page.locator("main h2")).to_contain_text("12:00")
    with tab.page.expect_response("**/api/place"):
        tab.keys("ArrowLeft")
    with ReviewServer("diary", reviewer="Ann") as server:
        again = Tab(browser, server.url)
        assert ("08:00" in again.text("main h2"), "p01" in again.text(".tabs .on")) == (True, True)
        again.page.close()


def test_a_note_outlives_a_drag_and_a_refusal_and_undo_names_another_tabs_step(tab):
    tab.keys("b", "'p01'", "Enter", "n", "'a long thought'")
    tab.page.locator("dialog input").drag_to(tab.page.locator("h1"), force=True)
    Reviewer(tab.url).edit("08:00", "remove", food=1)
    tab.keys("Enter")
    assert "a long thought" in tab.text(".unsaved")
    tab.keys("u")
    assert "Undo “Removed apple”?" in tab.text("dialog") and "p01 2026-03-02 08:00" in tab.text("dialog")
    tab.keys("Enter", "n", "Enter")
    assert (steps(), tab.text(".note")) == (["Removed apple", "Wrote a note"], "Note a long thought")
    expect(tab.page.locator("#toast")).to_be_hidden()


def test_other_layouts_and_input_methods(tab):
    def press(**event):
        tab.page.evaluate(
            "init => document.activeElement.dispatchEvent(new KeyboardEvent('keydown', init))",
            event | {"bubbles": True},
        )
        tab.keys()

    tab.keys("b", "'p01'", "Enter")
    keys = [
        ("ф", "KeyA", "Add"),
        ("γ", "KeyG", "How much"),
        ("لا", "KeyB", "Browse"),
        ("é", "Digit2", "Change “apple"),
        ("a", "KeyQ", "Add"),
    ]
    for key, code, title in keys:
        press(key=key, code=code)
        press(key="Enter", code="Enter", keyCode=229)
        assert tab.text("dialog[open] h2").startswith(title)
        tab.keys("Escape")
    assert steps() == []


def test_a_long_list_scrolls_marks_do_not_overlap_and_a_new_run_is_shown(tab):
    shots = [
        Shot(f"{day:02} {hour:02}:{minute:02}", {f"dish {day} {hour} {minute}": 0.2})
        for day in range(2, 12)
        for hour in range(10, 14)
        for minute in (0, 5)
    ]
    write_diary(shots, gap=1)
    expect(tab.page.locator("#progress")).to_have_text("0 of 80 reviewed")
    tab.keys("b", "Enter", "ArrowRight")
    tab.page.locator(".entries").hover()
    tab.page.mouse.wheel(0, 9000)
    tab.page.locator(".entry", has_text="dish 11 13 5").click()
    expect(tab.page.locator(".day h3")).to_contain_text(re.compile(r"\b11\b.*:"))
    expect(tab.page.locator(".day")).to_contain_text("8 foods without energy")
    boxes = tab.page.locator(".timeline button").evaluate_all("all => all.map(mark => mark.getBoundingClientRect())")
    assert len(boxes) == 8 and all(one["x"] + one["width"] <= two["x"] for one, two in itertools.pairwise(boxes))


def test_the_last_screen_leads_to_the_report_and_names_meals_without_food(tab):
    tab.keys("b", "'p01'", "Enter", "ArrowRight", "x")
    for _ in range(4):
        tab.keys("Enter")
    assert "1 accepted meal has no food" in tab.text(".empty")
    with tab.page.expect_popup() as report:
        tab.page.get_by_text("Open the report").click()
    expect(report.value.locator("h1")).to_contain_text("Food diary")
    with tab.page.expect_popup() as methods:
        tab.page.get_by_text("Methods").click()
    expect(methods.value.locator("body")).to_contain_text("Dietary assessment")


def test_a_hidden_photo_is_not_said_to_be_gone_while_the_report_cannot_be_written(browser):  # noqa: F811
    folder = write_diary(SHOTS)
    (folder / "days.csv").write_text("edited by hand")
    with ReviewServer(folder) as server:
        tab = Tab(browser, server.url)
        tab.keys("b", "'p01'", "Enter", "h")
        assert "in no report" not in tab.text(".stage")
        expect(tab.page.locator(".stage")).to_contain_text("may still be in the report", timeout=60_000)
        tab.page.close()


@pytest.mark.parametrize(
    ("keys", "waiting", "key", "result"),
    [
        (["h"], "leaves the report and the export in a moment", "ArrowRight", "main h2:has-text('12:00')"),
        (["Enter"] * 4, "still being written", "b", "dialog[open] h2:has-text('Browse')"),
    ],
)
def test_a_click_outlives_the_news_that_the_tables_are_written(tab, monkeypatch, keys, waiting, key, result):
    monkeypatch.setattr(TableWriter, "is_current", False)
    for name in ("b", "'p01'", "Enter", *keys):
        tab.keys(name)
    expect(tab.page.locator("main")).to_contain_text(waiting)
    tab.page.locator(f'main button[data-focus="{key}"]').hover()
    tab.page.mouse.down()
    monkeypatch.setattr(TableWriter, "is_current", True)
    expect(tab.page.locator("main")).not_to_contain_text(waiting)
    tab.page.mouse.up()
    expect(tab.page.locator(result)).to_be_visible()


@pytest.mark.skipif(not AXE.exists(), reason="needs `npm ci`")
@pytest.mark.parametrize("width", [1280, 768])
def test_axe_finds_no_serious_fault(tab, width):
    tab.page.set_viewport_size({"width": width, "height": 700})
    tab.page.evaluate(AXE.read_text("utf-8"))
    screens = [
        ["b", "'p01'", "Enter"],
        ["a"],
        ["Escape", "Enter"],
        ["y"],
        ["Enter"],
        ["Escape", "?"],
        ["Escape", "Enter"],
    ]
    faults = set()
    for keys in [*screens, ["d", "d"]]:
        tab.keys(*keys)
        for fault in tab.page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]:
            if fault["impact"] in ("serious", "critical"):
                faults |= {(fault["id"], node["html"][:100]) for node in fault["nodes"]}
    assert faults == set()


@pytest.mark.parametrize(
    ("key", "text"), [("v", "x" * 300), ("a", "?!"), ("f", "?!"), ("l", "25"), ("Shift+r", "Breakfast")]
)
def test_a_refused_text_stays_in_its_dialog_and_a_second_enter_accepts_nothing(tab, key, text):
    tab.keys("b", "'p01'", "Enter", key)
    if text in ("25", "Breakfast"):
        tab.page.route(
            re.compile("/api/(edit|recipe)"), lambda route: route.fulfill(status=507, json={"error": "Full"})
        )
    tab.page.fill("dialog input", text)
    tab.keys("Enter", "Enter")
    tab.keys("Enter")
    expect(tab.page.locator("dialog[open] input")).to_have_value(text)
    expect(tab.page.locator("dialog .fault")).not_to_be_empty()
    assert steps() == []


def test_a_line_outlives_a_declined_question_and_another_tabs_step(tab):
    tab.keys("b", "'p01'", "Enter", "v", "'tea and 5000 g rice'", "Enter")
    assert "5,000 g of rice" in tab.text("dialog[open] h2")
    tab.keys("Enter")
    expect(tab.page.locator("dialog[open] input")).to_have_value("tea and 5000 g rice")
    tab.keys(*["Backspace"] * len("00 g rice"), "'0 g rice'")
    Reviewer(tab.url).edit("08:00", "remove", food=1)
    tab.keys("Enter")
    assert "tea and 500 g rice" in tab.text(".unsaved")
    tab.keys("Enter")
    assert "is not saved" in tab.text("dialog[open] h2")
    tab.keys("Enter", "v", "Enter", "Enter")
    assert steps() == ["Removed apple", "Changed the foods to tea; rice", "Accepted the meal"]


def test_each_hidden_food_has_its_own_key_on_every_meal(tab):
    tab.keys("b", "'p01'", "Enter", "ArrowRight", "v", "'coffee'", "Enter", "=", "0", "-")
    tab.keys("v", "'toast; salad; tea'", "Enter")
    for key in ("0", "Quote", "-", ";", "="):
        tab.keys(key)
    added = [step.removeprefix("Added ") for step in steps() if step.startswith("Added")]
    assert added == ["sugar", "milk", "sugar", "salad dressing", "milk", "jam", "butter"]
