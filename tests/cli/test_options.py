"""Every option of every command reaches the library under its own name, or changes what the command does."""

import inspect
import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

import dietsense.demo.running
from dietsense import audio, diary, nutrition, vision
from dietsense.reports.results import Results
from dietsense.tables.writing import OutputTable
from tests.helpers import commands

FIXTURES = Path(__file__).parents[1] / "fixtures/format-1"
AUDIO_MODEL = FIXTURES / "whisper-model"
VISION_MODEL = FIXTURES / "paper-model"
TABLE = Path(__file__)
#: Each command's function, and the arguments that it needs.
CALLS = {
    "demo": (dietsense.demo.running, "run_demo", []),
    "diary": (diary, "build_diary", ["."]),
    **{f"audio {name}": (audio, name, []) for name in ("extract", "loso", "sweep", "plot", "export")},
    "audio train": (audio, "train", ["--out", "model"]),
    "audio predict": (audio, "predict", [AUDIO_MODEL]),
    "audio timeline": (audio, "timeline", [AUDIO_MODEL, "day.wav"]),
    **{f"vision {name}": (vision, name, []) for name in ("inspect", "train", "evaluate", "predict")},
    **{f"nutrition {name}": (nutrition, name, []) for name in ("calibrate", "evaluate", "predict", "parse")},
}
#: A value for each option, and a pattern for how the library receives it.
VALUES = {
    "--assignments": ("7", r"assignments=\[?7"),
    "--audio-model": (AUDIO_MODEL, "audio_model=AudioModel"),
    "--background": ("talk", r"background=\['talk"),
    "--backbone": ("resnet18.a1_in1k", "backbone='resnet18"),
    "--bag": ("70", "bag=70"),
    "--bags": (None, "bags=True"),
    "--bands": ("64", "bands=64"),
    "--c": ("0.5", "c=0.5"),
    "--cmap": ("jet", r"cmaps?=\[?'jet"),
    "--composition": (TABLE, r"composition=\[\w+Path"),
    "--context": (None, "context=True"),
    "--activity": ("1.7", "activity=1.7"),
    "--date-order": ("mdy", "date_order='mdy"),
    "--entries": (TABLE, r"entries=\w+Path"),
    "--participants": (TABLE, r"participants=\w+Path"),
    "--recipes": (TABLE, r"recipes=\w+Path"),
    "--staff": ("Sam", r"staff=\['Sam"),
    "--table": (TABLE, r"table=\w+Path"),
    "--valid-hours": ("7", "valid_hours=7"),
    "--valid-kcal": ("700", "valid_kcal=.*700"),
    "--valid-meals": ("7", "valid_meals=7"),
    "--day-starts": ("05:30", "day_starts='05:30"),
    "--device": ("cuda:3", "device='cuda:3"),
    "--epochs": ("7", r"\bepochs=7"),
    "--extend": (None, "extend=VisionModel"),
    "--food": ("Kefir", "model=VisionModel.*'Kefir'"),
    "--foods": ("fndds", "model=VisionModel.*Milk, whole"),
    "--features": ("kept", r"features=\w+\('kept"),
    "--finetune-epochs": ("7", "finetune_epochs=7"),
    "--finetune-photos": ("7", "finetune_photos=7"),
    "--fuse": ("a+b", r"fusions=\['a\+b"),
    "--fusion": ("decisions", "fusion='decisions"),
    "--gap": ("7", "gap=7"),
    "--group": ("who", "group='who"),
    "--heat-maps": (None, "heat_maps=True"),
    "--heat-threshold": ("0.7", "heat_threshold=0.7"),
    "--hop": ("0.5", "hop=0.5"),
    "--labels": ("my.csv", r"labels=\w+\('my.csv"),
    "--layer": ("fc8", r"layers?=\[?'fc8"),
    "--links": (TABLE, r"links=\w+Path"),
    "--mel": ("slaney", "mel='slaney"),
    "--model": (VISION_MODEL, "(model|extend)=VisionModel.*PaperSettings"),
    "--net": ("alexnet", r"nets?=\[?'alexnet"),
    "--no-photos": (None, "photos=False"),
    "--normalize": ("speaker", "normalize='speaker"),
    "--only": (None, r"targets=\[Target\(name='Kefir'"),
    "--overlap": ("0.5", "overlap=0.5"),
    "--patch": ("96", "patch=96"),
    "--pool": ("70", "pool=70"),
    "--pooling": ("kmeans", "method='kmeans"),
    "--portions": ("portion-model", "portions='portion-model"),
    # A model's own precision comes with its weights, and must not match.
    "--precision": ("fp32", r"precision='fp32', (encoders=|weights=None|assignments=)"),
    "--preset": ("paper", "preset='paper"),
    "--quiet": (None, "progress=None"),
    "--rate": ("8000", "rate=8000"),
    "--schedule": ("short", "schedule='short"),
    "--scheduler": ("tcp://127.0.0.1:1", "scheduler='tcp"),
    "--seed": ("7", "seed=7"),
    "--target": ("rice", r"targets=[\[(]'rice"),
    "--task": ("regression", "task='regression"),
    "--test": (None, "test=True"),
    "--times": ("my.csv", r"times=\w+\('my.csv"),
    "--timezone": ("Asia/Tokyo", "timezone='Asia/Tokyo"),
    "--train-overlap": ("0.5", "train_overlap=0.5"),
    "--truth": (TABLE, r"truth=\w+Path"),
    "--validation": ("0.3", "validation=0.3"),
    "--weighed": (TABLE, r"weighed=\w+Path"),
    "--weights": (VISION_MODEL, r"weights=\w+Path"),
    "--window": ("0.5", "window=0.5"),
    "--words": ("7", r"words=\[?7"),
}
PAPER_ONLY = (
    "--finetune-epochs",
    "--finetune-photos",
    "--pool",
    "--overlap",
    "--schedule",
    "--patch",
    "--bag",
    "--train-overlap",
    "--heat-threshold",
    "--context",
)
OPTIONS = [
    (name, option)
    for name, command in commands().items()
    for parameter in command.params
    for option in parameter.opts
    if option.startswith("--") and not name.startswith(("cache", "nutrition lookup", "review"))
]


@pytest.fixture
def call(name, run, monkeypatch):
    """Run the command with its function replaced. Returns what that received, as text, and the outcome."""
    module, function, needed = CALLS[name]
    signature = inspect.signature(getattr(module, function))
    received = []

    def record(*args, **kwargs):
        arguments = signature.bind(*args, **kwargs).arguments
        received.append(", ".join(f"{key}={value!r}" for key, value in arguments.items()))
        results = Results("", {"done": 1}, OutputTable(["column"], []), failed=record.failed)
        shapes = {
            "train": (None, results),
            "calibrate": (None, results),
            "extract": SimpleNamespace(results=lambda: results),
        }
        return (shapes | {"run_demo": {"run": results}}).get(function, results)

    def command(*words, failed=None, status=0):
        record.failed = failed or {}
        outcome = run(name, *([] if "--out" in needed and "--out" in words else needed), *words, status=status)
        return received.pop() if received else "", outcome

    monkeypatch.setattr(nutrition.PortionModel, "load", str)
    monkeypatch.setattr(module, function, record)
    return command


@pytest.mark.slow
@pytest.mark.parametrize(("name", "option"), OPTIONS)
def test_an_option_has_its_effect(name, option, call):
    out = Path("there.csv" if name == "audio export" else "there")
    if option == "--json":
        assert '"done": 1' in json.dumps(call(option)[1].json)
        assert '"done"' not in call()[1].out
    elif option == "--skip-bad":
        assert "a.wav is empty" in call(failed={"a.wav": "is empty"}, status=1)[1].err
        assert "a.wav" in call(option, failed={"a.wav": "is empty"})[1].err
    elif option == "--out":
        assert re.search(r"out=\w+\('there", call(option, out)[0]) or (out / "report.html").is_file()
    elif option == "--force":
        Results("earlier", {}, OutputTable([], [])).save(out)
        assert "force=True" in call("--out", out, option)[0] or "done" in (out / "metrics.json").read_text()
    else:
        value, pattern = VALUES[option]
        paper = ["--preset paper"] if name == "vision train" else ["--model", VISION_MODEL]
        needs = {"--only": ["--food Kefir"], "--model": ["--extend"] * (name == "vision train")}
        before = paper if option in PAPER_ONLY else needs.get(option, [])
        assert not re.search(pattern, call(*before)[0])
        assert re.search(pattern, call(*before, option, *filter(None, [value]))[0])


#: Two values for each option that can be repeated, which differ from its default.
TWO_VALUES = {
    "--assignments": ("7654", "4567"),
    "--background": ("talk", "music"),
    "--cmap": ("jet", "plasma"),
    "--composition": (TABLE, TABLE.with_name("test_main.py")),
    "--food": ("Kefir", "Kenkey"),
    "--staff": ("Sam", "Kim"),
    "--fuse": ("a+b", "c+d"),
    "--layer": ("fc7", "fc8"),
    "--net": ("whisper-tiny", "whisper-small"),
    "--target": ("quince", "medlar"),
    "--words": ("7654", "4567"),
}
REPEATABLE = [
    (name, option)
    for name, option in OPTIONS
    if any(parameter.multiple and option in parameter.opts for parameter in commands()[name].params)
]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "option"), REPEATABLE)
def test_a_repeatable_option_uses_all_its_values(name, option, call):
    first, second = TWO_VALUES[option]
    received = call(option, first, option, second)[0]
    assert str(first) in received and str(second) in received
