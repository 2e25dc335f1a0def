"""The server's guards, and corrections as data: they outlive a kill, a new run and new files."""

import io
import json
import os
import random
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path

import numpy as np
import psutil
import pytest
import soundfile
from PIL import Image

from dietsense.audio.corpus.labels import corpus_labels
from dietsense.audio.decoding import load_clip
from dietsense.demo.study import MEALS, write_study
from dietsense.diary import Observations, assemble
from dietsense.diary.corrections import CorrectionsFile
from dietsense.diary.meals.episodes import Recording
from dietsense.diary.meals.plates import Comparison
from dietsense.diary.observations import pair_key
from dietsense.errors import InputError
from dietsense.nutrition.portions.weighed import open_weighed
from dietsense.review import ReviewServer, export_labels, server
from dietsense.review.media import RATE, Media
from dietsense.review.table_writer import Refresher, refresh
from dietsense.storage.files import content_hash
from dietsense.vision.data.datasets import open_dataset
from tests.helpers import encode_audio, read_csv, save_table
from tests.reviewing import AFTER, DINNER, LUNCH, SHOTS, Reviewer, command, write_diary
from tests.studies import Shot, by_food, column, observed, tables_of

FILE = Path("study/corrections.jsonl")


@pytest.fixture
def reviewer(monkeypatch):
    """The tables are written only when a test asks for them."""
    monkeypatch.setattr(Refresher, "wake", lambda _: None)
    with ReviewServer(write_diary(), reviewer="Ann") as opened:
        yield Reviewer(opened.url)


def tables():
    seen = Observations.load("diary", CorrectionsFile(Path("study")).read())
    return {name.removesuffix(".csv"): grid.records() for name, grid in assemble(seen).tables.items()}


def test_a_missing_token_a_foreign_host_or_origin_is_refused(reviewer):
    meal, port = reviewer.meal("12:00"), reviewer.url.port
    body = {"participant": "p01", "meal": meal["id"], "revision": meal["revision"], "edit": {"type": "accept"}}
    for path, data in (
        ("", None),
        ("main.js", None),
        ("api/overview", None),
        (f"photo/{meal['photos'][0]['id']}", None),
        ("api/edit", body),
    ):
        for prefix in ("/", "/wrong/", f"{reviewer.url.path[:-2]}/", "/%C3%A9/"):
            assert reviewer.send(prefix + path, data)[0] == 403
        for host in ("rebound.example", f"rebound.example:{port}", "127.0.0.1", f"127.0.0.1.example:{port}"):
            assert reviewer.send(path, data, Host=host)[0] == 403
        for origin in ("http://other.example", "null", f"http://127.0.0.1:{port + 1}"):
            assert reviewer.send(path, data, Origin=origin)[0] == 403
    assert reviewer.send("api/edit", body, Sec_Fetch_Site="same-site")[0] == 403
    assert not FILE.exists()
    assert reviewer.send("api/edit", body, Origin=f"http://127.0.0.1:{port}", Sec_Fetch_Site="same-origin")[0] == 200
    assert [
        own.laddr.ip for own in psutil.Process().net_connections() if own.status == "LISTEN" and own.laddr.port == port
    ] == ["127.0.0.1"]


def test_media_goes_only_by_an_id_that_the_diary_knows(reviewer):
    Image.new("RGB", (9, 9)).save("secret.jpg")
    key, secret = reviewer.meal("12:00")["photos"][0]["id"], Path("secret.jpg").resolve()
    for path in ("../secret.jpg", "..%2Fsecret.jpg", "%2E%2E/%2E%2E/secret.jpg", str(secret), LUNCH.name, "0" * 64):
        for route in ("", "photo/", "sound/", "outline/"):
            assert reviewer.send(f"{reviewer.url.path}{route}{path}")[0] in (308, 404)
    assert reviewer.send(f"sound/{key}?from=0&to=1")[0] == reviewer.send(f"outline/{key}/9/0")[0] == 404
    shutil.copyfile("secret.jpg", Path("study", LUNCH.name))
    assert "moved or changed" in reviewer.send(f"photo/{key}")[1]["error"]


@pytest.mark.parametrize("outside", ["../outside.jpg", "{}/outside.jpg"])
def test_a_diary_cannot_point_outside_its_study(outside):
    seen, outside = observed(SHOTS), outside.format(Path.cwd())
    Path("study", DINNER.name).rename("outside.jpg")
    files = [replace(own, name=outside) if own.name == DINNER.name else own for own in seen.files]
    seen.keys[outside] = key = seen.keys.pop(DINNER.name)
    with ReviewServer(assemble(replace(seen, files=files)).save("diary")) as opened:
        assert Reviewer(opened.url).send(f"photo/{key}")[0] == 404
        assert Reviewer(opened.url).send(f"photo/{seen.keys[LUNCH.name]}")[0] == 200


def test_bad_requests_get_a_message_and_change_nothing(reviewer):
    assert reviewer.send("api/edit", b" " * (server.MAX_REQUEST_BYTES + 1))[0] == 413
    assert reviewer.send("api/edit", b"\xff{")[0] == 400
    for kind, fields, message in (
        ("weigh", {"food": 0, "weight": "-5"}, "negative"),
        ("weigh", {"food": 0, "weight": "2 cups"}, "unknown unit"),
        ("weigh", {"food": 0, "measure": "1 bucket"}, "not a measure"),
        ("weigh", {"food": 7, "weight": "5"}, "not in this meal"),
        ("leave", {"share": 1.5}, "share"),
        ("add", {"name": " ; "}, "needs a name"),
        ("add", {"name": "x", "code": "1"}, "not a code"),
        ("note", {"text": "x" * 2001}, "2000"),
        ("move", {"time": "25:00"}, "The time"),
        ("split", {"at": 5}, "cannot be split"),
        ("mark", {"photo": LUNCH.name, "role": "after"}, "No photo of a plate comes before"),
        ("hide", {"photo": DINNER.name}, "not in this meal"),
    ):
        assert message in reviewer.edit("12:00", kind, 400, **fields)["error"]
    assert not FILE.exists()


def test_a_sound_is_the_recordings_own_at_that_time(reviewer):
    (sound,) = reviewer.meal("16:00", "p02")["sounds"]
    played, rate = soundfile.read(io.BytesIO(reviewer.send(f"sound/{sound['id']}?from=41.5&to=43")[1]))
    original, _ = soundfile.read(next(Path("study/p02").glob("*.wav")), start=332_000, stop=344_000)
    assert (sound["from"], sound["to"], rate) == (5, 65, 16_000)
    assert np.corrcoef(played[::2], original)[0, 1] > 0.9


def test_a_stale_tab_overwrites_nothing(reviewer):
    first = second = reviewer.meal("12:00")
    reviewer.edit(first, "remove", food=0)
    assert "another tab" in reviewer.edit(second, "remove", 409, food=0)["error"]
    with ReviewServer("diary", reviewer="Bo") as other:
        shown = reviewer.meal("12:00")
        Reviewer(other.url).edit("12:00", "note", text="mine")
    reviewer.edit(shown, "note", 409, text="no, mine")
    assert column(tables()["meals"], "foods", "note")[0] == ("carrot", "mine")
    assert [step["reviewer"] for step in reviewer.get("history")] == ["Bo", "Ann"]


def test_every_edit_that_was_called_saved_outlives_a_kill():
    saved = []
    with command(write_diary()) as (process, url):
        reviewer = Reviewer(url)
        meal = reviewer.meal("19:00")
        with pytest.raises((OSError, HTTPException)):
            for number in range(10_000):
                meal = reviewer.edit(meal, "add", name=f"food {number}")["meal"]
                saved.append(f"food {number}")
                if number == 20:
                    threading.Timer(0.02, process.kill).start()
    FILE.write_bytes(FILE.read_bytes() + FILE.read_bytes()[:200])
    with command("diary") as (process, url):
        reviewer = Reviewer(url)
        names = [food["name"] for food in reviewer.edit("19:00", "add", name="last")["meal"]["foods"]]
        (problem,) = reviewer.get("overview")["problems"]
        assert not any("torch" in own.path for own in psutil.Process(process.pid).memory_maps())
    assert process.returncode == 0
    assert names[1 : len(saved) + 1] == saved
    assert names[len(saved) + 1 :] in (["last"], [f"food {len(saved)}", "last"])
    assert problem == f"Line {len(names) - 1} of corrections.jsonl cannot be read."
    assert sorted(read_csv("diary/meals.csv")[1]["foods"].split("; ")) == sorted(names)


def test_corrections_outlive_a_new_model_renamed_files_and_new_photos(reviewer):
    reviewer.edit("12:00", "rename", food=0, name="couscous")
    reviewer.edit("12:00", "weigh", food=1, weight="100")
    for time in ("12:00", "19:00"):
        reviewer.edit(time, "accept")
    reviewer.edit(reviewer.meal("16:00", "p02"), "accept")
    reviewer.edit("19:40", "reject")
    before = tables()
    others = [replace(shot, areas={"steak": 0.3} if shot is not LUNCH else {}) for shot in SHOTS[:5]]
    seen = observed([*others, replace(SHOTS[5], episodes=[]), Shot("19:05", {"beer": 0.1})])
    names = {own.name: own.name.replace("p01/", "first/x") for own in seen.files}
    files = [replace(own, name=names[own.name], participant=names[own.name].split("/")[0]) for own in seen.files]
    seen = replace(
        seen, participants=["first", "p02"], files=files, keys={names[name]: key for name, key in seen.keys.items()}
    )
    meals = assemble(seen).tables["meals.csv"].records()
    assert column(meals, "foods", "reviewed") == [
        ("couscous; carrot", True),
        ("pizza; beer", False),
        ("steak", False),
        ("", True),
    ]
    assert column(meals, "time")[::3] == column(before["meals"], "time")[::3]
    assert meals[0]["photos"] == 2


def test_a_correction_that_no_longer_fits_is_shown_and_comes_back(reviewer):
    reviewer.edit("19:00", "rename", food=0, name="quiche")
    Path("study", DINNER.name).unlink()
    rest = [shot for shot in SHOTS if shot is not DINNER]
    (reason,) = [own for own in column(tables_of(rest)["review"], "reason") if "no longer fits" in own]
    assert DINNER.name in reason
    assert "Changed pizza to quiche” by Ann" in reason
    with ReviewServer(write_diary(rest)) as opened:
        assert Reviewer(opened.url).get("overview")["problems"] == [f"p01: {reason}"]
    assert "quiche" in column(tables_of(SHOTS)["foods"], "food")


def test_stored_corrections_of_version_1_apply():
    fixture = Path(__file__).parents[1] / "fixtures/corrections-1"
    seen = observed(SHOTS)
    keys = json.loads((fixture / "keys.json").read_text())
    renamed = {
        name: {keys[file]: own[key] for file, key in seen.keys.items() if key in own}
        for name, own in (("photos", seen.photos), ("recordings", seen.recordings))
    }
    found = assemble(replace(seen, keys=keys, corrections=CorrectionsFile(fixture).read(), **renamed))
    assert column(found.tables["meals.csv"].records(), "time", "foods", "grams", "reviewed", "note") == [
        ("2026-03-02 12:05:00", "couscous; carrot", 220, True, "At work"),
        ("2026-03-02 15:00:00", "tea", 360, False, None),
        ("2026-03-02 19:00:00", "pizza; ice cream", 373, False, None),
        ("2026-03-03 08:00:00", "apple", 200, False, None),
    ]
    assert found.hidden == {keys[AFTER.name]}


def test_a_later_releases_corrections_are_refused():
    write_diary()
    FILE.write_text('{"format_version": 2}\n')
    with pytest.raises(InputError, match="Upgrade dietsense"):
        ReviewServer("diary")


@pytest.mark.parametrize("seed", range(4))
def test_any_steps_keep_every_photo_and_the_queue_and_can_all_be_undone(reviewer, seed):
    choose, original = random.Random(seed).choice, tables()
    for _ in range(45):
        queue = reviewer.get("overview")["queue"]
        participant = choose(["p01"] * 4 + ["p02"])
        meal = reviewer.get("meal", participant=participant, meal=choose(queue[participant])["id"])
        photo = choose([own["file"] for own in meal["photos"]] or [""])
        edit = choose(
            [
                {"type": "accept"},
                {"type": "reject", "rejected": choose([True, False])},
                {"type": "split", "at": choose([1, 2])},
                {"type": "merge", "other": choose(queue[participant])["id"]},
                {"type": "rename", "food": 0, "name": "carrot"},
                {"type": "add", "name": "tea", "photo": choose([photo, None])},
                {"type": "remove", "food": 0},
                {"type": "mark", "photo": photo, "role": choose(["before", "after", "repeat"])},
                {"type": "note", "text": "x"},
                {"type": choose(["move", "create"]), "time": choose(["1:30", "14:00"])},
                {"type": "leave", "share": 0.5},
            ]
        )
        status, answer = reviewer.send(
            "api/edit", {"participant": participant, "meal": meal["id"], "revision": meal["revision"], "edit": edit}
        )
        assert status == 400 or answer["meal"], (edit, answer)
    queue = reviewer.get("overview")["queue"]
    meals = [
        reviewer.get("meal", participant=name, meal=own["id"]) for name, entries in queue.items() for own in entries
    ]
    assert sorted(photo["file"] for meal in meals for photo in meal["photos"]) == sorted(
        own.name for own in SHOTS if own.name.endswith("jpg")
    )
    refresh(Path("diary"), Path("study"))
    assert queue == {name: own["entries"] for name, own in json.loads(Path("diary/queue.json").read_text()).items()}
    for step in reviewer.get("history"):
        assert reviewer.send(f"api/undo/{step['id']}", {})[0] == 200
    assert tables() == original


def test_a_step_that_another_builds_on_waits_for_it(reviewer):
    first = reviewer.edit("12:00", "remove", food=0)["undo"]["id"]
    reviewer.edit("12:00", "note", text="x")
    reviewer.edit("19:00", "accept")
    assert "“Wrote a note” by Ann builds on that step" in reviewer.send(f"api/undo/{first}", {})[1]["error"]
    assert reviewer.send(f"api/undo/{reviewer.get('history')[1]['id']}", {})[1]["meal"]["note"] == ""
    assert [reviewer.send(f"api/undo/{first}", {})[0] for _ in range(2)] == [200, 409]


def test_two_parts_with_one_name_become_one_food(reviewer):
    (food,) = reviewer.edit("12:00", "rename", food=1, name="rice")["meal"]["foods"]
    assert (food["found_as"], food["left"]) == (["rice", "carrot"], 0.17)


def test_a_weighed_amount_comes_before_a_reviewers(reviewer):
    reviewer.edit("19:00", "weigh", food=0, weight="100")
    table = save_table("w", [["participant", "file", "grams"], ["p01", DINNER.name, 300]])
    assert [by_food(tables_of(SHOTS, weighed=own)["foods"], "grams")["pizza"] for own in (None, table)] == [100, 300]


def test_an_export_is_read_as_it_is_and_loses_a_photo_that_is_hidden(reviewer):
    with pytest.raises(InputError, match="No meal has been reviewed"):
        export_labels("diary")
    reviewer.edit("12:00", "rename", food=0, name="Rice, white, cooked", code="56205008")
    reviewer.edit("12:00", "weigh", food=0, weight="100")
    reviewer.edit("19:00", "weigh", food=0, weight="250")
    for meal in ("12:00", "19:00", reviewer.meal("16:00", "p02")):
        reviewer.edit(meal, "accept")
    folder = export_labels("diary").folder
    photos, dishes = open_dataset(folder / "photos"), open_weighed(folder / "portions")
    assert sorted(sorted(photos.classes[own] for own in photo.foods) for photo in photos.splits["train"]) == [
        ["Rice, white, cooked", "carrot"],
        ["pizza"],
    ]
    ((name, dish),) = dishes.dishes.items()
    assert (dishes.paths[name].read_bytes(), dish.amounts["grams"], dish.group) == (
        Path("study", DINNER.name).read_bytes(),
        250,
        "2026-03-02",
    )
    clips = [path.name for path in (folder / "sounds").glob("*.flac")]
    labels = corpus_labels([folder / "sounds"], clips, None)
    assert [(labels.text("speaker", own), labels.text("food", own)) for own in labels.clips] == [("p02", "eating")] * 6

    reviewer.edit("19:00", "hide", photo=DINNER.name)
    refresh(Path("diary"), Path("study"))
    assert not list(folder.rglob(name))
    assert len(open_dataset(folder / "photos").splits["train"]) == 1


def test_a_study_that_moved_or_cannot_be_written(run, monkeypatch):
    write_diary()
    Path("study").rename("elsewhere")
    assert "Pass its folder as --study" in run("review diary", status=1).err
    assert "is not this diary's study" in run("review diary --study diary", status=1).err
    assert "is not a diary" in run("review elsewhere", status=1).err
    with ReviewServer("diary", "elsewhere") as opened:
        assert "cannot be used" in run(f"review diary --study elsewhere --port {opened.port}", status=2).err
    Path("elsewhere").chmod(0o555)
    script = """
import os
from dietsense.review import ReviewServer
import encodings.cp437  # Python itself may lie where only root can read
if os.getuid() == 0:
    os.seteuid(65534)
ReviewServer("diary", "elsewhere")
"""
    for folder in (Path.cwd(), *Path.cwd().parents[:3]):
        if os.getuid() == 0:
            folder.chmod(folder.stat().st_mode | 0o055)
    assert (
        "which cannot be written (Permission denied)"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )


def test_a_failed_write_is_not_called_saved(reviewer, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert reviewer.edit("12:00", "accept", 507)["error"].startswith("Not saved. Cannot write in")
    assert not reviewer.meal("12:00")["reviewed"]


@pytest.mark.parametrize(("kind", "fields"), [("accept", {}), ("weigh", {"food": 0, "weight": "90"})])
def test_a_plate_whose_later_view_was_fuller_stays_one_plate(kind, fields, monkeypatch):
    monkeypatch.setattr(Refresher, "wake", lambda _: None)
    first, fuller = Shot("19:00:00", {"rice": 0.2}), Shot("19:00:30", {"rice": 0.2, "salmon": 0.2})
    seen = observed([LUNCH, first, fuller])
    seen.comparisons[pair_key(seen.keys[first.name], seen.keys[fuller.name])] = Comparison(300, 1.0, untouched=True)
    with ReviewServer(assemble(seen).save("diary")) as opened:
        before = Reviewer(opened.url).meal("19:00")
        after = Reviewer(opened.url).edit(before, kind, **fields)["meal"]
    for meal in (before, after):
        assert (column(meal["photos"], "role"), column(meal["foods"], "name")) == (
            ["repeat", "before"],
            ["rice", "salmon"],
        )


def test_the_diary_command_applies_corrections_after_files_are_renamed(run):
    write_study(Path("study"), meals=MEALS[3:4])
    run("diary study --out diary")
    with ReviewServer("diary") as opened:
        reviewer = Reviewer(opened.url)
        reviewer.edit(reviewer.meal("09:15", "synthetic-02"), "rename", food=0, name="porridge")
    Path("study/synthetic-02/IMG_0001.jpg").rename("study/synthetic-02/breakfast.jpg")
    (meal,) = run("diary study --out diary --force --json --only --food rice --food sweet_potato").json["meals"]
    assert meal["foods"].startswith("porridge; ")


def test_reading_on_equals_reading_anew():
    lines = (Path(__file__).parents[1] / "fixtures/corrections-1/corrections.jsonl").read_bytes()
    FILE.parent.mkdir()
    file, cuts = CorrectionsFile(FILE.parent), sorted(random.Random(0).sample(range(len(lines)), 30))
    for content in (*(lines[:cut] for cut in cuts), lines, lines[900:] + lines, lines[:-1], b"", lines):
        FILE.write_bytes(content)
        assert file.read() == CorrectionsFile(FILE.parent).read()
    assert len(file.read().steps) == lines.count(b"\n")


@pytest.mark.parametrize(
    ("suffix", "codec"), [("m4a", "aac"), ("mp3", "libmp3lame"), ("ogg", "libopus"), ("flac", "flac")]
)
def test_seeking_gives_what_decoding_from_the_start_gives(suffix, codec):
    seen, name = observed(SHOTS), f"p02/long.{suffix}"
    noise = np.repeat(np.random.default_rng(0).normal(0, 0.1, 30_000), 32)
    path = encode_audio(Path("study", name), noise, 48_000, codec)
    whole, seen.keys[name] = load_clip(path, RATE), content_hash(path)
    seen.recordings[seen.keys[name]] = Recording(len(whole) / RATE, 20, [])
    part = Media(seen, Path("study").resolve()).samples(seen.keys[name], 12.5, 15)
    assert np.corrcoef(part, whole[200_000:240_000])[0, 1] > 0.9
