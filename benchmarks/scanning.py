"""The detector's speed against an earlier release, and its memory: python -m benchmarks.scanning DATA OLD [HOURS...]

OLD is a folder with that release: pip install --no-deps --target OLD CHECKOUT. It scans with a
whisper-tiny model of its own. With HOURS, only the detector's time and memory at those lengths are measured.
"""

import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

from benchmarks.measuring import command
from benchmarks.splicing import ears_corpus, splice, split_clips

MINUTES = 60


def old_command(old, *arguments, cache):
    with patch.dict(os.environ, PYTHONPATH=str(old)), chdir(old):
        return command(*arguments, cache=cache)


def main(folder, data, old, *hours):
    clips, path = split_clips(data / "eating-sounds", data / "emodb4/audio", folder / "unused"), folder / "long.flac"

    def report(name, minutes, taken, memory):
        print(
            f"{name}, {minutes} min: {taken:.1f} s, {60 * minutes / taken:.0f}× real time, {memory:.2f} GB", flush=True
        )
        return taken

    for minutes in [round(60 * float(own)) for own in hours] or [MINUTES]:
        splice(path, clips, minutes, seed=0, between=("No_Food",))  # silence would cost nothing
        if hours:
            report(
                "detector", minutes, *command("audio", "timeline", path, "--out", folder / str(minutes), cache=folder)
            )
    if not hours:
        corpus, features, model = ears_corpus(data, folder / "corpus"), folder / "features", folder / "ears"
        old_command(old, "audio", "extract", corpus, "--net", "whisper-tiny", "--out", features, cache=folder)
        old_command(old, "audio", "train", features, "--out", model, cache=folder)
        before, now = [], []
        for run in (folder / "1", folder / "2"):
            line = (path, "--force", "--out", run / "out")
            before.append(report("earlier", MINUTES, *old_command(old, "audio", "timeline", model, *line, cache=run)))
            now.append(report("detector", MINUTES, *command("audio", "timeline", *line, cache=run)))
        print(f"{sum(before) / sum(now):.2f} times as fast")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute(), *sys.argv[3:])
