"""Run the manual's examples, and the demo, on small generated data."""

import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import pytest

from dietsense.demo import running
from dietsense.demo.plates import write_foodseg
from dietsense.demo.sounds import write_eat_corpus
from dietsense.demo.study import write_study
from dietsense.vision.training import region_training

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def _short_epochs(monkeypatch):
    monkeypatch.setattr(region_training, "_MIN_DRAWS", 32)


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda p: p.name)
def test_examples_run(page, run, plates):
    write_eat_corpus(Path("corpus"), speakers=3, test_speakers=1, seconds=0.16)
    write_study(Path("study"))
    for recording in sorted(Path("study").rglob("*.flac"))[1:]:
        recording.unlink()
    Path("photos").symlink_to(plates)
    shutil.copyfile(min(plates.glob("Images/img_dir/test/*")), "lunch.jpg")
    names = {}
    for language, code in EXAMPLE.findall(page.read_text()):
        if language == "python":
            exec(code, names)
        for line in code.splitlines() * (language == "sh"):
            program, *words = shlex.split(line, comments=True)
            assert program == "dietsense"
            assert run(*map(Path, words)).out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]+)#?([\w-]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        if anchor:
            assert re.search(f"^#+ {anchor.replace('-', ':?.')}$", (page.parent / target).read_text(), re.I | re.M)


def test_the_demo_marks_every_report_as_synthetic_and_ends_with_a_diary(run, monkeypatch):
    monkeypatch.setattr(running, "write_foodseg", partial(write_foodseg, train=18, test=4))
    monkeypatch.setattr(running, "write_eat_corpus", lambda root, **_: write_eat_corpus(root, seconds=0.16))
    reports = re.findall(r"\S+report\.html", run("demo").out)
    assert reports[-1] == str(Path("dietsense-demo/diary/report.html"))
    assert ["SYNTHETIC DATA" in Path(report).read_text() for report in reports] == [True] * 5
    assert "--force" in run("demo --out dietsense-demo", status=2).err
    assert "No audio" in run("audio extract", status=1).err
