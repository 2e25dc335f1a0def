"""What the default precision adds to each score in fp32: python -m benchmarks.precision DATA WORK [JOB...]

WORK keeps the features, so that a second run only scores. The jobs are `detector`, `masks`, `portions`, and the
networks `whisper-tiny`, `whisper-base`, `whisper-small` and `vgg16`. Nothing is timed.
"""

import csv
import sys
from functools import partial
from pathlib import Path

from sklearn.metrics import roc_auc_score

from dietsense import audio, nutrition, vision
from dietsense.runtime import Runtime


def detector(data, work, runtime):
    folder = data / "kitchen-sounds"
    rows = csv.DictReader((folder / "labels.csv").read_text("utf-8-sig").splitlines())
    is_eating = {row["file"]: row["eating"] == "1" for row in rows}
    results = audio.timeline(folder / "audio", runtime=runtime)
    clips = results.metrics["recordings"]
    auc = roc_auc_score([is_eating[clip["file"]] for clip in clips], [clip["eating_probability"] for clip in clips])
    return results.engines, {"The detector's AUC on kitchen sounds": auc}


def masks(data, work, runtime):
    results = vision.evaluate(data / "foodseg103-subset", runtime=runtime)
    return results.engines, {"The bundled model's mIoU": results.metrics["miou"]}


def portions(data, work, runtime):
    results = nutrition.calibrate(data / "weighed-dishes", runtime=runtime)[1]
    targets = results.metrics["targets"]
    return results.engines, {f"Calibrated error in {name}": targets[name]["relative_mae"] for name in ("grams", "kcal")}


def emotions(net, data, work, runtime):
    sets = audio.extract(
        data / "emodb4", audio.FeatureSettings(net), out=work / runtime.precision, runtime=runtime
    ).sets
    results = audio.loso(sets)
    targets = results.metrics["targets"]
    scores = {f"`{net}`, emotion UAR": targets["emotion"]["uar"]}
    return results.engines, scores | {f"`{net}`, naturalness CCC": targets["naturalness"]["ccc"]}


JOBS = {net: partial(emotions, net) for net in ("whisper-tiny", "whisper-base", "whisper-small", "vgg16")}
JOBS |= {"detector": detector, "masks": masks, "portions": portions}


def main(data, work, *names):
    print("| Score | The default's precision | fp32 | The default | Difference |\n| --- | --- | --- | --- | --- |")
    for name in names or JOBS:
        engines, default = JOBS[name](Path(data), Path(work), Runtime())
        _, exact = JOBS[name](Path(data), Path(work), Runtime(precision="fp32"))
        precision = ", ".join(dict.fromkeys(engine["precision"] for engine in engines.values()))
        for title, score in default.items():
            print(
                f"| {title} | {precision} | {exact[title]:.3f} | {score:.3f} | {score - exact[title]:+.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
