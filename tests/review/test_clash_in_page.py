"""A clash is settled in the page with one key or one click."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from dietsense.review import ReviewServer
from dietsense.review.table_writer import TableWriter
from tests.coding import Coder, diary_now, records
from tests.reviewing import DINNER, write_diary
from tests.studies import column

BOB = "Bob.Featherstonehaugh-Cholmondeley@nutrition.example.org"
LONG_FOOD = "Pizza with meat other than pepperoni, from restaurant or fast food, NS as to type of crust"
CUT_OFF = """[...document.querySelectorAll(".clash *")]
  .filter((node) => node.scrollWidth > node.clientWidth + 1).map((node) => node.outerHTML)"""


@pytest.mark.browser
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_key_or_a_double_click_takes_one_version(monkeypatch):
    monkeypatch.setattr(TableWriter, "wake", lambda _: None)
    write_diary([DINNER])
    for name, grams in [(BOB, "250 g"), ("Ann", "100 g")]:
        coder = Coder(name, blind=True)
        coder.edit("19:00", "rename", food=0, name=LONG_FOOD)
        coder.edit("19:00", "weigh", food=0, weight=grams)
        coder.edit("19:00", "accept")
    with ReviewServer("diary", reviewer="Cat") as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 1280, "height": 720})
        page.goto(server.url)
        sides = page.locator(".clash section")
        expect(sides).to_contain_text(["100 g", "250 g"], timeout=30_000)
        assert "Accept" not in page.inner_text("body") and "1–9" not in page.inner_text("footer")
        for key in ("Enter", "g", "d"):
            page.keyboard.press(key)
        expect(page.locator("dialog[open], #toast:visible")).to_have_count(0)
        for width in (768, 1280):
            page.set_viewport_size({"width": width, "height": 720})
            assert page.evaluate(CUT_OFF) == []
        page.keyboard.press("1")
        expect(sides).to_have_count(0)
        assert column(records(diary_now())["meals"], "grams", "reviewed_by") == [(100, "Ann; Cat")]
        page.keyboard.press("Control+z")
        page.get_by_role("button", name="Take Bob").dblclick(delay=100)
        expect(sides).to_have_count(0)
    assert column(records(diary_now())["meals"], "grams", "reviewed_by") == [(250, f"{BOB}; Cat")]
