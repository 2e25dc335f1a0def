"""Usual and calibrated portions."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dietsense.nutrition import PortionModel
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.nutrition.estimator.features import EXTRAS, REGIONS, DishFeatures
from dietsense.nutrition.estimator.network import PortionNetwork
from dietsense.nutrition.portions.intervals import Amount, ErrorSpread
from dietsense.nutrition.portions.photo import Estimate, PhotoAnalysis, photo_foods, reject_other_cameras
from dietsense.nutrition.portions.portion import seen_portion, shared_out, summed, usual_portion
from tests.helpers import read_csv, save_table

DATABASE = FoodDatabase.open()
FOODS = st.lists(
    st.tuples(st.sampled_from(["rice", "water", "butter", "qqq"]), st.floats(0.01, 1)), min_size=1, max_size=5
)


def test_regions_are_learnt_from_sums_alone_despite_a_wrong_row():
    random = torch.Generator().manual_seed(0)
    kinds = torch.randint(3, (160, REGIONS), generator=random)
    areas = torch.rand(160, REGIONS, generator=random) ** 6 / 8
    features, meanings = (torch.randn(3, dim, generator=random)[kinds] for dim in (384, 768))
    dishes = DishFeatures(areas, features, meanings, torch.zeros(160, REGIONS, EXTRAS), torch.zeros(160, 1536))
    grams = areas * torch.tensor([300.0, 1000, 2000])[kinds]
    truth = torch.full((160, 5), torch.nan)
    truth[:, 0] = grams.sum(dim=1)
    truth[:60, 1] = (grams * torch.tensor([4.0, 1, 0.5])[kinds]).sum(dim=1)[:60]
    truth[0, 0] *= 100
    network = PortionNetwork()
    network.fit(dishes, truth, torch.arange(120))
    amounts = network(dishes[torch.arange(120, 160)])
    assert (amounts[..., 0] - grams[120:]).abs().sum() / grams[120:].sum() < 0.06
    assert (amounts[..., 1] / amounts[..., 0])[kinds[120:] == 0].mean() == pytest.approx(4, rel=0.1)


def test_a_measured_interval_covers_four_in_five_new_dishes():
    random = np.random.default_rng(0)
    inside = []
    for _ in range(150):
        predicted = random.uniform(50, 600, 60)
        truth = predicted + predicted**0.75 * random.gumbel(size=60)
        spread = ErrorSpread.measured(predicted[:30], truth[:30], 0.75)
        for predicted_grams, true_grams in zip(predicted[30:], truth[30:], strict=True):
            interval = spread.around(predicted_grams)
            inside.append(interval.low <= true_grams <= interval.high)
    assert np.mean(inside) == pytest.approx(0.8, abs=0.02)


@given(FOODS, st.sampled_from([["grams"], ["kcal"], ["grams", "kcal", "fat_g"]]), st.floats(0, 2000))
def test_a_weighed_total_is_kept_exactly(foods, targets, value):
    portions = [usual_portion(DATABASE.profile(name), share, 0) for name, share in foods]
    total = summed(shared_out(dict.fromkeys(targets, value), portions, [share for _, share in foods]))
    amounts = {"grams": total.grams, "kcal": total.kcal, "fat_g": [total.macros[1]] * 3}
    assert [list(amounts[name]) for name in targets] == [pytest.approx([value] * 3)] * len(targets)


def test_a_usual_portion_follows_the_helping_except_for_drinks():
    def grams(name, share, helping):
        return usual_portion(DATABASE.profile(name), share, helping).grams.value

    assert grams("rice", 0.05, 0) < grams("rice", 0.5, -3) < grams("rice", 0.5, 0) < grams("rice", 1, 0)
    assert grams("rice", None, 0) == grams("rice", 1, None) == DATABASE.profile("rice").usual_grams
    assert grams("milk", 0.05, -3) == DATABASE.profile("milk").usual_grams
    assert grams("butter", 1, 2) == 4 * DATABASE.profile("butter").usual_grams


def test_an_estimate_without_a_named_food_goes_whole_to_unknown_food():
    totals = {"grams": Amount(300, 200, 400), "kcal": Amount(450, 300, 600)}
    analysis = PhotoAnalysis([], 0, Estimate(totals, {}, 0.5))
    (food,) = photo_foods(analysis)
    portion = seen_portion(analysis, [food.name], food.share, DATABASE.profile(food.name)).alone()
    assert (food.name, portion.source) == ("unknown food", "estimated")
    assert {"grams": portion.grams, "kcal": portion.kcal} == totals
    assert not photo_foods(PhotoAnalysis([], 0))

    rice = DATABASE.profile("rice")
    renamed = seen_portion(analysis, [food.name], food.share, rice, renamed=True)
    assert (renamed.grams.value, renamed.kcal.value) == pytest.approx((300, 300 * rice.per_gram[0]))


def test_a_folder_from_another_camera_loses_its_doubtful_estimates():
    folders = {
        "foreign": [None] * 8 + [0.1, 0.2],
        "mixed": [None] * 8 + [0.1, 0.9],
        "familiar": [None, 0.1, 0.1, 0.2, 0.3],
    }
    analyses = {
        f"{folder}/{index}": PhotoAnalysis([], 0, Estimate({}, {}, likeness) if likeness else None)
        for folder, likenesses in folders.items()
        for index, likeness in enumerate(likenesses)
    }
    kept = [name for name, analysis in reject_other_cameras(analyses).items() if analysis.estimate]
    assert kept == ["mixed/8", "mixed/9", "familiar/1", "familiar/2", "familiar/3", "familiar/4"]


@pytest.mark.weights
def test_from_weighed_dishes_to_a_diary(run, shared):
    source = shared / "data/weighed-overhead"
    rows = sorted(read_csv(source / "weights.csv"), key=lambda row: row["file"])[20:100]
    for number, row in enumerate(rows):
        Path("weighed").mkdir(exist_ok=True)
        shutil.copyfile(source / "photos" / row["file"], f"weighed/{row['file']}")
        row["split"] = "test" if number % 4 == 2 else "train"
    save_table("weighed/weights", [list(rows[0]), *(row.values() for row in rows)])
    learnt = run("nutrition calibrate weighed --out portion-model --json").json
    folds = {(row["group"], row["fold"]) for row in read_csv("portion-model/predictions.csv")}
    assert learnt["dishes"] == 60
    assert len(folds) == len({group for group, _ in folds})
    assert learnt["targets"]["grams"]["relative_mae"] < 0.8 * learnt["targets"]["grams"]["relative_mae_of_mean"]

    scores = run("nutrition evaluate weighed --portions portion-model --out scores --json").json
    photos = read_csv("scores/photos.csv")
    truth = [row for row in rows if row["split"] == "test"]
    predicted, true = (np.array([float(row["grams"]) for row in table]) for table in (photos, truth))
    assert scores["targets"]["grams"]["relative_mae"] == pytest.approx(
        abs(predicted - true).sum() / true.sum(), abs=1e-3
    )
    assert scores["portion_sources"]["estimated"] >= 17

    Path("study/p01").mkdir(parents=True)
    rig = next(row for row in photos if row["portion_source"] == "estimated")
    for hour, photo in ((12, Path("weighed", rig["file"])), (19, min(shared.glob("data/phone-meals/photos/*")))):
        shutil.copyfile(photo, f"study/p01/IMG_20260302_{hour}0000.jpg")
    prediction = run("nutrition predict study --portions portion-model --json").json
    diary = run("diary study --portions portion-model --json").json
    for rows, notes in ((prediction["photos"], prediction["notes"]), (diary["meals"], diary["notes"])):
        assert [(row["portion_source"], row["kcal"]) for row in rows] == [
            ("estimated", float(rig["kcal"])),
            ("usual", prediction["photos"][1]["kcal"]),
        ]
        assert any(note.startswith("1 of 2 photos are unlike") for note in notes)
    assert sum(row["grams"] for row in prediction["foods"]) == pytest.approx(
        sum(row["grams"] for row in prediction["photos"]), abs=0.5
    )

    assert (
        "--portions needs"
        in run(
            "nutrition predict study --portions portion-model --model",
            Path(__file__).parents[1] / "fixtures/format-1/paper-model",
            status=2,
        ).err
    )
    save_table(
        "weighed/weights",
        [["file", "grams"], [min(read_csv("portion-model/predictions.csv"), key=lambda row: row["file"])["file"], 1]],
    )
    assert "learnt from every photo" in run("nutrition evaluate weighed --portions portion-model", status=1).err
    assert "at least 15" in run("nutrition calibrate weighed", status=1).err
    assert (
        PortionModel.load("portion-model").fingerprint()
        == json.loads(Path("portion-model/run.json").read_text())["model"]
    )
