"""The review page on a large study, in a browser: python -m benchmarks.reviewing PHOTOS [--photos 28000]

Each time runs from a key to what the page then shows. Meanwhile the diary's tables are rewritten, as in use.
With --reviewed -60, all but 60 meals are reviewed. So they are with --long, where five participants have 2,000 photos
each.
With --cpu, no browser is started, and the times are the server's own, on the CPU.
"""

import argparse
import gc
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import psutil
from playwright.sync_api import sync_playwright

from benchmarks.assembling import large_diary, write_first_photos
from dietsense.cli.review import OBJECTS_PER_COLLECTION
from dietsense.diary import Observations, assemble
from dietsense.diary.assembly.assembler import Assembler
from dietsense.diary.corrections import VERSION, Corrections, Step
from dietsense.diary.corrections_file import CorrectionsFile
from dietsense.diary.outputs.review_queue import queue_entry
from dietsense.review import edits, meal_edits
from dietsense.review.changes import MealState
from dietsense.review.session import ReviewSession
from dietsense.runtime import garbage_collection_paused

FOODS = ("rice", "chicken cur", "whole wheat bread", "spagetti", "2 slices of toast with butter and a mug of tea")
#: The page must be usable within so many seconds, and a search must take fewer milliseconds than this.
USABLE_SECONDS = 3
SEARCH_MS = 100
#: Presses a key, or types into the field, and gives the milliseconds until `done` holds and a frame is drawn.
TIMED = """async ([key, text]) => {
  const frame = () => new Promise(requestAnimationFrame);
  const [start, before] = [performance.now(), document.querySelector(".options li")];
  const field = document.querySelector("dialog input");
  if (text) Object.assign(field, { value: text }).dispatchEvent(new Event("input"));
  else document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const done = () => text ? document.querySelector(".options li") !== before
    : !document.body.hasAttribute("aria-busy") && document.querySelector(".full img").complete;
  while (!done()) await frame();
  await frame();
  return performance.now() - start;
}"""


def accept_most(diary, count):
    """Accept so many of the meals at the end of the queue, or if `count` is negative, all but so many."""
    observations = Observations.load(diary)
    file = CorrectionsFile(diary.parent / "study")
    meals = [MealState(person, intake) for person in assemble(observations).participants for intake in person.meals]
    meals.sort(key=lambda state: queue_entry(state.intake, observations.settings.day_shift).priority)
    owners = Assembler(observations).owners
    with file.path.open("wb") as lines:
        for order, state in enumerate(meals[:count]):
            change = meal_edits.accept(state, edits.Accept())
            step = Step(
                format_version=VERSION,
                id=state.meal.id,
                time=datetime.now(UTC),
                reviewer="script",
                participant=state.participant.name,
                action=change.action,
                meal=change.meal,
                plates=change.plates,
                photos=change.photos,
                meals=change.meals,
                order=order,
                follows=[],
                folder=owners.folder(state.participant.name),
            )
            lines.write(msgspec.json.encode(step) + b"\n")
    subprocess.run([sys.executable, "-m", "dietsense.review.table_writer", diary, file.path.parent], check=True)
    write_first_photos(assemble(Observations.load(diary)), diary.parent)  # reviewed meals reorder the queue


def measure_cpu(diary):
    """Accept the queue's first meals, with the garbage collector set as the command sets it."""
    with garbage_collection_paused():
        observations = Observations.load(diary, Corrections())
        session = ReviewSession(observations, diary, CorrectionsFile(diary.parent / "study"), "script")
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    queue = [(name, entry) for name, entries in session.overview()["queue"].items() for entry in entries]
    waiting = sorted((pair for pair in queue if not pair[1].done), key=lambda pair: -pair[1].priority)
    meal = session.meal(waiting[0][0], waiting[0][1].id)
    times = []
    for name, entry in waiting[1:41]:
        start = time.process_time()
        session.apply(edits.Request(meal["participant"], edits.Accept(), meal["id"], meal["revision"]))
        meal = session.meal(name, entry.id)
        times.append(1000 * (time.process_time() - start))
    print(f"{len(queue) - len(waiting)} of {len(queue)} meals were reviewed beforehand")
    print(
        f"accept and next meal: median {statistics.median(times):.0f} ms, slowest of {len(times)} {max(times):.0f} ms"
    )


def measure(diary):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        line = [sys.executable, "-m", "dietsense.cli.main", "review", diary, "--no-browser"]
        start = time.perf_counter()
        with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
            try:
                page.goto(server.stdout.readline())
                page.wait_for_function("() => document.querySelector('.full img')?.naturalWidth")
                usable = time.perf_counter() - start
                print(f"from the command to the first meal with its photo: {usable:.2f} s (limit {USABLE_SECONDS} s)")
                page.evaluate(TIMED, ["a", None])
                page.evaluate(TIMED, [None, "tea"])
                print(f"to the first search, which waits for the index: {time.perf_counter() - start:.2f} s")
                page.keyboard.press("Escape")
                times = {"search": [], "save": [], "accept and next meal": []}
                for number in range(30):
                    time.sleep(1)  # a look at the meal
                    page.evaluate(TIMED, ["a", None])
                    times["search"].append(page.evaluate(TIMED, [None, FOODS[number % len(FOODS)]]))
                    times["save"].append(page.evaluate(TIMED, ["Enter", None]))
                    times["accept and next meal"].append(page.evaluate(TIMED, ["Enter", None]))
                times["undo"] = [page.evaluate(TIMED, ["u", None]) for _ in range(10)]
                for name, taken in times.items():
                    median = statistics.median(taken)
                    print(f"{name}: median {median:.0f} ms, slowest of {len(taken)} {max(taken):.0f} ms")
                slow = sum(taken >= SEARCH_MS for taken in times["search"])
                print(f"searches of {SEARCH_MS} ms or more: {slow} of {len(times['search'])}")
                process = psutil.Process(server.pid)
                has_torch = any("torch" in mapping.path for mapping in process.memory_maps())
                print(f"{page.inner_text('#progress')}; {process.memory_info().rss / 1e9:.2f} GB; torch: {has_torch}")
            finally:
                server.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=int, default=28_000)
    parser.add_argument("--participants", type=int, default=100)
    parser.add_argument("--reviewed", type=int, default=0, help="So many are accepted beforehand, or all but so many.")
    parser.add_argument("--long", action="store_true")
    parser.add_argument("--cpu", action="store_true")
    arguments = parser.parse_args()
    if arguments.long:
        arguments.photos, arguments.participants, arguments.reviewed = 10_000, 5, -60
    with tempfile.TemporaryDirectory() as temporary:
        large = large_diary(arguments.folder, Path(temporary), arguments.photos, arguments.participants)
        if arguments.reviewed:
            accept_most(large, arguments.reviewed)
        if arguments.cpu:
            measure_cpu(large)
        else:
            measure(large)
