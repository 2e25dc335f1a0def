"""The same command or call in two releases, and a row of the table."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measuring import command, statements


@dataclass(frozen=True)
class Row:
    work: str
    through: str
    before: float
    now: float
    against: str = "0.5.0, fp32"

    def __str__(self):
        cells = (self.work, self.through, self.against, _shown(self.before), _shown(self.now))
        return f"| {' | '.join(cells)} | {self.before / self.now:.2f}× |"


def _shown(seconds):
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.{int(seconds < 100)}f} s"


@dataclass(frozen=True)
class Bench:
    """`folder` is the job's own."""

    data: Path
    old: Path
    work: Path
    folder: Path

    @property
    def releases(self):
        return self.old, None

    def run(self, release, *words, out=None):
        """A command's seconds. Each release keeps its cache throughout the job."""
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        return command(*words, "--out", out or self.folder / "out", cache=self._cache(release), release=release)[0]

    def call(self, release, *lines):
        """The seconds of each line of Python. In them, `runtime` and `precision` are fp32 for the old release."""
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        precision = "fp32" if release else "auto"
        start = (
            "from pathlib import Path; from dietsense import audio, diary, nutrition, vision; "
            f"from dietsense.runtime import Runtime; out = Path('{self.folder}/out'); "
            f"precision = '{precision}'; runtime = Runtime(precision=precision)"
        )
        return statements(start, *lines, cache=self._cache(release), release=release)[1:]

    def command_row(self, work, calls):
        """The best of several commands, with the releases in turns."""
        times = [[self.run(self.old, *words, "--precision", "fp32"), self.run(None, *words)] for words in calls]
        return Row(work, "Command", *map(min, zip(*times, strict=True)))

    def call_row(self, work, warm_up, lines, items=1):
        """The best of several lines, for each of its `items`."""
        before, now = (min(self.call(release, warm_up, *lines)[1:]) / items for release in self.releases)
        return Row(work, "Python", before, now)

    def copies(self, name, files):
        (self.folder / name).mkdir()
        for file in files:
            shutil.copyfile(file, self.folder / name / file.name)
        return self.folder / name

    def _cache(self, release):
        """All jobs share the choices of engines."""
        cache = self.folder / ("old-cache" if release else "cache")
        if not cache.exists():
            cache.mkdir()
            (self.work / "engines").mkdir(parents=True, exist_ok=True)
            (cache / "engines").symlink_to(self.work / "engines")
        return cache
