"""Any clip or recording as mono float samples, in blocks, so that length costs no memory."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import av
import numpy as np
import soxr
from av.container import InputContainer

from dietsense.errors import BadFileError, InputError

AUDIO_SUFFIXES = frozenset(
    {".wav", ".w64", ".flac", ".aif", ".aiff", ".caf"}
    | {".ogg", ".oga", ".opus", ".mp3", ".m4a", ".mp4", ".aac", ".amr", ".3gp", ".webm"}
)
MAX_CLIP_HOURS = 1
MAX_RECORDING_HOURS = 48

# Playlists and scripts are left out: they would make FFmpeg open other files.
# Searching a WAV file's packets for another codec would take longer than decoding a clip.
_OPTIONS = {"format_whitelist": "wav,w64,flac,ogg,mp3,mov,aac,aiff,matroska,caf,amr", "max_probe_packets": "1"}


@contextmanager
def open_audio(path: Path, max_hours: float = MAX_RECORDING_HOURS) -> Iterator[InputContainer]:
    """Open a sound file without decoding it. Any failure in the block becomes a `BadFileError`."""
    try:
        if not path.stat().st_size:
            raise BadFileError("is empty")
        with av.open(str(path.absolute()), options=_OPTIONS, metadata_errors="replace") as container:
            if not container.streams.audio:
                raise BadFileError("has no sound track")
            _check_length(stated_seconds(container), max_hours)
            yield container
    except (av.FFmpegError, FileNotFoundError, PermissionError) as error:
        raise BadFileError(f"is not readable audio ({error.strerror})") from error


def open_clip(path: Path) -> AbstractContextManager[InputContainer]:
    return open_audio(path, MAX_CLIP_HOURS)


def stated_seconds(container: InputContainer) -> float:
    """The length that the file's header gives, or 0."""
    return (container.duration or 0) / av.time_base


def stream_audio(path: Path, rate: int, max_hours: float = MAX_RECORDING_HOURS) -> Iterator[np.ndarray]:
    """Yield consecutive blocks of float32 samples at `rate`, with the channels averaged."""
    with open_audio(path, max_hours) as container:
        samples, resampler = 0, None
        for decoded in _float_blocks(container):
            resampler = resampler or soxr.ResampleStream(decoded.sample_rate, rate, 1)
            block = decoded.to_ndarray().reshape(decoded.samples, -1).mean(axis=1)
            if not np.isfinite(block).all():
                raise BadFileError("holds samples that are not numbers")
            samples += len(block)
            _check_length(samples / decoded.sample_rate, max_hours)
            yield resampler.resample_chunk(block)
        if resampler is None:
            raise BadFileError("holds no samples")
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def load_clip(path: Path, rate: int) -> np.ndarray:
    """A whole clip as float32 mono samples at `rate`."""
    return np.concatenate(list(stream_audio(path, rate, MAX_CLIP_HOURS)))


def as_samples(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    """An array of floats or integer PCM, mono or with its channels on the shorter axis, like `load_clip`."""
    samples = np.asarray(samples)
    if samples.ndim not in (1, 2) or not samples.size or not np.isfinite(samples).all() or rate <= 0:
        raise InputError("Audio must be a non-empty array of finite samples, with a positive rate.")
    if samples.dtype.kind in "iu":
        full_scale = 2.0 ** (8 * samples.itemsize - 1)
        samples = samples / full_scale - (samples.dtype.kind == "u")
    if samples.ndim == 2:
        samples = samples.mean(axis=int(np.argmin(samples.shape)))
    _check_length(len(samples) / rate, MAX_CLIP_HOURS)
    return np.asarray(soxr.resample(samples.astype(np.float32), rate, new_rate))


def _float_blocks(container: InputContainer) -> Iterator[av.AudioFrame]:
    convert = av.AudioResampler(format="flt", frame_size=1 << 16)
    try:
        for decoded in container.decode(audio=0):
            yield from convert.resample(decoded)
    except av.FFmpegError:
        raise
    except ValueError as error:
        raise BadFileError("changes its sample rate or channels part-way") from error
    yield from convert.resample(None)


def _check_length(seconds: float, max_hours: float) -> None:
    if seconds > max_hours * 3600:
        advice = " for a clip; `audio timeline` takes long recordings" if max_hours == MAX_CLIP_HOURS else ""
        raise BadFileError(f"is longer than the limit of {max_hours} h{advice}")
