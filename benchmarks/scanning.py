"""The detector's speed against an earlier release, and its memory: python -m benchmarks.scanning DATA OLD [HOURS...]

OLD is a folder with that release: pip install --no-deps --target OLD CHECKOUT. It scans with a whisper-tiny model
of its own. With HOURS, only the detector's time and memory at those lengths are measured.
"""

import os
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.measuring import command
from benchmarks.splicing import ears_corpus, splice, split_clips


def old_command(old, *arguments, cache):
    with patch.dict(os.environ, PYTHONPATH=str(old)), chdir(old):
        return command(*arguments, cache=cache)


def scan(name, run, minutes, *inputs):
    with tempfile.TemporaryDirectory() as cache:
        taken, memory = run("audio", "timeline", *inputs, "--out", Path(cache, "out"), cache=cache)
    print(f"{name}, {minutes} min: {taken:.1f} s, {60 * minutes / taken:.0f}× real time, {memory:.2f} GB", flush=True)
    return taken


def main(folder, data, old, *hours):
    clips, path = split_clips(data / "eating-sounds", data / "emodb4/audio", folder / "unused"), folder / "long.flac"
    earlier, features, model = partial(old_command, old), folder / "features", folder / "ears"
    if not hours:
        corpus = ears_corpus(data, folder / "corpus")
        earlier("audio", "extract", corpus, "--net", "whisper-tiny", "--out", features, cache=folder)
        earlier("audio", "train", features, "--out", model, cache=folder)
    for minutes in [round(60 * float(own)) for own in hours] or (10, 60):
        splice(path, clips, minutes, seed=0, between=("No_Food",))  # silence would cost nothing
        before, now = [], []
        for _ in range(1 if hours else 2):
            before += [] if hours else [scan("earlier", earlier, minutes, model, path)]
            now.append(scan("detector", command, minutes, path))
        if before:
            print(f"{min(before) / min(now):.2f} times as fast")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute(), *sys.argv[3:])
