import json
import re
import shutil
import sys
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from PIL import Image

from dietsense import vision
from dietsense.errors import InputError, UsageError
from dietsense.vision.data.datasets import open_dataset
from dietsense.vision.targets import check_disjoint, parse_targets
from tests.helpers import TABLE_FORMS, save_table

EXPECTED = {"a.jpg": {"rice", "crème"}, "sub/é.JPG": {"rice"}, "c.png": set()}
SHAPES = {
    "list": [["file_name", "foods"], ["a", "rice, crème"], ["sub\\é.jpg", "rice"], ["c", "none"]],
    "semicolon-list": [["photo", "foods"], ["a", "crème;rice"], ["é", "rice;"], ["c", "No food"]],
    "lines": [["photo", "foods"], ["a", "crème\r\nrice"], ["é", "rice"], ["c", "none"]],
    "python-list": [["image", "labels"], ["a", "['rice', 'crème']"], ["é", "['rice']"], ["c", "[]"]],
    "long": [["file", "food"], ["a", "rice"], ["a", "crème"], ["é", "rice"], ["c", "none"]],
    "numbered": [["file", "food_1", "food_2"], ["a", "rice", "crème"], ["é", "rice", ""], ["c", "none", ""]],
    "ticks": [["file", "rice", "crème"], ["a", "1", "x"], ["é", "TRUE", "0"], ["c", "0", ""]],
}


def touch(*names):
    for name in names:
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Path("data", name).touch()


def foods(split="train"):
    data = open_dataset("data")
    return {photo.name: {data.classes[number].lower() for number in photo.foods} for photo in data.splits[split]}


@pytest.mark.parametrize("form", TABLE_FORMS)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_form_of_the_table_gives_the_same_foods(shape, form):
    touch(*EXPECTED)
    save_table("data/labels", SHAPES[shape], form)
    assert foods() == EXPECTED


def test_a_list_typed_without_quotes_and_rows_without_foods():
    touch("a.jpg", "b.jpg", "c.jpg")
    Path("data/meals.csv").write_text("file,foods\na.jpg,Rice,egg,ham\nb.jpg,\nghost.jpg,rice\n")
    assert foods() == {"a.jpg": {"rice", "egg", "ham"}}
    assert set(open_dataset("data").left_out) == {"b.jpg", "c.jpg", "ghost.jpg (meals.csv, line 4)"}


def test_lists_that_disagree_are_both_named():
    touch("a.jpg")
    save_table("data/labels", [["file", "foods"], ["a", "rice"], ["a.jpg", "egg"]])
    with pytest.raises(InputError, match=r"line 2.*line 3"):
        open_dataset("data")


def test_class_folders_with_splits():
    touch("train/Rice/1.jpg", "train/no food/1.jpg", "val/egg/more/1.jpg", "test/rice/1.jpg", "train/Rice/._1.jpg")
    assert foods() == {"train/Rice/1.jpg": {"rice"}, "train/no food/1.jpg": set(), "val/egg/more/1.jpg": {"egg"}}
    assert foods("test") == {"test/rice/1.jpg": {"rice"}}


@pytest.mark.slow
def test_inspect_gives_the_published_counts(run, foodseg):
    splits = run("vision inspect", foodseg, "--json").json["splits"]
    counts = [
        (splits[s][t]["positive"], splits[s][t]["negative"]) for s in ("train", "test") for t in ("meat", "bakery")
    ]
    assert counts == [(577, 749), (367, 994), (177, 197), (93, 290)]
    assert splits["test"]["meat"]["excluded"] == 400 - 177 - 197
    assert "cabbage" in splits["train"]


@pytest.mark.slow
def test_parquet_equals_the_official_layout(plates):
    Path("hub/data").mkdir(parents=True)
    Path("hub/id2label.json").write_text(
        json.dumps(dict(re.findall(r"(\d+)\t(.*)", (plates / "category_id.txt").read_text())))
    )
    for split, name in (("train", "train"), ("test", "validation")):
        rows = [
            {
                "image": {"bytes": photo.path.read_bytes(), "path": None},
                "label": {"bytes": photo.mask.read_bytes(), "path": None},
                "id": int(photo.path.stem),
            }
            for photo in open_dataset(plates).splits[split]
        ]
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), f"hub/data/{name}-00000-of-00001.parquet")
    assert vision.inspect("hub").metrics == vision.inspect(plates).metrics
    open_dataset("hub").splits["test"][0].path.write_bytes(b"cut")
    assert open_dataset("hub").splits["test"][0].path.read_bytes() == rows[0]["image"]["bytes"]


def test_parquet_without_pyarrow_names_the_extra(run, monkeypatch):
    touch("data/train-00000-of-00001.parquet")
    Path("data/id2label.json").write_text('{"1": "rice"}')
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(UsageError, match=r"needs pyarrow.*\[parquet\]"):
        open_dataset("data")
    assert "[parquet]" in run("vision inspect data", status=2).err


def test_targets():
    classes = {3: "apple", 5: "banana", 46: "steak", 48: "chicken duck"}
    fruit, meat, steak = parse_targets(["fruit = Apple, banana", "meat", "STEAK"], classes)
    assert (fruit.members, meat.members) == (("apple", "banana"), ("steak", "chicken duck"))
    assert (fruit.id, meat.id, steak.id, steak.name) == (49, 50, 46, "steak")
    with pytest.raises(UsageError, match="both 'meat' and 'steak'"):
        check_disjoint([meat, steak])
    with pytest.raises(UsageError, match="bakery=apple,banana"):
        parse_targets(["bakery"], classes)
    with pytest.raises(UsageError, match="Did you mean banana"):
        parse_targets(["bananna"], classes)


def test_the_class_list_as_it_may_be_saved_again(plates):
    root = Path(shutil.copytree(plates, "copy"))
    listed = root / "category_id.txt"
    listed.write_text(listed.read_text().replace("\t", ","), "utf-16")
    assert open_dataset(root).classes == open_dataset(plates).classes
    listed.write_text("")
    with pytest.raises(InputError, match="lists no class ids"):
        open_dataset(root)


def test_inspect_names_a_cut_photo(run, plates):
    photo = min(Path(shutil.copytree(plates, "copy")).glob("Images/img_dir/test/*"))
    photo.write_bytes(photo.read_bytes()[:2000])
    assert f"{photo.name} is not a readable photo" in run("vision inspect copy", status=1).err


@pytest.mark.parametrize(
    "rows",
    [
        [["file", "food"], ["a", "Rice, white, cooked"], ["b", "Egg, whole"]],
        [["file", "label"], ["a", "Rice, white, cooked"], ["b", "Egg, whole"]],
        [["file", "foods"], ["a", "Rice, white, cooked;"], ["b", "Egg, whole"]],
        [["file", "foods"], ["a", "['Rice, white, cooked']"], ["b", '["Egg, whole"]']],
        [["file", "food_1", "food_2"], ["a", "Rice, white, cooked", ""], ["b", "", "Egg, whole"]],
    ],
)
def test_a_name_with_commas_is_one_food(rows):
    touch("a.jpg", "b.jpg")
    save_table("data/labels", rows)
    assert foods() == {"a.jpg": {"rice, white, cooked"}, "b.jpg": {"egg, whole"}}


def test_a_cell_that_could_be_a_name_or_a_list_is_refused():
    touch("a.jpg", "b.jpg")
    save_table("data/labels", [["file", "food"], ["a", "rice, egg"], ["b", "egg"]])
    with pytest.raises(InputError, match="line 2: 'rice, egg' could be one food or several"):
        foods()


@pytest.mark.parametrize(
    "names",
    [
        ("milk 1.5%", "milk 15%"),
        ("milk 1,5%", "milk 15%"),
        ("दाल", "दिल"),
        ("1/2 egg", "12 egg"),
        ("menu A+", "menu A-"),
    ],
)
@pytest.mark.parametrize("ticks", [False, True])
def test_two_names_never_merge(names, ticks):
    Path("data").mkdir()
    for name in "ab":
        Image.new("RGB", (8, 8)).save(f"data/{name}.jpg")
    ticked = [["file", *names], ["a", 1, 0], ["b", 0, 1]]
    save_table("data/labels", ticked if ticks else [["file", "foods"], ["a", names[0]], ["b", names[1]]])
    counts = vision.inspect("data").metrics["splits"]["train"]
    assert {name: count["positive"] for name, count in counts.items()} == dict.fromkeys(names, 1)


def test_one_name_in_three_spellings_is_one_food():
    touch("a.jpg", "b.jpg", "c.jpg")
    save_table("data/labels", [["file", "food"], ["a", "Ice cream"], ["b", "ice_cream"], ["c", "ice-cream"]])
    assert len(open_dataset("data").classes) == 1


LEGEND = [["column", "meaning", "example"], ["file", "The photo's name", "a.jpg"], ["foods", "What it shows", "rice"]]
LABELS = [["file", "foods"], ["a.jpg", "rice"], ["b.jpg", "egg"]]


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save("data/labels.xlsx")


@pytest.mark.parametrize(
    "decoy", [LEGEND, [["name", "kcal", "fat"], ["rice", 1, 2]], [["file", "time"], ["a", 1], ["b", 2]]]
)
@pytest.mark.parametrize("order", [1, -1])
def test_the_sheet_that_fits_the_photos_is_read(decoy, order):
    touch("a.jpg", "b.jpg")
    workbook(*[decoy, LABELS][::order])
    assert foods() == {"a.jpg": {"rice"}, "b.jpg": {"egg"}}


def test_two_sheets_of_labels_are_refused():
    touch("a.jpg", "b.jpg")
    workbook(LABELS, [LABELS[0], ["a.jpg", "soup"]])
    with pytest.raises(InputError, match="both list the files"):
        foods()


@pytest.mark.parametrize(
    "rows",
    [
        [["", "file", "source", "foods"], [0, "a.jpg", "photo", "rice"], [1, "b.jpg", "photo", "egg"]],
        [["", "Bild", "kind", "food"], [0, "a.jpg", "image", "rice"], [1, "b.jpg", "image", "egg"]],
        [*LEGEND, [], *LABELS],
        [["file", "The photo's name"], ["foods", "What it shows"], *LABELS],
    ],
)
def test_the_header_is_the_line_that_fits_the_photos(rows):
    touch("a.jpg", "b.jpg")
    save_table("data/labels", rows)
    assert foods() == {"a.jpg": {"rice"}, "b.jpg": {"egg"}}


def test_a_column_that_is_not_read_is_named():
    touch("a.jpg")
    save_table("data/labels", [["file", "", "foods", "drinks"], ["a", "soup", "rice", "tea"]])
    assert list(open_dataset("data").left_out) == ["'column 2' (labels.csv)", "'drinks' (labels.csv)"]
