"""A study's photos and sounds, by the hash under which its diary knows them."""

import io
import threading
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath

import av
import numpy as np
import soundfile
from PIL import Image, ImageFilter

from dietsense.audio.decoding import as_samples, open_audio, stated_seconds, stream_audio
from dietsense.diary.observations import Observations
from dietsense.diary.study.study import MEDIA
from dietsense.errors import BadFileError, InputError
from dietsense.reports.figures import jpeg
from dietsense.storage.discovery import find_files
from dietsense.storage.files import FileState, content_hash, file_state
from dietsense.vision.masks.overlays import COLOURS
from dietsense.vision.photos import load_photo

RATE = 16_000
#: A sound is played for at most so long.
MOST_SECONDS = 300

_SIDE = 1400
_TINT, _EDGE = 20, 255


class UnknownMediaError(InputError):
    """The diary has no such photo or recording, or the study no longer has it."""


class Media:
    def __init__(self, seen: Observations, study: Path) -> None:
        self.seen, self.study = seen, study
        self.photo = lru_cache(maxsize=32)(self._photo)
        self._unpacking = threading.Lock()  # so that the archive's list is read once
        self._hash = lru_cache(maxsize=4096)(_hash)

    def path(self, key: str) -> Path:
        """A file is given out only if it lies below the study and still has the bytes that were observed."""
        if key not in self._names:
            raise UnknownMediaError("The diary has no such file.")
        for name in self._names[key]:
            if (
                ".." in PurePosixPath(name).parts
                or (self.study / name).parts[: len(self.study.parts)] != self.study.parts
            ):
                continue
            path = self.study / name if (self.study / name).exists() or name.isascii() else self._spelled.get(name)
            try:
                if path and self._hash(path, file_state(path)) == key:
                    return path
            except BadFileError:
                continue
        raise UnknownMediaError(
            "This file has been moved or changed. Run `dietsense diary` again: corrections are kept."
        )

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name, key in self.seen.keys.items():
            names.setdefault(key, []).append(name)
        return names

    @cached_property
    def _spelled(self) -> dict[str, Path]:
        """A disk may spell accents otherwise than the diary does."""
        return find_files(self.study, MEDIA).paths

    def _photo(self, key: str) -> bytes:
        """A JPEG without metadata."""
        if key not in self.seen.photos:
            raise UnknownMediaError("The diary has no such photo.")
        return jpeg(load_photo(self.path(key), _SIDE // 2), _SIDE)

    def mask(self, key: str) -> np.ndarray:
        with self._unpacking:
            data = self.seen.masks[key]
        return np.asarray(Image.open(io.BytesIO(data)))

    def outline(self, key: str, place: int, colour: int) -> bytes:
        """One of a photo's foods, as a PNG to lay over it."""
        if key not in self.seen.photos or place >= len(self.seen.photos[key].foods):
            raise UnknownMediaError("The diary has no such outline.")
        inside = Image.fromarray(255 * (self.mask(key) == self.seen.photos[key].foods[place].id).astype(np.uint8))
        soft = inside.resize((2 * inside.width, 2 * inside.height), Image.Resampling.BILINEAR).filter(
            ImageFilter.BoxBlur(3)
        )
        soft.putpalette(
            [channel for level in range(256) for channel in (*COLOURS[colour % len(COLOURS)], _alpha(level))], "RGBA"
        )
        soft.save(data := io.BytesIO(), "PNG", compress_level=1)
        return data.getvalue()

    def samples(self, key: str, start: float, end: float) -> np.ndarray:
        if key not in self.seen.recordings or not 0 <= start < end <= start + MOST_SECONDS + 1:
            raise UnknownMediaError("The diary has no such sound.")
        path, whole = self.path(key), self.seen.recordings[key].seconds
        with open_audio(path) as container:
            if abs(stated_seconds(container) - whole) < 1:  # otherwise its timestamps are not its times
                return _sought(container, start, end)
        kept, place = [np.zeros(0, np.float32)], 0
        for block in stream_audio(path, RATE):
            kept.append(block[max(round(start * RATE) - place, 0) : round(end * RATE) - place].copy())
            if (place := place + len(block)) >= end * RATE:
                break
        return np.concatenate(kept)

    def sound(self, key: str, start: float, end: float) -> bytes:
        """A WAV file, made loud enough to hear."""
        samples = self.samples(key, start, end)
        level = np.quantile(np.abs(samples), 0.999) if len(samples) else 0
        soundfile.write(data := io.BytesIO(), (samples * 0.5 / max(level, 1e-4)).clip(-1, 1), RATE, format="WAV")
        return data.getvalue()


def _hash(path: Path, state: FileState) -> str:
    return content_hash(path)


def _alpha(level: int) -> int:
    """A blurred mask is half-way up at its edge."""
    return _EDGE if 100 < level < 235 else _TINT if level >= 235 else 0


def _sought(container: av.container.InputContainer, start: float, end: float) -> np.ndarray:
    origin, convert = (container.start_time or 0) / av.time_base, av.AudioResampler(format="fltp")
    container.seek(round((origin + max(start - 1, 0)) * av.time_base))
    blocks, first, rate = list[np.ndarray](), start, RATE
    for frame in container.decode(audio=0):
        if (time := (frame.time or 0) - origin) > end:
            break
        first, rate = first if blocks else time, frame.sample_rate
        blocks += [own.to_ndarray() for own in convert.resample(frame)]
    if not blocks:
        return np.zeros(0, np.float32)
    return as_samples(np.concatenate(blocks, axis=1), rate, RATE)[
        max(round((start - first) * RATE), 0) : round((end - first) * RATE)
    ]
