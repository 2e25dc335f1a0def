"""Run the manual's examples, and the demo, on small generated data."""

import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from dietsense.demo import running
from dietsense.demo.plates import write_foodseg
from dietsense.demo.sounds import write_eat_corpus
from dietsense.demo.study import DISHES, MEALS, write_study
from dietsense.demo.tables import write_tables
from dietsense.networks import weights
from dietsense.nutrition.composition.table import fndds
from dietsense.nutrition.quality.asa24 import PATTERNS
from dietsense.nutrition.quality.hei import COMPONENTS
from dietsense.review import ReviewServer
from dietsense.vision.training import region_head
from tests.helpers import commands, read_csv
from tests.reviewing import Reviewer, command

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)

#: What each command prints first, and the columns of the tables that it writes.
PRINTS = {
    "audio extract": r"features +clips +encoded\n\S+ +28 +\d+\n",
    "audio plot": r"file +windows +folder\ntrain_001.wav +1 +train_001\n",
    "audio loso": r"target +metric +score +95% interval.*\nfood_type +UAR +[01]\.\d{3} ",
    "audio sweep": r"target +metric +features +pooling +score.*\nfood_type +UAR +\w+-fc6-viridis .* [01]\.",
    "audio train": r"target +metric +score.*\nfood_type +UAR +[01]\.\d{3} ",
    "audio predict": r"target +metric +score.*\nfood_type +UAR +[01]\.\d{3} ",
    "audio timeline": r"file +start +end +label +confidence\n\S+\.flac +\d",
    "audio export": r"file +clips +rows\n\S+ +28 +28\n",
    "vision predict": r"photo +food +probability +share of food area\nlunch.jpg ",
    "vision inspect": r"target +train positive.*\n(meat|steak)( +\d+){6}\n",  # without --target, each class
    "vision train": r"(target +training photos +validation F1 +validation AP|food +class_id +photos)\n\w+ +[1-9]",
    "vision evaluate": r"target +measure +score.*\nall +mIoU +0\.\d{3} ",
    "nutrition predict": r"photo +grams +kcal +80% interval +lacks +source +foods\nlunch.jpg ",
    "nutrition parse": r"entry +food +grams +kcal +portion_source +fit +name\n1 +\w",
    "nutrition lookup": r"query +code +name +kcal.*\nbrown rice +\d+ +Rice, brown",
    "diary": r"participant +days +meals +possibly unreported +to review +reviewed .*\n"
    r"synthetic-01( \(baseline\))?( +\d){5}",
    "review": r"1 photos?, 0 portions, 0 sounds in ",
    "cache": r".*\nphotos +[\d.,]+ MB\n",
}
FOODS = "Apple Banana Biscuit Crisp Haribo Nectarine No_Food"
CLIPS = "file prediction confidence " + " ".join(f"p_{food}" for food in FOODS.split())
AMOUNTS = "grams kcal kcal_low kcal_high protein_g fat_g carb_g"
PORTION = "grams grams_low grams_high kcal kcal_low kcal_high protein_g fat_g carb_g portion_source"
GAPS = "kcal_usual_share meals_without_amount foods_without_energy"
COLUMNS = {
    "audio loso": {"predictions.csv": "file speaker target truth prediction"},
    "audio sweep": {
        "sweep.csv": "target metric features pooling score low high difference difference_low difference_high "
        "words assignments at_best_fixed_c",
        "predictions.csv": "features pooling file target truth prediction",
    },
    "audio train": {"predictions.csv": CLIPS},
    "audio predict": {"predictions.csv": CLIPS},
    "audio timeline": {
        "episodes.csv": "file start end label confidence",
        "recordings.csv": "file seconds eating_seconds eating_probability",
    },
    "vision predict": {"predictions.csv": "file food class_id probability area_share"},
    "vision train": {"history.csv": "phase epoch loss validation_loss"},
    "vision evaluate": {"predictions.csv": "file target present probability reported iou ap"},
    "nutrition parse": {
        "foods.csv": "entry food grams kcal protein_g fat_g carb_g code name composition fit portion_source measure "
        "confidence doubt",
        "entries.csv": "entry foods grams kcal protein_g fat_g carb_g foods_without_energy confidence doubt",
    },
    "nutrition predict": {
        "foods.csv": f"file food code {PORTION} nutrient_source probability area_share usual_grams fit composition",
        "photos.csv": f"file foods {PORTION} foods_without_energy",
        "links.csv": "food code name source fit composition",
    },
    "diary": {
        "meals.csv": "participant meal time duration end utc_offset evidence audio possibly_unreported eating_seconds "
        f"photos foods {AMOUNTS} grams_low grams_high portion_source kcal_usual_share foods_without_energy date "
        "reviewed note sources previous_meal reviewed_by",
        "foods.csv": f"participant meal time duration food class_id evidence confidence area_share {AMOUNTS} code "
        "portion_source reviewed grams_low grams_high nutrient_source usual_grams left_share left_source fit "
        "edible_share sources composition previous_meal",
        "days.csv": "participant date meals possibly_unreported eating_window_hours eating_minutes recorded_hours "
        f"{AMOUNTS} {GAPS} grams_low grams_high meals_reviewed reviewed inputs_left_out visit valid invalid_reason "
        "first_meal last_meal protein_pct fat_pct carb_pct",
        "participants.csv": f"participant days days_with_amount meals {AMOUNTS} {GAPS} grams_low grams_high "
        "meals_reviewed inputs_left_out visit planned_days valid_days protein_pct fat_pct carb_pct first_meal "
        "last_meal eating_window_hours sex age weight_kg height_cm bmr_kcal energy_to_bmr goldberg hei_total",
        "nutrients.csv": f"participant date {GAPS} " + " ".join(nutrient.column for nutrient in fndds().nutrients),
        "nutrient_means.csv": f"participant visit valid_days {GAPS} "
        + " ".join(nutrient.column for nutrient in fndds().nutrients),
        "nutrient_gaps.csv": "participant date nutrient foods_unknown foods_known",
        "food_groups.csv": "level participant visit date valid group grams kcal kcal_share foods_without_energy",
        "food_categories.csv": "participant visit group category category_name grams kcal kcal_share "
        "foods_without_energy",
        "nutrient_sources.csv": "nutrient rank group category category_name share foods_unknown",
        "food_patterns.csv": "participant visit date valid kcal kcal_no_pattern_share kcal_link_share "
        "kcal_ingredients_share " + " ".join(pattern.column.lower() for pattern in PATTERNS),
        "hei.csv": "level participant visit date valid days kcal hei_total "
        + " ".join(component.name for component in COMPONENTS)
        + " kcal_unscored_share reason",
        "review.csv": "participant time file reason",
        "files.csv": "participant file time utc_offset time_source meal role",
        "links.csv": "food code name source fit composition",
        "codebook.csv": "table column unit meaning",
    },
}
#: What the examples in Python print, in order.
PYTHON_PRINTS = {
    "encoders.md": [r"(0\.[5-9]\d*|1\.0)\n", r"Apple\n", r"0\.\d+\n"],
    "python.md": [
        r"[01]\.\d+\n\{'Apple': 0\.\d+, .*'No_Food': [^,]+\}\n",
        r"\[[0-6]\]\n",
        r"(.+ 0\.\d+ [01]\.\d+ \d+\n)+0\.\d+\n",
        r"(.+ \d+ \d+\n)+\[(\{'participant': 'synthetic-0.*)?\]\n",
        r"\d\n",
        r"\[\{'file': 'lunch.jpg', .*\n\d+\.\d\n\[\{'entry': 1, .*\n",
        r"http://127.0.0.1:\d+/\S+\n",
    ],
    "tutorial.md": [
        r" +participant +date +kcal.*\n0 +synthetic-01 +2026-03-02 +\d+\.\d[\s\S]*",
        r" +kcal [\s\S]*\nadvice +baseline +1 [\s\S]*\nFruit +\d+[\s\S]*",
    ],
}


@pytest.fixture(autouse=True)
def _short_epochs(monkeypatch):
    monkeypatch.setattr(region_head, "_MIN_DRAWS", 32)


@pytest.fixture
def seeded_alexnet(alexnet_weights, monkeypatch):
    """Seeded weights stand in for AlexNet's download, which needs the open internet."""
    download = weights._download
    monkeypatch.setitem(weights.SOURCES, "alexnet", replace(weights.SOURCES["alexnet"], sha256=None))
    monkeypatch.setattr(
        weights, "_download", lambda net, *more: alexnet_weights if net == "alexnet" else download(net, *more)
    )


@pytest.mark.weights
@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda p: p.name)
def test_examples_run(page, run, plates, capsys, request):
    write_eat_corpus(Path("corpus"), speakers=3, test_speakers=1, seconds=0.16)
    if page.name == "papers.md":
        Path("EAT").symlink_to("corpus")
        Path("FoodSeg103").symlink_to(plates)
        request.getfixturevalue("seeded_alexnet")
    write_study(Path("study"), meals=MEALS[:4])
    for recording in sorted(Path("study").rglob("*.flac"))[1:]:
        recording.unlink()
    if page.name == "tutorial.md":
        write_tables(Path("study"))
    Path("photos").symlink_to(plates)
    if page.name == "python.md":  # it must print foods, and the demo's test shows that this dish has some
        shutil.copyfile(DISHES / "dish_1565118029.jpg", "lunch.jpg")
    else:
        shutil.copyfile(min(plates.glob("Images/img_dir/test/*")), "lunch.jpg")
    shutil.copytree(Path(__file__).parent / "fixtures/inputs", "few/drawing")
    namespace = {}
    python_prints = iter(PYTHON_PRINTS.get(page.name, ()))
    for language, code in EXAMPLE.findall(page.read_text()):
        if language == "python":
            exec(code, namespace)
            assert re.fullmatch(next(python_prints), capsys.readouterr().out)
        else:
            for line in code.splitlines():
                check_command(line, run, page)
    assert list(python_prints) == []


def check_command(line, run, page):
    program, *words = shlex.split(line, comments=True)
    assert program == "dietsense"
    if words[0] == "review" and "--export" not in words:
        accept_a_meal(*words[1:])
        return
    has_subcommand = words[0] in ("audio", "vision", "nutrition")
    name = " ".join(words[:2]) if has_subcommand else words[0]
    check_outputs(name, run(*map(Path, words)), page)


def accept_a_meal(diary, *options):
    with command(diary, *options) as (_, url):
        Reviewer(url).edit(Reviewer(url).meal("07:50", "synthetic-01"), "accept")
    assert read_csv(f"{diary}/meals.csv")[0]["reviewed"] == "TRUE"


def check_outputs(name, outcome, page):
    assert re.match(PRINTS[name], outcome.out)
    if name not in COLUMNS or outcome.out.startswith("food "):  # teaching writes no table
        return
    folder = Path(re.search("Report: (.*)", outcome.err)[1]).parent
    tables = {path.name: path.read_text().split("\n")[0].split(",") for path in folder.glob("*.csv")}
    tables = {table: columns for table, columns in tables.items() if not table.startswith("submission")}
    if folder.name == "table-3":
        assert [tables["sweep.csv"].pop() for _ in range(3)] == ["test_high", "test_low", "test"]
    if page.name == "tutorial.md":  # its study has a column of its own
        assert [tables[table].pop() for table in ("days.csv", "participants.csv")] == ["arm", "arm"]
    assert tables == {table: columns.split() for table, columns in COLUMNS[name].items()}
    if name == "vision evaluate" and page.name == "vision.md":
        metrics = json.loads((folder / "metrics.json").read_text())
        cells = re.findall(r"^\| (.*?) \|", page.read_text().partition("| In `metrics.json`")[2], re.M)
        listed = set(re.findall(r"(\w+)`", " ".join(cells)))
        assert len(listed) > 10
        assert listed <= metrics.keys() | metrics["targets"]["meat"].keys()


def test_the_manual_lists_true_columns_and_options():
    manual = "\n".join(page.read_text() for page in PAGES)
    column_lists = [re.split(", ?", text) for text in re.findall(r"`((?:file|participant)(?:, ?\w+){3,})`", manual)]
    assert len(column_lists) >= 3
    for name in COLUMNS["diary"]:  # the codebook, not the manual, lists these tables' columns
        assert f"| `{name}` |" in manual
    true_headers = {header for tables in COLUMNS.values() for header in tables.values()}
    assert [columns for columns in column_lists if " ".join(columns) not in true_headers] == []
    parameters = [parameter for subcommand in commands().values() for parameter in subcommand.params]
    options = {option for parameter in parameters for option in (*parameter.opts, *parameter.secondary_opts)}
    of_other_tools = {"--host", "--nworkers", "--nthreads", "--standalone", "--nproc-per-node", "--clear", "--editable"}
    scripts = "".join(path.read_text() for path in ROOT.glob("benchmarks/*.py"))
    options |= set(re.findall(r'add_argument\("(--[a-z-]+)', scripts))
    assert set(re.findall(r"--[a-z][a-z-]*", manual)) - options == of_other_tools | {"--help", "--install-completion"}


def test_the_readme_shows_true_columns_and_rows_of_days():
    lines = re.search(r"^\| participant \|.*\n(?:\|.*\n)+", (ROOT / "README.md").read_text(), re.M)[0].splitlines()
    header, _, *rows = (line.strip("| ").split(" | ") for line in lines)
    days = read_csv(ROOT / "tests/fixtures/release-0.5.0/diary/days.csv")
    assert rows == [[day[column] for column in header] for day in days[:3]]


def anchors_of(page):
    """The anchors that GitHub gives the page's headings."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    headings = re.findall(r"^#+ (.+)$", prose, re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


@pytest.mark.weights
def test_the_demo_marks_every_report_as_synthetic_and_ends_with_a_diary(run, monkeypatch):
    monkeypatch.setattr(running, "write_foodseg", lambda root, **_: write_foodseg(root, train=18, test=4))
    printed = run("demo").out
    reports = re.findall(r"\S+report\.html", printed)
    meals, foods = (read_csv(f"dietsense-demo/diary/{name}.csv") for name in ("meals", "foods"))
    planted = [row for row in meals if row["sources"] != "words"]
    assert len(meals) - len(planted) == 34
    assert [row["reason"] for row in read_csv("dietsense-demo/diary/review.csv")] == [
        "Eating was heard but not photographed: possibly unreported."
    ]
    assert {row["arm"] for row in read_csv("dietsense-demo/diary/participants.csv")} == {"control", "advice"}
    assert [(row["participant"], row["time"][:16]) for row in planted] == sorted(meal[:2] for meal in MEALS)
    assert [row["evidence"] for row in meals if not row["kcal"]] == ["heard"]
    assert [row["evidence"] for row in meals].count("both") == 2
    assert {"steak", "rice", "broccoli"} <= {row["food"] for row in foods}
    assert printed.endswith(f"dietsense review {Path('dietsense-demo/diary')}\n")
    with ReviewServer("dietsense-demo/diary") as server:
        assert server.study == Path("dietsense-demo/synthetic-data/study").resolve()
    assert reports[-1] == str(Path("dietsense-demo/diary/report.html"))
    assert ["SYNTHETIC DATA" in Path(report).read_text() for report in reports] == [True] * 5
    assert "--force" in run("demo --out dietsense-demo", status=2).err
    assert "No audio" in run("audio extract", status=1).err
