import numpy as np
import pytest
import timm
import torch
from PIL import Image

from dietsense import vision
from dietsense.networks.backends import load
from dietsense.networks.imagenet import Normalisation
from dietsense.networks.network import REFERENCE, Backend
from dietsense.networks.trials import Builder
from dietsense.networks.weights import SOURCES
from dietsense.runtime import Runtime
from dietsense.vision.encoders.dinov2 import Dinov2
from dietsense.vision.encoders.encoding import EncoderId
from dietsense.vision.encoders.patch_encoder import PatchEncoder
from dietsense.vision.encoders.samples import sample_pictures
from dietsense.vision.encoders.siglip2 import Siglip2
from dietsense.vision.photos import load_photo
from tests.helpers import DISHES, lowest_cosine

pytestmark = pytest.mark.weights

EXACT, DEFAULT = Runtime("cpu", precision="fp32"), Runtime("cpu")


def pinned(kind, net):
    return kind(EncoderId(net, SOURCES[net].sha256))


def test_dinov2_equals_timms():
    pixels = sample_pictures(1, 392, seed=5)
    theirs = timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=392).eval()
    tokens = pinned(Dinov2, "dinov2").encode(Image.fromarray(pixels[0]), EXACT)["bag"]
    np.testing.assert_allclose(
        tokens, theirs.forward_features(Normalisation()(torch.from_numpy(pixels)))[0].detach(), rtol=1e-3, atol=1e-3
    )


@pytest.mark.parametrize(("kind", "net"), [(Dinov2, "dinov2"), (Siglip2, "siglip2"), (PatchEncoder, "resnet34")])
def test_int8_agrees_on_real_photos(kind, net):
    encoder = pinned(kind, net)
    passes = [load(encoder.network(DEFAULT), DEFAULT, precision) for precision in ("fp32", "int8")]
    for path in DISHES[::6]:
        exact, rough = (encoder.bag(load_photo(path), forward, "0") for forward in passes)
        assert 0.985 < torch.cosine_similarity(*(torch.tensor(bag).float() for bag in (exact, rough))).mean() < 0.9999


def test_fp32_takes_nothing_from_the_defaults_cache(empty_cache):
    runs = [
        vision.predict(DISHES[0], str(n), runtime=runtime) for n, runtime in enumerate((DEFAULT, EXACT, DEFAULT, EXACT))
    ]
    assert [run.settings["encoded"] for run in runs] == [1, 1, 0, 0]


def test_a_photo_gets_one_answer_alone_and_among_others(empty_cache):
    vision.predict(DISHES[:3], "out")
    alone = vision.VisionModel.load().predict(DISHES[1]).mask
    np.testing.assert_array_equal(Image.open(f"out/masks/{DISHES[1].stem}.png"), alone)


def test_a_large_photo_is_decoded_once_and_outlined_like_a_small_one(empty_cache, monkeypatch):
    small = load_photo(DISHES[0])
    small.resize((4400, 3300), Image.Resampling.BICUBIC).save("large.jpg", quality=92)
    decoded, decoder = [], Image._getdecoder
    monkeypatch.setattr(
        Image, "_getdecoder", lambda mode, name, *rest: decoded.append(name) or decoder(mode, name, *rest)
    )
    (record,) = vision.predict("large.jpg", "out").metrics["photos"].values()
    assert decoded.count("jpeg") == 1
    mask, overlay = Image.open("out/masks/large.png"), Image.open("out/overlays/large.jpg")
    assert mask.size == overlay.size == (4400, 3300)
    areas = np.array([mask.histogram()[food["id"]] for food in record["foods"]])
    np.testing.assert_allclose(areas / areas.sum(), [food["share"] for food in record["foods"]])
    expected = vision.VisionModel.load().predict(small).mask
    assert (np.array(mask.resize(small.size, Image.Resampling.NEAREST)) == expected).mean() > 0.95


def test_mixed_precision_runs_as_on_cuda():
    builder = Builder(pinned(Dinov2, "dinov2").network(EXACT))
    half, exact = (builder.build(backend)(builder.sample) for backend in (Backend("pytorch", "fp16"), REFERENCE))
    assert 0.999 < lowest_cosine(half, exact) < 1
