"""Two synthetic participants' photos and recordings."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import soundfile
from PIL import ExifTags, Image

from dietsense.demo.plates import plate
from dietsense.demo.sounds import RATE, sound

#: Participant, time, the foods photographed, and the food that the recorder hears.
MEALS = (
    ("synthetic-01", "2026-03-02 07:50", ("bread", "tomato"), None),
    ("synthetic-01", "2026-03-02 12:35", ("steak", "rice", "broccoli"), "Nectarine"),
    ("synthetic-01", "2026-03-02 16:10", (), "Crisp"),
    ("synthetic-01", "2026-03-03 13:05", ("rice", "carrot"), "Apple"),
    ("synthetic-02", "2026-03-02 09:15", ("bread",), None),
    ("synthetic-02", "2026-03-02 19:20", ("steak", "carrot", "tomato"), None),
)


def save_with_time(photo: Image.Image, path: Path, time: datetime) -> None:
    """Save a photo with `time`, and its offset if it has one, in EXIF."""
    exif = Image.Exif()
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    tags[ExifTags.Base.DateTimeOriginal] = time.strftime("%Y:%m:%d %H:%M:%S")
    if time.tzinfo:
        tags[ExifTags.Base.OffsetTimeOriginal] = time.isoformat()[-6:]
    path.parent.mkdir(parents=True, exist_ok=True)
    photo.save(path, exif=exif, quality=92)


def write_study(root: Path, *, seed: int = 0) -> Path:
    random = np.random.default_rng(seed)
    for number, (participant, when, seen, heard) in enumerate(MEALS):
        time = datetime.fromisoformat(when)
        (root / participant).mkdir(parents=True, exist_ok=True)
        if seen:
            save_with_time(plate(seen, random)[0], root / participant / f"IMG_{number:04}.jpg", time)
        if heard:
            quiet = np.zeros(90 * RATE, np.float32)
            parts = [quiet, sound("No_Food", 12, 5, random), sound(heard, 45, 5, random), quiet]
            name = (time - timedelta(minutes=1)).strftime("REC_%Y%m%d_%H%M%S.flac")
            soundfile.write(root / participant / name, np.concatenate(parts), RATE)
    return root
