"""The import rules catch what they should, and a wheel holds the whole package."""

import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TOOLS = Path(sys.executable).parent


@pytest.fixture
def checkout():
    for folder in ("dietsense", "cli"):
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copyfile(ROOT / name, name)


def complaints(*command):
    done = subprocess.run([TOOLS / command[0], *command[1:]], capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    return " ".join(done.stdout.split())


def test_a_stray_module_and_an_import_against_the_direction_fail(checkout):
    strays = [f"dietsense{inner}.stray" for inner in ("", ".audio", ".vision", ".nutrition", ".diary", ".review")]
    for module in strays:
        Path(module.replace(".", "/") + ".py").touch()
    wrong = {
        "dietsense.vision.prediction": "dietsense.vision.training.recipes",
        "dietsense.audio.prediction": "dietsense.audio.training.svm",
        "dietsense.diary.outputs.results": "dietsense.diary.build",
        "dietsense.errors": "cli.options",
    }
    for module, imported in wrong.items():
        Path(module.replace(".", "/") + ".py").write_text(f"import {imported}\n")
    said = complaints("lint-imports", "--no-cache")
    assert [text for text in (*strays, *map(" -> ".join, wrong.items())) if text not in said] == []


def test_the_library_cannot_import_the_command_line_by_its_installed_name(checkout):
    Path("dietsense/errors.py").write_text("from dietsense.cli import main\n\nmain.main()\n")
    assert "TID251" in complaints("ruff", "check", "--no-cache", "dietsense/errors.py")


def test_prediction_loads_no_training_code():
    script = f"""
import sys
from dietsense import audio, vision
fixtures = {str(ROOT / "tests/fixtures")!r}
vision.predict(f"{{fixtures}}/inputs", "out")
model = audio.AudioModel.load(f"{{fixtures}}/format-1/whisper-model")
audio.predict(model, f"{{fixtures}}/inputs"), audio.timeline(model, f"{{fixtures}}/inputs")
print(*(name for name in sys.modules if name.startswith("dietsense")))
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "dietsense.vision.methods.default" in loaded
    assert [name for name in loaded if ".training" in name] == []


def test_a_wheel_holds_every_file(checkout):
    sources = [path for folder in ("dietsense", "cli") for path in Path(folder).rglob("[!.]*") if path.is_file()]
    shipped = [
        path for path in sources if path.parent.name != "bundled" or path.stem in ("model", "composition", "links")
    ]
    script = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info" not in name}
    assert packed == {re.sub("^cli/", "dietsense/cli/", path.as_posix()) for path in shipped}
