"""The diary's report, and the paragraph on its methods."""

import json
import re
import statistics
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from dietsense.demo.tables import write_tables
from dietsense.diary import assemble
from dietsense.diary.outputs.report import pages
from dietsense.review import ReviewServer
from tests.reviewing import SHOTS, Reviewer, write_diary
from tests.studies import Shot, column, observed

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
DAY = [Shot("08:00", {"apple": 0.2}), Shot("18:00", {"rice": 0.4, "carrot": 0.2})]


def methods_of(diary):
    return diary.files["methods.md"].decode()


def report_of(diary):
    return (diary.save("out", force=True) / "report.html").read_text("utf-8")


def trial(shots=()):
    Path("study").mkdir()
    write_tables(Path("study"))
    return assemble(observed(shots, participants="study/participants.csv"))


def after(*edits):
    write_diary()
    with ReviewServer("diary") as server:
        for time, kind, fields in edits:
            Reviewer(server.url).edit(time, kind, **fields)
    return assemble(observed(SHOTS))


def test_the_methods_of_photos_alone_claim_nothing_else():
    text = methods_of(assemble(observed(DAY, gap=20, day_starts="03:00", valid_hours=4)))
    for said in ("2 photos", "20 minutes", "03:00", "4 hours", "usual portions for 100.0%", "No meal was", "FNDDS"):
        assert said in text
    for unsaid in ("sound", "descriptions", "weighed", "Goldberg", "TREETS", "visit", "portion model", "table"):
        assert unsaid not in text


def test_the_methods_of_words_alone_give_the_shares_in_the_table_of_foods():
    diary = trial()
    text = methods_of(diary)
    valid = {(day["participant"], day["date"]) for day in diary.tables["days.csv"].records() if day["valid"]}
    foods = [food for food in diary.tables["foods.csv"].records() if (food["participant"], food["time"][:10]) in valid]
    stated = sum(food["kcal"] for food in foods if food["portion_source"] == "stated")
    assert f"stated by participants for {stated / sum(food['kcal'] for food in foods):.1%}" in text
    assert "11 of 16" in text
    assert "Goldberg" in text
    assert "photo" not in text


def test_the_methods_have_no_means_or_scores_without_a_valid_day():
    text = methods_of(assemble(observed(DAY[:1])))
    assert "No day was valid" in text
    assert "Healthy" not in text


@pytest.mark.parametrize(("food", "is_named"), [("rice", True), ("zzqx", False)])
def test_the_methods_name_a_table_only_if_it_was_used_and_as_text(food, is_named):
    Path("[a]_b_.csv").write_text(f"code,name,kcal,protein_g,fat_g,carb_g\n1,{food},130,3,1,28\n")
    Path("links.csv").write_text("food,code\n" + f"{food},1\n")
    text = methods_of(assemble(observed(DAY, composition="[a]_b_.csv", links="links.csv")))
    assert (r"\[a\]\_b\_" in text) == is_named
    assert "[a]" not in text


def test_the_main_figures_are_by_arm_and_visit_and_the_demos_words_raise_no_doubt():
    diary = trial()
    people = diary.tables["participants.csv"].records()
    kcal = [row["kcal"] for row in people if (row["arm"], row["visit"]) == ("advice", "week 12")]
    rows = diary.glance.groups["arm"].rows
    assert [row[:4] for row in rows] == [
        ["control", "baseline", "1 of 2", 2],
        ["control", "week 12", "2 of 2", 3],
        ["advice", "baseline", "1 of 2", 2],
        ["advice", "week 12", "2 of 2", 4],
    ]
    assert rows[3][4] == f"{statistics.mean(kcal):.0f} ({abs(kcal[0] - kcal[1]) / 2**0.5:.0f})"
    assert diary.glance.marks == ["××", "●●", "××", "●●", "●●", "●○", "●●", "●●"]
    assert diary.tables["review.csv"].rows == []


def test_only_columns_that_group_people_get_figures_and_they_stay_text():
    rows = [f"p0{number},<b>{number % 2},{70 + number},same" for number in range(1, 7)]
    Path("people.csv").write_text("\n".join(["participant,<i>site,waist,country", *rows]))
    diary = assemble(observed(DAY, participants="people.csv"))
    assert list(diary.glance.groups) == ["<i>site"]
    assert not re.search("<i>site|<b>[01]<", report_of(diary))


def test_the_report_follows_a_review():
    assert assemble(observed(SHOTS)).summary.records()[0]["to review"] == 4
    diary = after(
        ("12:00", "rename", {"food": 0, "name": "couscous"}),
        ("12:00", "accept", {}),
        ("19:40", "note", {"text": "the <dog>'s"}),
        ("19:40", "reject", {}),
    )
    report = report_of(diary)
    legends = " ".join(re.findall("<figcaption.*?</figcaption>", report, re.S))
    assert '#0072ff"></i>couscous<' in legends
    assert ">rice<" not in legends
    assert diary.summary.records()[0]["to review"] == 2
    assert "the &lt;dog&gt;&#39;s" in report
    assert "the <dog>'s" in " ".join(json.loads(Path("out/run.json").read_text("utf-8"))["left_out"])
    assert "accepted 1 of" in methods_of(diary)


def test_energy_bars_keep_their_proportions_past_3000_kcal():
    Path("entries.csv").write_text(
        "participant,time,text\np01,2026-03-02 12:00,1500 g pizza\np01,2026-03-03 12:00,3000 g pizza\n"
    )
    Path("study").mkdir()
    report = report_of(assemble(observed([], entries="entries.csv")))
    assert re.findall(r'class="energy" style="width:([\d.]+)%', report) == ["50.0", "100.0"]


def test_each_day_is_in_the_table_of_one_page_and_its_link_leads_to_it(monkeypatch):
    monkeypatch.setattr(pages, "MOST_PICTURES", 4)
    diary = trial()
    assert 'class="days"' not in report_of(diary)
    texts = [path.read_text("utf-8") for path in Path("out").glob("report-*.html")]
    assert sum(len(re.findall("<td>(?:yes|no: )", text)) for text in texts) == 16
    for text in texts:
        assert re.findall(r'href="#(p\d+-[\d-]+)"', text) == re.findall(r'<h3 id="(.*?)"', text)


@pytest.mark.browser
@pytest.mark.parametrize("width", [1280, 400])
def test_axe_finds_no_serious_fault(chromium, width):
    if not AXE.is_file():
        pytest.skip("needs axe-core: npm install")
    report_of(trial(SHOTS))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": width, "height": 800})
        page.goto(Path("out/report.html").resolve().as_uri())
        page.evaluate(AXE.read_text("utf-8"))
        faults = page.evaluate("axe.run()")["violations"]
    serious = [fault for fault in faults if fault["impact"] in ("serious", "critical")]
    assert [(fault["id"], fault["nodes"][0]["html"]) for fault in serious] == []


def test_each_row_of_the_summary_counts_only_its_own_visit():
    rows = [
        "participant,visit,first_day,last_day",
        "p01,baseline,2026-03-02,2026-03-03",
        "p01,end,2026-03-20,2026-03-21",
    ]
    Path("people.csv").write_text("\n".join(rows))
    outside = [Shot("10 08:00", {"apple": 0.2}), Shot("11 09:00")]
    diary = assemble(
        observed([*DAY, *outside, Shot("20 08:00", {"apple": 0.2}), Shot("21 09:00")], participants="people.csv")
    )
    assert column(diary.summary.records(), "participant", "meals", "to review", "doubts") == [
        ("p01 (baseline)", 2, 2, 0),
        ("p01 (end)", 1, 2, 1),
        ("p01 (no visit)", 1, 2, 2),
    ]
    assert "p01 (no visit)" in report_of(diary)


@pytest.mark.browser
def test_the_table_of_participants_fits_a_laptops_screen(chromium):
    name = "a_participant_whose_folder_has_a_very_long_name_without_spaces"
    rows = ["participant,visit,first_day,last_day", f"{name},the second follow-up,2026-03-01,2026-04-30"]
    Path("people.csv").write_text("\n".join(rows))
    shots = [Shot("08:00", {"zorblax": 0.2}, participant=name), Shot("12:00", {"rice": 0.2}, participant=name)]
    report = report_of(assemble(observed(shots, participants="people.csv")))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1280, "height": 720})
        page.set_content(report)
        assert page.locator(".scroll:has(.people)").evaluate("box => box.scrollWidth - box.clientWidth") == 0
