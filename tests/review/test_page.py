"""Each action in a real browser, by the keyboard, and the diary's tables afterwards."""

import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from dietsense.nutrition import look_up
from dietsense.review import ReviewServer
from tests.helpers import read_csv
from tests.reviewing import AFTER, CORRECTIONS_FILE, DINNER, LUNCH, command, write_diary
from tests.studies import Shot, by_food, column

HOSTILE = "=<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


class Tab:
    def __init__(self, browser, url):
        self.page = browser.new_page(viewport={"width": 1366, "height": 768})
        self.url = url
        self.faults = []
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.on("dialog", lambda dialog: self.faults.append(dialog.message))
        self.page.on(
            "request", lambda request: request.url.startswith((url, "data:")) or self.faults.append(request.url)
        )
        self.page.goto(url)
        self.page.wait_for_selector("#keys span")

    def keys(self, *keys):
        """As fast as they can be pressed. A key in quotes is typed."""
        for key in keys:
            if key.startswith("'"):
                self.page.keyboard.type(key[1:-1])
            else:
                self.page.keyboard.press(key)
        self.page.wait_for_selector("body:not([aria-busy])")
        assert not self.faults

    def text(self, selector):
        return self.page.locator(selector).inner_text()

    def table(self, name):
        """Once the page says that the tables have followed."""
        expect(self.page.locator("#tables")).to_have_text("Tables are up to date", timeout=90_000)
        return read_csv(f"diary/{name}.csv")


@pytest.fixture
def tab(browser):
    with ReviewServer(write_diary(), reviewer="Ann") as server:
        tab = Tab(browser, server.url)
        yield tab
        tab.page.close()


def test_the_queue_and_one_key_a_meal(tab):
    entries = tab.page.locator(".entry b").all_inner_texts()
    assert entries.index("rice, carrot") < entries.index("pizza") < entries.index("apple")
    assert tab.page.locator(".people .aside").all_inner_texts() == ["0/4", "0/2"]
    for number, foods in enumerate(entries):
        assert (tab.text(".entry[aria-current] b"), tab.text("#progress")) == (foods, f"{number} of 6 reviewed")
        tab.keys("Enter")
    assert (tab.text("main h2"), len(tab.table("meals"))) == ("All 5 meals reviewed", 5)
    assert "not a meal, and in no total: 1 more" in tab.text(".empty")
    assert {row["reviewed"] for name in ("meals", "foods", "days") for row in tab.table(name)} == {"TRUE"}
    assert "foods were all right in 4" in Path("diary/report.html").read_text("utf-8")
    tab.keys("e")
    assert "4 photos with their foods" in tab.text("dialog")
    assert len(read_csv("diary/labels/photos/labels.csv")) == 5


def test_foods_and_amounts(tab):
    tab.keys("b", "'p01'", "Enter")
    assert tab.page.locator(".outline").count() == 2
    tab.keys("1", "ArrowDown", "Enter", "g", "'0,2 kg'", "Enter", "l", "'25'", "Enter")
    tab.keys("ArrowDown", "x", "a", "'milk, whol'", "Enter", "g", "'1 1/2 cups'", "Enter")
    tab.keys("a", f"'{HOSTILE}'", "ArrowUp", "Enter")
    energy = (
        1.5 * look_up("couscous").foods[0].nutrients["kcal"] + 3.66 * look_up("whole milk").foods[0].nutrients["kcal"]
    )
    assert tab.text("#meal-kcal") == f"{energy:.0f}"
    assert tab.page.locator("td.name b").all_inner_texts() == ["couscous", "Milk, whole", HOSTILE]
    day = tab.text("#day-kcal")
    tab.keys("ArrowRight", "k", "ArrowDown", "ArrowDown", "Enter")
    assert column(tab.table("foods")[:4], "food", "grams", "portion_source", "left_share", "reviewed") == [
        ("couscous", "150", "reviewed", "0.25", "TRUE"),
        ("Milk, whole", "366", "reviewed", "", "TRUE"),
        (f"'{HOSTILE}", "", "", "", "TRUE"),
        ("pizza", "119", "usual", "0.5", "TRUE"),
    ]
    assert day != tab.text("#day-kcal") == f"{float(tab.table('days')[0]['kcal']):,.0f}"
    assert "<img src=x" not in Path("diary/report.html").read_text("utf-8")


def test_a_line_is_shown_and_then_added_as_one_step(tab):
    tab.keys("b", "'p01'", "Enter", "a", "'2 eggs and 330 ml cola'")
    shown = tab.page.locator("li[aria-selected=true] .aside")
    expect(shown).to_have_text([re.compile("^100 g"), re.compile("^346 g")])
    assert not CORRECTIONS_FILE.exists()
    tab.keys("Enter")
    assert tab.page.locator("td.name b").all_inner_texts() == ["rice", "carrot", "egg", "cola"]
    assert tab.page.locator("tbody td:nth-child(3)").all_inner_texts()[2:] == ["100", "346"]
    tab.keys("u")
    assert tab.page.locator("td.name b").all_inner_texts() == ["rice", "carrot"]


def test_a_negative_amount_says_why_and_an_unusual_one_asks(tab):
    tab.keys("b", "'p01'", "Enter", "g", "'-50'", "Enter")
    assert "is negative" in tab.text("dialog")
    tab.keys("Escape", "g", "'49999'", "Enter")
    assert "49,999 g of rice is far more than the usual" in tab.text("dialog h2")
    tab.keys("Enter")
    assert not CORRECTIONS_FILE.exists()
    expect(tab.page.locator("dialog[open] input")).to_have_value("49999")
    tab.keys("Escape", "g", "'3 kg'", "Enter", "2", "l", "'40 grams'", "Enter")
    assert "40 g of 3,000 g left" in tab.text("tr.chosen")


def test_meals_are_split_merged_moved_added_and_rejected(tab):
    tab.keys("b", "'p01'", "Enter", "s", "1", "t", "'11:45'", "Enter", "ArrowRight", "d")
    tab.keys("m")
    tab.keys("ArrowDown")
    tab.keys("Enter", "n", f"'{HOSTILE}'", "Enter", "i", "'00:30'", "Enter", "a", "'tea'", "Enter", ".")
    assert "3 Mar 2026 · 08:00" in tab.text("main h2")
    assert column(tab.table("meals")[:3], "time", "date", "foods", "evidence", "note") == [
        ("2026-03-02 11:45:00", "2026-03-02", "rice; carrot", "seen", ""),
        ("2026-03-02 19:00:00", "2026-03-02", "pizza; ice cream", "seen", f"'{HOSTILE}"),
        ("2026-03-03 00:30:00", "2026-03-02", "tea", "added", ""),
    ]
    tab.keys(",")
    tab.page.locator(".timeline button").nth(2).click()
    expect(tab.page.locator(".note")).to_have_text(f"Note {HOSTILE}")


def test_photos_are_marked_and_hidden(tab):
    pictures = Path("diary/report.html").read_text("utf-8").count("<img")
    tab.keys("b", "'p01'", "Enter", "o")
    assert tab.page.locator(".outline").count() == 0
    tab.keys("p", "r", "1", "ArrowRight", "ArrowRight", "r", "2", "h")
    assert "This photo is hidden" in tab.text(".stage")
    roles = {row["file"]: (row["meal"], row["role"]) for row in tab.table("files")}
    assert (roles[LUNCH.name], roles[AFTER.name], DINNER.name in roles) == (("1", "before"), ("1", "before"), False)
    assert column(tab.table("meals")[:2], "foods", "duration") == [("carrot; rice", "1200"), ("pizza", "2400")]
    report = Path("diary/report.html").read_text("utf-8")
    assert (report.count("<img"), Path(DINNER.name).stem in report) == (pictures - 1, False)
    tab.keys("h")
    expect(tab.page.locator(".full img")).to_have_js_property("naturalWidth", 200)
    assert DINNER.name in column(tab.table("files"), "file")
    assert Path("diary/report.html").read_text("utf-8").count("<img") == pictures


def test_a_sound_plays_and_a_photo_without_food_becomes_a_meal(tab):
    tab.keys("b", "'p02'", "Enter")
    assert tab.text("#status") == "Not counted"
    tab.keys("a", "'banana'", "Enter", "Enter", "Space")
    tab.page.wait_for_function("() => document.querySelector('audio').currentTime > 0")
    assert tab.page.locator("audio").evaluate("player => player.duration") == pytest.approx(60)
    assert column(tab.table("meals")[-2:], "foods", "reviewed") == [("banana", "TRUE"), ("", "FALSE")]


def test_two_tabs(tab, browser):
    second_tab = Tab(browser, tab.url)
    second_tab.keys("b", "'p01'", "Enter", "g")
    tab.keys("b", "'p01'", "Enter", "x")
    second_tab.keys("'500'", "Enter")
    assert "changed in another tab" in second_tab.text("#toast")
    assert (second_tab.text("#saved"), second_tab.text("td.name b")) == ("Not saved", "carrot")
    second_tab.keys("g", "'50'", "Enter")
    expect(tab.page.locator("tbody .source")).to_have_text("reviewed")
    assert by_food(tab.table("foods"), "grams")["carrot"] == "25"
    second_tab.page.close()


def test_undo_after_a_restart_and_a_page_whose_server_has_gone(browser):
    before = (write_diary() / "foods.csv").read_bytes()
    with command("diary") as (_, url):
        tab = Tab(browser, url)
        tab.keys("b", "'p01'", "Enter", "x", "Enter", "d")
    assert Path("diary/foods.csv").read_bytes() != before
    tab.keys("x")
    assert "dietsense has stopped" in tab.text("#banner")
    tab.page.close()
    with command("diary") as (_, url):
        tab = Tab(browser, url)
        tab.keys("y", "2", "2", "u", "2", "Control+z", "2")
        assert "Undid: Removed rice" in tab.text("#saved")
        tab.page.close()
    assert Path("diary/foods.csv").read_bytes() == before


def test_a_narrow_window_and_failures_say_what_to_do(browser):
    shots = [Shot("12:00", {"a very long name " * 9: 0.3, "rice": 0.2}, HOSTILE.replace("/", ""))]
    folder = write_diary(shots)
    os.truncate(Path("study", shots[0].name), 10)
    (folder / "meals.csv").write_text("edited by hand")
    with ReviewServer(folder) as server:
        tab = Tab(browser, server.url)
        expect(tab.page.locator(".stage")).to_contain_text("Run `dietsense diary` again")
        for width in (1366, 800, 360):
            tab.page.set_viewport_size({"width": width, "height": 700})
            assert tab.page.evaluate("document.documentElement.scrollWidth") <= width
        tab.keys("?")
        assert tab.page.locator(".help kbd").count() > 30
        tab.keys("Escape", "Enter")
        expect(tab.page.locator("#banner")).to_contain_text("meals.csv has changed since", timeout=60_000)
        shutil.move(folder / "meals.csv", "mine.csv")
        assert column(tab.table("meals"), "reviewed") == ["TRUE"]
        tab.page.close()
