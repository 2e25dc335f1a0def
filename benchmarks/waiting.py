"""What a user waits for, against an earlier release: python -m benchmarks.waiting DATA OLD

OLD is a folder with that release: pip install --no-deps --target OLD CHECKOUT. Each call is a new process.
"""

import sys
import tempfile
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from PIL import Image

from benchmarks.measuring import command
from benchmarks.scanning import old_command
from dietsense.demo.study import save_with_time

PHOTOS = 24


def write_study(photos, folder):
    for number, photo in enumerate(photos):
        large = Image.open(photo).resize((4000, 3000)).effect_spread(3)
        save_with_time(large, folder / f"{number}.jpg", datetime(2026, 3, 2) + timedelta(hours=4 * number))
    return folder


def main(folder, data, old):
    photos = sorted((data / "phone-meals/photos").iterdir())
    study = write_study(photos[:PHOTOS], folder / "study")
    times = {}
    for name, release in (("earlier", partial(old_command, old)), ("now", command)):

        def run(*words, release=release, name=name):
            return release(*words, "--out", folder / name / "out", "--force", cache=folder / name / "cache")[0]

        run("diary", study)
        times[name] = {
            f"a diary of {PHOTOS} cached 12-megapixel photos": min(run("diary", study) for _ in range(2)),
            "vision predict, one new photo": min(run("vision", "predict", photo) for photo in photos[-2:]),
        }
    for work, earlier in times["earlier"].items():
        print(f"{work}: {earlier:.3f} s earlier, {times['now'][work]:.3f} s now, {earlier / times['now'][work]:.1f}×")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute())
