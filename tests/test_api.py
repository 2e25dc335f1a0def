"""The names that the manual promises."""

import logging
import shutil
from dataclasses import fields
from pathlib import Path

import pytest

from dietsense import audio, diary, nutrition, review, vision
from dietsense.errors import DietsenseError
from dietsense.runtime import Runtime

PUBLIC = {
    audio: "AudioModel BagOfFeatures Design FeatureSet FeatureSettings MeanAndDeviation Pooling Sweep encode export "
    "extract loso plot predict sweep timeline train",
    vision: "Food Outline Recipe VisionModel evaluate inspect predict train",
    nutrition: "PortionModel calibrate evaluate look_up parse predict",
    review: "ReviewServer export_labels merge_corrections",
    diary: "DiarySettings Observations assemble build_diary observe",
}


@pytest.mark.parametrize("package", PUBLIC, ids=lambda package: package.__name__)
def test_each_name_is_a_function_or_a_class_and_no_module_can_shadow_it(package):
    names = PUBLIC[package].split()
    assert package.__all__ == names
    assert [getattr(package, name).__name__ for name in names] == names
    assert not {path.stem for path in Path(package.__file__).parent.iterdir()} & set(names)


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        (Runtime, "device weights scheduler progress precision"),
        (audio.FeatureSettings, "net layer cmap window hop bands rate mel precision weights"),
        (audio.Design, "labels targets group task pooling normalize c seed"),
        (audio.Pooling, "method words assignments"),
        (audio.Sweep, "nets layers cmaps words fusions precision assignments fusion test"),
        (vision.Recipe, "preset epochs finetune_epochs finetune_photos pool overlap validation seed schedule"),
        (vision.Food, "name id probability share"),
        (diary.DiarySettings, "times timezone gap background photos day_starts composition links weighed truth"),
    ],
)
def test_settings_keep_their_fields_in_order(settings, names):
    assert [field.name for field in fields(settings)][: len(names.split())] == names.split()


@pytest.mark.weights
def test_the_library_logs_raises_and_never_prints(eat, caplog, capsys, monkeypatch):
    monkeypatch.setattr(logging.getLogger("dietsense"), "handlers", [caplog.handler])
    shutil.copyfile(eat / "audio/train_001.wav", "a.wav")
    Path("b.wav").touch()
    Path("notes.csv").touch()
    results = audio.extract(".", audio.FeatureSettings("whisper-tiny")).results()
    assert results.failed == {"b.wav": "is empty"}
    assert "notes.csv is empty" in caplog.text
    assert capsys.readouterr() == ("", "")
    with pytest.raises(DietsenseError, match="Cannot write"):
        audio.extract("a.wav", audio.FeatureSettings("whisper-tiny"), out="a.wav/features")
