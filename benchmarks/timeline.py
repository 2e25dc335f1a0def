"""Episodes in a spliced hour, then speed and memory at 48 minutes and 8 hours.

python -m benchmarks.timeline EATING_SOUNDS EMODB_AUDIO [MINUTES...]

With MINUTES, only the speed and memory at those lengths are measured.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import command
from benchmarks.splicing import splice, split_clips
from dietsense import audio
from dietsense.tables.writing import OutputTable, write_csv


def main(folder, eating, speech, *lengths):
    clips = split_clips(eating, speech, folder / "corpus")
    sets = audio.extract(folder / "corpus", audio.FeatureSettings("whisper-base"), out=folder / "features").sets
    model, _ = audio.train(sets, out=folder / "model")
    if not lengths:
        write_csv(
            folder / "truth.csv",
            OutputTable(["start", "end", "label"], splice(folder / "hour.flac", clips, 60, seed=1)),
        )
        for measure, value in audio.timeline(model, folder / "hour.flac", truth=folder / "truth.csv").summary.rows:
            print(f"{measure}: {value:.3g}", flush=True)
    for minutes in map(int, lengths or (48, 480)):
        splice(folder / "long.flac", clips, minutes, seed=minutes, between=("No_Food",))  # silence would cost nothing
        arguments = ("audio", "timeline", folder / "model", folder / "long.flac", "--out", folder / str(minutes))
        taken, memory = command(*arguments, cache=folder)
        print(f"{minutes} min: {taken:.0f} s, {60 * minutes / taken:.0f}× real time, {memory:.2f} GB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), *sys.argv[1:])
