"""The audio paper's tables on a corpus of EAT's size: python -m benchmarks.sweeps DATA WORK [JOB...] [--seconds S]

WORK keeps the corpus and its features between runs. AlexNet runs on seeded weights. The corpus is not EAT, so only the
times mean anything.
"""

import argparse
import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np

from benchmarks import eat_sized, plain
from benchmarks.measuring import command

BEST = ("--net", "alexnet", "--layer", "fc6", "--cmap", "viridis")
LAYERS = ("--layer=fc6", "--layer=fc7", "--layer=fc8")
WORDS = (2000, 5000, 11000)
ASSIGNMENTS = (15, 30, 60)


def timed(name, work, *arguments):
    """Run an audio command and print its costs. Returns its seconds on the clock and on the CPU."""
    before = os.times()
    wall, memory = command("audio", *arguments, cache=work / "cache")
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    print(f"{name}: {wall:.0f} s, {cpu:.0f} s of CPU, {memory:.1f} GB", flush=True)
    return np.array([wall, cpu])


def sweep(name, work, *options):
    places = ("--features", work / "features", "--weights", work / "weights", "--out", work / name, "--force")
    return timed(name, work, "sweep", work / "corpus", *places, *options)


def predictions(folder, pooling=None):
    with (folder / "predictions.csv").open(encoding="utf-8-sig") as file:
        return [row["prediction"] for row in csv.DictReader(file) if row.get("pooling") == pooling]


def codebooks(work):
    """Three sizes by three numbers of assignments, against one LOSO of the largest. Both start from features."""
    places = ("--weights", work / "weights", "--out", work / "features")
    timed("extraction of what is new", work, "extract", work / "corpus", *BEST, *places)
    shutil.rmtree(work / "features/.sweep", ignore_errors=True)
    largest = ("--words", max(WORDS), "--assignments", max(ASSIGNMENTS), "--out", work / "loso", "--force")
    one = timed("loso", work, "loso", work / "features/alexnet-fc6-viridis", *largest)
    grid = [f"--words={words}" for words in WORDS] + [f"--assignments={count}" for count in ASSIGNMENTS]
    wall, cpu = sweep("codebooks", work, *BEST, *grid) / one
    print(f"the sweep takes {wall:.2f} times as long as the LOSO, and {cpu:.2f} times the CPU")
    alone = predictions(work / "loso")
    cell = predictions(work / "codebooks", f"random {max(WORDS)}/{max(ASSIGNMENTS)}")
    print(
        f"{sum(a != b for a, b in zip(alone, cell, strict=True))} of its {len(alone)} predictions differ in the sweep"
    )


def table3(work):
    """After `codebooks`, this times the test partition alone."""
    sweep("table3", work, *BEST, "--test")


def table2(work):
    """The whole grid, and then what fusing its layers' decisions adds to the time."""
    sweep("table2", work)
    sweep("fused", work, "--fusion", "decisions")
    rows = json.loads((work / "table2/metrics.json").read_text())["targets"]["food_type"]["rows"]
    print("rows:", *(row["features"] for row in rows))


def chance(work):
    """VGG16's three layers, with their decisions fused, when the training clips' labels are shuffled."""
    header, *lines = (line.split(";") for line in (work / "corpus/labels/train.csv").read_text().splitlines())
    order = np.random.default_rng(0).permutation(len(lines))
    shuffled = [line[:2] + lines[other][2:] for line, other in zip(lines, order, strict=True)]
    (work / "shuffled.csv").write_text("\n".join(map(";".join, [header, *shuffled])))
    sets = ("--net", "vgg16", "--cmap", "viridis")
    timed("extraction of what is new", work, "extract", work / "corpus", *sets, *LAYERS, "--out", work / "features")
    folders = sorted(work.glob("features/vgg16-fc?-viridis"))
    options = ("--labels", work / "shuffled.csv", "--fusion", "decisions", "--out", work / "chance", "--force")
    timed("chance", work, "loso", *folders, *options)
    for name, scores in json.loads((work / "chance/metrics.json").read_text())["targets"].items():
        ((metric, (low, high)),) = scores["intervals"].items()
        print(f"{name}, shuffled: {metric.upper()} {scores[metric]:.3f} ({low:.3f} to {high:.3f})")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (codebooks, table3, table2, chance)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("jobs", nargs="*", help=f"{', '.join(jobs)}; all by default")
    parser.add_argument("--seconds", type=float, help="one length for all clips of a new corpus")
    given = parser.parse_args()
    folder = given.work.absolute()
    if not (folder / "weights/alexnet.pth").is_file():
        eat_sized.write_corpus(given.data, folder / "corpus", given.seconds)
        (folder / "weights").mkdir(exist_ok=True)
        plain.seeded_alexnet(folder / "weights/alexnet.pth")
    for chosen in given.jobs or jobs:
        jobs[chosen](folder)
