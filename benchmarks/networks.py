"""Each network's extraction time, memory and scores: python -m benchmarks.networks CORPUS NET[:PRECISION]...

Every extraction runs alone in a new process, start-up included.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import command
from dietsense import audio
from dietsense.reports.report import shown

if __name__ == "__main__":
    for choice in sys.argv[2:]:
        net, _, precision = choice.partition(":")
        with tempfile.TemporaryDirectory() as temporary:
            out = Path(temporary, "features")
            options = ("--net", net, "--precision", precision or "auto", "--out", out)
            taken, memory = command("audio", "extract", sys.argv[1], *options, cache=temporary)
            scores = [" ".join(map(shown, row[:4])) for row in audio.loso(out).summary.rows]
        print(f"{choice}: {taken:.0f} s, {memory:.1f} GB; {'; '.join(scores)}", flush=True)
