"""What users wait for, in one table: python -m benchmarks.speed DATA OLD WORK [JOB...]

OLD is a folder with release 0.2.0: pip install --no-deps --target OLD CHECKOUT. WORK keeps the features of the job
`loso`, whose extraction takes over an hour on two cores. Everything runs under default settings, in new processes.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.speed import photos, sounds
from benchmarks.speed.bench import Bench

JOBS = (*sounds.JOBS, *photos.JOBS)


def main(data, old, work, *names):
    print("| Work | Through | Against | That takes | dietsense | Ratio |\n| --- | --- | --- | --- | --- | --- |")
    for job in (job for job in JOBS if job.__name__ in names or not names):
        with tempfile.TemporaryDirectory() as temporary:
            for row in job(Bench(*(Path(own).absolute() for own in (data, old, work, temporary)))):
                print(row, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
