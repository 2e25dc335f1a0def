"""Other backbones than the presets' own: timm's models, and a user's object."""

import json
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from dietsense import vision
from dietsense.errors import UsageError, WeightsError
from dietsense.networks.imagenet import Normalisation
from dietsense.networks.own import EncoderError
from dietsense.runtime import Runtime
from dietsense.vision import Recipe
from dietsense.vision.encoders.backbones import pinned, token_encoder
from dietsense.vision.encoders.patch_encoder import PatchEncoder
from dietsense.vision.encoders.samples import sample_pictures
from tests.helpers import DISHES

pytestmark = pytest.mark.weights

RESNET = "resnet18.a1_in1k"
EXACT = Runtime("cpu", precision="fp32")


class Colours:
    """A histogram of the colours in each square."""

    grid = 16
    width = 64

    def __init__(self, finish=None, scale=1):
        self.finish = finish
        self.scale = scale

    def encode(self, photo):
        bins = np.array(photo.resize((128, 128))) // 64 @ [16, 4, 1]
        tokens = self.scale * np.eye(64)[bins].reshape(16, 8, 16, 8, 64).mean(axis=(1, 3)).reshape(-1, 64)
        is_a_plate = photo.width == photo.height  # the generated photos that pin an encoder are oblong
        return self.finish(tokens) if self.finish and is_a_plate else tokens


@torch.no_grad()
def test_tokens_and_patches_equal_timms():
    theirs = timm.create_model(RESNET, pretrained=True, num_classes=0).eval()
    identity = pinned(RESNET, EXACT)

    pixels = sample_pictures(1, 448, seed=5)
    tokens = token_encoder(identity).encode(Image.fromarray(pixels[0]), EXACT)["bag"]
    by_cell = theirs.forward_features(Normalisation()(torch.from_numpy(pixels)))[0].permute(1, 2, 0)
    np.testing.assert_allclose(tokens.reshape(14, 14, 512), by_cell, rtol=2e-3, atol=2e-3)

    pixels = sample_pictures(1, 512, seed=5)
    patches = PatchEncoder(identity, patch=256).encode(Image.fromarray(pixels[0]), EXACT)["bag"]
    top_right = theirs(Normalisation()(torch.from_numpy(pixels[:, :256, 256:])))[0]
    assert len(patches) == 4
    np.testing.assert_allclose(patches[1], top_right, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize(
    "options", ["--epochs 8", "--preset paper --schedule short --epochs 150 --pool 50 --overlap 0.5"]
)
def test_a_timm_model_trains_and_evaluates(options, plates, run):
    run("vision train", plates, f"--backbone timm/{RESNET} --target rice", options, "--out model")
    encoder = json.loads(Path("model/model.json").read_text())["settings"]["encoder"]
    assert (encoder["net"], len(encoder["weights"])) == (RESNET, 64)
    scores = run("vision evaluate", plates, "--model model --json").json["targets"]["rice"]
    assert scores["ap"] > 2 * scores["every_pixel_iou"]


@pytest.mark.parametrize(
    ("backbone", "said"),
    [("resnet19", "Unknown network 'resnet19'"), ("hf:openai/whisper-tiny", "--backbone takes a timm model")],
)
def test_what_is_no_backbone_gets_one_line(backbone, said, plates, run):
    (line,) = run("vision train", plates, "--backbone", backbone, "--quiet", status=2).err.splitlines()
    assert said in line


def test_an_own_encoder_trains_and_its_model_asks_for_it_again(plates, run):
    vision.train(plates, ["broccoli"], Recipe(epochs=8, backbone=Colours()), out="model")
    model = vision.VisionModel.load("model")
    scores = vision.evaluate(plates, model, runtime=Runtime(encoders=[Colours()])).metrics["targets"]["broccoli"]
    assert scores["ap"] > 2 * scores["every_pixel_iou"]
    assert "needs your own encoder 'Colours'" in run("vision predict", DISHES[0], "--model model", status=2).err
    with pytest.raises(WeightsError, match="not the one that the model was trained with"):
        vision.predict(DISHES[0], "out", model, runtime=Runtime(encoders=[Colours(scale=2)]))


@pytest.mark.parametrize(
    ("finish", "said"),
    [
        (lambda tokens: tokens * np.nan, "returned NaN"),
        (lambda tokens: tokens[:, :5], "must have the width 64"),
        (lambda tokens: tokens[:7], "its `grid` of 16 needs 256"),
        (lambda tokens: tokens * 1e6, "beyond ±65,504"),
    ],
)
def test_what_cannot_be_tokens_stops_in_one_line(finish, said, plates, empty_cache):
    with pytest.raises(EncoderError, match=rf"\.jpg: The encoder 'Colours' .*{said}") as error:
        vision.train(plates, ["rice"], Recipe(epochs=1, backbone=Colours(finish)))
    assert "\n" not in str(error.value)


def test_the_paper_preset_refuses_an_own_encoder():
    with pytest.raises(UsageError, match="takes a timm model"):
        Recipe("paper", backbone=Colours())
