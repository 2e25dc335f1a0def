import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.metrics import average_precision_score, jaccard_score

from dietsense import vision
from dietsense.vision.encoders.patches import patch_grid
from dietsense.vision.masks import drawing
from dietsense.vision.masks.outlines import ClassMaps
from dietsense.vision.masks.overlays import mask_image
from dietsense.vision.methods.attention import AttentionMIL
from dietsense.vision.methods.paper import heat_maps
from dietsense.vision.scoring.scoring import Tally, overall_scores
from dietsense.vision.targets import Target

TARGETS = [Target("a", 7, ("a",)), Target("b", 300, ("b",))]
PAPER_MODEL = Path(__file__).parents[1] / "fixtures/format-1/paper-model"


def outline_of(maps, photo, folder=None, probability=1.0):
    """What the model in `folder` draws from these maps."""
    model = replace(vision.VisionModel.load(folder), targets=TARGETS[: len(maps)], unknown=None)
    return model.outline(ClassMaps(torch.full([len(maps)], probability), maps, maps.sum(dim=0)), photo)


def test_loading_a_model_and_listing_its_encoders_does_not_import_pytorch():
    script = """
import sys
from dietsense import vision
vision.VisionModel.load().encoders
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.parametrize(("overlap", "positions"), [(0.75, 841), (0.875, 3249)])
def test_the_papers_grids(overlap, positions):
    grid = patch_grid(overlap)
    assert (len(np.unique(grid, axis=0)), grid.min(), grid.max()) == (positions, 0, 512 - 64)


@pytest.mark.parametrize(("overlap", "patch"), [(0, 32), (0.3, 64), (0.75, 96), (0.5, 100), (0.9, 256)])
def test_any_grid_reaches_the_edges_and_overlaps_at_least_as_asked(overlap, patch):
    starts = np.unique(patch_grid(overlap, patch))
    assert (starts[0], starts[-1]) == (0, 512 - patch)
    stride = patch * (1 - overlap)
    assert np.diff(starts).max() < stride + 1  # a corner is a whole pixel
    assert (len(starts) - 2) * stride < 512 - patch  # one patch fewer would not do


@torch.no_grad()
def test_attention_follows_the_papers_equations():
    torch.manual_seed(0)
    mil, bag = AttentionMIL(6, classes=2), torch.randn(5, 6)
    logits, attention, _ = mil(bag[None])
    for target in range(2):
        h = mil.embed(bag)
        scores = torch.stack(
            [(mil.attend[2].weight[target] @ torch.tanh(mil.attend[0].weight @ row)).exp() for row in h]
        )
        a = scores / scores.sum()
        torch.testing.assert_close(attention[0, :, target], a)
        torch.testing.assert_close(logits[0, target], mil.classify(sum(a[k] * h[k] for k in range(5)))[target])


@pytest.mark.parametrize(("overlap", "patch"), [(0, 64), (0.5, 64), (0.875, 64), (0.3, 64), (0.75, 96), (0, 200)])
def test_heat_maps_equal_a_loop_over_patches(overlap, patch):
    grid = patch_grid(overlap, patch)
    attention = np.random.default_rng(0).dirichlet(np.ones(len(grid)))
    total, covered = np.zeros((2, 512, 512))
    for (top, left), weight in zip(grid, attention, strict=True):
        total[top : top + patch, left : left + patch] += weight
        covered[top : top + patch, left : left + patch] += 1
    mean = total / covered
    np.testing.assert_allclose(
        heat_maps(torch.tensor(attention).float()[:, None], patch)[0], (mean - mean.min()) / np.ptp(mean), atol=1e-5
    )


def test_a_flat_heat_map_and_an_absent_food_give_empty_masks():
    photo, flat = Image.new("RGB", (30, 20)), heat_maps(torch.full((841, 2), 1 / 841), 64)
    for maps, probability in ((flat, 1.0), (torch.ones(2, 8, 8), 0.0)):
        outline = outline_of(maps, photo, PAPER_MODEL, probability)
        assert (outline.foods, outline.mask.shape, outline.mask.any()) == ([], (20, 30), False)


def test_masks_follow_edges_better_than_the_coarse_map():
    rows, columns = np.indices((560, 560))
    truth = (abs(rows - 271) < 117) & (abs(columns - 249) < 143)
    photo = Image.fromarray(np.where(truth[..., None], (190, 60, 30), (235, 235, 240)).astype(np.uint8))
    coarse = np.roll(truth, 7, axis=(0, 1)).reshape(28, 20, 28, 20).mean(axis=(1, 3), dtype=np.float32)
    refined = outline_of(torch.from_numpy(coarse)[None], photo).mask == 7
    plain = np.array(Image.fromarray(coarse).resize(photo.size, Image.Resampling.BILINEAR)) > 0.5
    assert (refined != truth).sum() < 0.2 * (plain != truth).sum()


@pytest.mark.parametrize("size", [(1, 1), (900, 3), (2, 700), (333, 217), (2500, 90)])
def test_foods_are_exactly_the_masks_ids_at_any_shape(size):
    maps = torch.rand(3, 28, 28, generator=torch.Generator().manual_seed(0)).mul(9).softmax(dim=0)[:2]
    outline = outline_of(maps, Image.new("RGB", size))
    assert outline.mask.shape == size[::-1]
    shares = {
        number: (outline.mask == number).sum() / (outline.mask > 0).sum() for number in set(outline.mask.flat) - {0}
    }
    assert {food.id: food.share for food in outline.foods} == pytest.approx(shares)
    assert sum(food.area for food in outline.foods) == pytest.approx((outline.mask > 0).mean())
    mask_image(outline.mask).save("m.png")
    np.testing.assert_array_equal(Image.open("m.png"), outline.mask)


@pytest.mark.parametrize(("before", "after"), [((7, 5), (21, 20)), ((64, 48), (16, 12)), ((3, 9), (3, 9))])
def test_a_mask_is_resampled_as_pillow_does_it(before, after):
    mask = np.random.default_rng(0).integers(9, size=before[::-1], dtype=np.uint8)
    expected = Image.fromarray(mask).resize(after, Image.Resampling.NEAREST)
    np.testing.assert_array_equal(drawing.resampled(mask, after), expected)


def test_overall_scores_equal_scikit_learn():
    random = np.random.default_rng(0)
    true, marked = (random.integers(3, size=(12, 50)), random.integers(4, size=(12, 50)))  # class 3 is never true
    present, chances = random.random((12, 3)) < [0.5, 0.5, 0], random.random((12, 3))
    counts = [
        [np.bincount(pixels, minlength=4) for pixels in (t, m, t[t == m])] for t, m in zip(true, marked, strict=True)
    ]
    unknown_foods = np.arange(12) % 3
    scores = overall_scores(Tally(present, present, unknown_foods, *[chances] * 6, *np.swapaxes(counts, 0, 1)), seed=0)
    assert scores["match_rate"] == present.sum() / (present.sum() + 12)  # every target counts as reported
    assert scores["miou"] == pytest.approx(
        jaccard_score(true.ravel(), marked.ravel(), labels=[0, 1, 2], average="macro")
    )
    assert scores["pixel_accuracy"] == pytest.approx((true == marked).mean())
    assert scores["map"] == pytest.approx(average_precision_score(present[:, :2], chances[:, :2]))
    assert scores["intervals"]["miou"][0] < scores["miou"] < scores["intervals"]["miou"][1]
