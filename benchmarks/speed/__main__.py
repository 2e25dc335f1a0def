"""What users wait for, in one table: python -m benchmarks.speed DATA OLD WORK [JOB...]

OLD is a folder with release 0.5.0, or with 0.2.0 for the job `loso`: pip install --no-deps --target OLD CHECKOUT.
It runs in fp32, and this release by its defaults. WORK keeps the choices of engines and the features of `loso`.
Everything runs in new processes, and no time includes the choosing.
"""

import compileall
import sys
import tempfile
from pathlib import Path

from benchmarks.speed import engine, photos, sounds
from benchmarks.speed.bench import Bench

JOBS = (*sounds.JOBS, *photos.JOBS, *engine.JOBS)


def main(data, old, work, *names):
    for package in ("dietsense", "cli"):  # as pip has done for the old release
        compileall.compile_dir(package, quiet=1)
    print("| Work | Through | Against | That takes | dietsense | Ratio |\n| --- | --- | --- | --- | --- | --- |")
    names = names or [job.__name__ for job in JOBS if job is not sounds.loso]
    for job in (job for job in JOBS if job.__name__ in names):
        with tempfile.TemporaryDirectory() as temporary:
            bench = Bench(
                data=Path(data).absolute(),
                old=Path(old).absolute(),
                work=Path(work).absolute(),
                folder=Path(temporary).absolute(),
            )
            for row in job(bench):
                print(row, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
