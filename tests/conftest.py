import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import hypothesis
import pytest

from benchmarks import plain
from benchmarks.splicing import split_clips
from dietsense import audio
from dietsense.cli.main import main
from dietsense.demo.plates import write_foodseg
from dietsense.demo.sounds import write_eat_corpus
from dietsense.networks import backends, trials

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=80)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test takes the marks of its fixtures."""
    for item in items:
        if {"eat_features", "spliceable"} & set(item.fixturenames):
            item.add_marker(pytest.mark.weights)
        if "chromium" in item.fixturenames:
            item.add_marker(pytest.mark.browser)


@pytest.fixture(scope="session")
def new_cache(tmp_path_factory):
    """Call it to make a folder a cache that holds only the choices of engines, which all test processes share."""
    base = tmp_path_factory.getbasetemp()
    engines = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "engines"
    engines.mkdir(exist_ok=True)

    def make(folder):
        folder.mkdir(exist_ok=True)
        (folder / "engines").symlink_to(engines)
        return str(folder)

    return make


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory, new_cache):
    """This process keeps its choices of engines where a test empties the cache, as each takes seconds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DIETSENSE_CACHE", new_cache(tmp_path_factory.mktemp("cache")))
        store = backends._store()
        patch.setattr(backends, "_store", lambda: store)
        patch.setattr(trials, "_CLEAR_LEAD", 0.7)  # the test processes disturb each other's timings
        yield


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DIETSENSE_CACHE", str(tmp_path / ".cache"))
    return tmp_path / ".cache"


_SHARED = Path(os.environ["DIETSENSE_SHARED"]).resolve() if os.environ.get("DIETSENSE_SHARED") else None


@pytest.fixture(scope="session")
def shared():
    return _SHARED or pytest.skip("DIETSENSE_SHARED is not set")


@pytest.fixture(scope="session")
def chromium():
    """With DIETSENSE_NEEDS_BROWSER, a test that lacks a browser fails, where it would be skipped."""
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    return found or (pytest.fail if os.environ.get("DIETSENSE_NEEDS_BROWSER") else pytest.skip)(
        "needs chromium on PATH"
    )


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(capsys):
    """Run the command line in this process. Words are split at spaces; paths are passed whole."""

    def call(*parts, status=0):
        words = [word for part in parts for word in (part.split() if isinstance(part, str) else [str(part)])]
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_:
            main(words)
        outcome = Outcome(exit_.value.code or 0, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return call


@pytest.fixture(scope="session")
def alexnet_weights(tmp_path_factory):
    return plain.seeded_alexnet(tmp_path_factory.mktemp("weights") / "alexnet.pth")


@pytest.fixture(scope="session")
def eat(tmp_path_factory):
    return write_eat_corpus(tmp_path_factory.mktemp("eat"), seconds=2.0)


@pytest.fixture(scope="session")
def eat_features(eat, tmp_path_factory):
    return audio.extract(eat, audio.FeatureSettings("whisper-tiny"), out=tmp_path_factory.mktemp("features")).sets[0]


@pytest.fixture(scope="session")
def eat_model(eat_features, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "food"
    audio.train(eat_features, out=folder)
    return folder


@pytest.fixture(scope="session")
def spliceable(shared, tmp_path_factory):
    """A model of real eating sounds and speech, and clips that it has not heard."""
    root = tmp_path_factory.mktemp("spliceable")
    clips = split_clips(shared / "data/eating-sounds", shared / "data/emodb4/audio", root / "corpus")
    sets = audio.extract(root / "corpus", audio.FeatureSettings("whisper-tiny"), out=root / "features").sets
    audio.train(sets, out=root / "model")
    return root / "model", clips


@pytest.fixture(scope="session")
def plates(tmp_path_factory):
    return write_foodseg(tmp_path_factory.mktemp("plates"), train=18, test=4)


@pytest.fixture(scope="session")
def foodseg(shared):
    return shared / "data" / "foodseg103-subset"


@pytest.fixture(scope="session")
def foodseg_slice(foodseg, tmp_path_factory):
    """The first 40 training and 10 test photos."""
    root = tmp_path_factory.mktemp("foodseg")
    shutil.copyfile(foodseg / "category_id.txt", root / "category_id.txt")
    for split, count in (("train", 40), ("test", 10)):
        for kind in ("img_dir", "ann_dir"):
            (root / "Images" / kind / split).mkdir(parents=True)
            for file in sorted((foodseg / "Images" / kind / split).iterdir())[:count]:
                shutil.copyfile(file, root / "Images" / kind / split / file.name)
    return root
