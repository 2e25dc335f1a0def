"""Time per photo, the bundled model against the paper's: python -m benchmarks.prediction PHOTOS PAPER_MODEL"""

import sys

from benchmarks.measuring import seconds
from dietsense import vision
from dietsense.runtime import Runtime
from dietsense.storage.finding import find_files
from dietsense.vision.photos import PHOTOS


def per_photo(model, photos):
    """From file to mask, with no cache."""
    return seconds(lambda: [model.predict(photo, runtime=Runtime("cpu")) for photo in photos])[0] / len(photos)


if __name__ == "__main__":
    photos = list(find_files(sys.argv[1], PHOTOS).paths.values())[:20]
    bundled = vision.VisionModel.load()
    for model in (bundled, vision.VisionModel.load(sys.argv[2], overlap=0)):  # load the networks
        per_photo(model, photos[:1])
    fast, slow = per_photo(bundled, photos), per_photo(vision.VisionModel.load(sys.argv[2], overlap=0.875), photos[:2])
    print(f"bundled {fast:.3f} s, paper {slow:.1f} s, ratio {slow / fast:.1f}")
