"""Names of encoders, and the check and the pin of a user's own."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from dietsense.errors import UsageError, WeightsError
from dietsense.networks.own import EncoderError, OwnEncoder, checked_rows
from dietsense.networks.registry import family_of, find_own, find_weights, register
from dietsense.networks.weights import SOURCES
from dietsense.runtime import DEFAULT_RUNTIME, Runtime

PROBES = [np.linspace(-1, 1, 40), np.cos(np.arange(80))]
SOURCE = """
import numpy as np
LONGEST = 1000
LENGTHS = []
def cut(values):
    return values[:LONGEST]
class Toy:
    width = 3
    def __init__(self):
        self.weights = np.arange(12.0).reshape(4, 3)
        self.limit = 500
        self.calls = 0
    def encode(self, values):
        self.calls += 1
        LENGTHS.append(len(values))
        return cut(values)[: self.limit][:900].reshape(-1, 4) @ self.weights
"""


def toy(old="", new=""):
    assert old in SOURCE
    module = {"__name__": "notebook"}
    exec(SOURCE.replace(old, new), module)
    return module["Toy"]()


def pin(encoder, expect=None):
    return OwnEncoder.of(encoder).pin(PROBES, expect)


@pytest.mark.parametrize(
    ("name", "medium", "family"),
    [("vgg16", "sound", "paper"), ("vgg16", "photos", "timm"), ("resnet34", "sound", "timm"),
     ("resnet34", "photos", "resnet34"), ("hf:a/b", "sound", "hf"), ("own:vgg16", "sound", "own"),
     ("own", "sound", "timm")],
)  # fmt: skip
def test_a_name_has_one_family(name, medium, family):
    assert family_of(name, medium) == family


@pytest.mark.weights
def test_a_timm_model_is_pinned_under_either_name():
    for name in ("resnet34.tv_in1k", "timm/resnet34.tv_in1k"):
        assert find_weights(name, "photos", DEFAULT_RUNTIME).sha256 == SOURCES["resnet34"].sha256
    with pytest.raises(WeightsError, match=r"other resnet34\.tv_in1k weights"):
        find_weights("resnet34.tv_in1k", "photos", DEFAULT_RUNTIME, expect="0" * 64)
    for name in ("resnet1000", "hf-hub:a/b", "os:system"):
        with pytest.raises(UsageError, match="Unknown network"):
            find_weights(name, "photos", DEFAULT_RUNTIME)


def test_an_own_encoder_is_found_only_in_its_runtime():
    first, second = toy(), toy()
    name, runtime = register(first, DEFAULT_RUNTIME)
    assert find_own(name, runtime.for_worker()).encoder is first
    assert find_own(name, register(second, runtime)[1]).encoder is second
    assert hash(Runtime(encoders=[{}])) and pickle.loads(pickle.dumps(Runtime(encoders=[1]))).encoders == [1]
    with pytest.raises(UsageError, match=r"own encoder 'Toy'.*Runtime\(encoders="):
        find_own(name, DEFAULT_RUNTIME)
    with pytest.raises(UsageError, match="Several encoders"):
        find_own(name, Runtime(encoders=[first, second]))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [("width = 3", "", "needs `width`"), ("width = 3", "width = 0.5", "needs `width`"),
     ("def encode", "def run", "no method `encode`"), ("width = 3", "width = 3; name = '../up'", "names a folder")],
)  # fmt: skip
def test_what_an_encoder_lacks_is_named(old, new, said):
    with pytest.raises(UsageError, match=said):
        register(toy(old, new), DEFAULT_RUNTIME)


@pytest.mark.parametrize(
    ("output", "said"),
    [([[1, np.nan, 3]], "NaN"), ([[1e300, 2, 3]], "infinity"), (np.ones((3, 4)), r"\(3, 4\), but .* width 3"),
     (np.ones((1, 2, 3)), r"\(1, 2, 3\)"), (np.ones((0, 3)), "at least one row"), (None, "NoneType"),
     ([[1, 2, 3], [1]], "different widths"), (np.ones((2, 3), complex), "real numbers"), (1.5, r"shape \(\)")],
)  # fmt: skip
def test_what_cannot_be_features_is_refused(output, said):
    with pytest.raises(EncoderError, match=f"^It gave .*{said}"):
        checked_rows(output, 3, "It gave")


def test_a_vector_is_one_row():
    assert checked_rows([1, 2, 3], 3, "").tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("old", "new"),
    [("= 1000", "= 999"), ("= 500", "= 400"), (":900", ":800"), ("[:LONGEST]", "[-LONGEST:]"),
     ("(4, 3)", "(4, 3) * 1.00001")],
)  # fmt: skip
def test_a_change_that_the_probes_hardly_show_gives_another_store_and_keeps_the_model(old, new):
    first = pin(toy())
    assert pin(toy(old, new), expect=first)[:12] != first[:12]


@pytest.mark.parametrize(
    ("old", "new"),
    [("(4, 3)", "(4, 3) * 1.01"), ("(4, 3)", "(4, 3)[:, ::-1]"), ("= 500", "= 60"),
     ("width = 3", "width = 3; version = 2")],
)  # fmt: skip
def test_other_features_or_another_version_do_not_fit_the_model(old, new):
    with pytest.raises(WeightsError, match="not the one that the model was trained with"):
        pin(toy(old, new), expect=pin(toy()))


def test_use_comments_and_another_process_leave_the_pin_alone():
    encoder = toy()
    first = pin(encoder)
    assert pin(encoder) == pin(toy("class Toy", "# A remark\n\nclass Toy")) == first
    script = f"{SOURCE}\nfrom dietsense.networks.own import OwnEncoder\n"
    script += "print(OwnEncoder.of(Toy()).pin([np.linspace(-1, 1, 40), np.cos(np.arange(80))]))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.strip() == first


def test_a_random_or_failing_encoder_gets_one_line():
    with pytest.raises(EncoderError, match="different features for the same input"):
        pin(toy("@ self.weights", "@ self.weights + self.calls"))
    with pytest.raises(EncoderError, match=r"^The encoder 'Toy' failed with ZeroDivisionError: division by zero$"):
        pin(toy("self.calls += 1", "1 / 0"))
