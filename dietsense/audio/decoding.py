"""Any clip or recording as mono float samples, in blocks, so that length costs no memory."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
import soxr
from av.container import InputContainer

from dietsense.audio.wav import Piece, wav_data, with_marked_silence
from dietsense.errors import BadFileError, InputError
from dietsense.storage.discovery import Kind
from dietsense.storage.files import file_state

AUDIO_SUFFIXES = frozenset(
    {".wav", ".w64", ".flac", ".aif", ".aiff", ".caf"}
    | {".ogg", ".oga", ".opus", ".mp3", ".m4a", ".mp4", ".aac", ".amr", ".3gp", ".webm"}
)
AUDIO = Kind("audio", AUDIO_SUFFIXES, frozenset({".wma", ".dss", ".ds2", ".mov", ".mkv", ".avi", ".wv", ".ape"}))
NO_SOUND = "has no sound track"
MAX_CLIP_HOURS = 1
MAX_RECORDING_HOURS = 48

_BLOCK = 1 << 16
#: Timestamps that jump by less than this many seconds are only rounded.
_LEAST_GAP = 0.05

# Playlists and scripts are left out: they would make FFmpeg open other files.
# Searching a WAV file's packets for another codec would take longer than decoding a clip.
_OPTIONS = {"format_whitelist": "wav,w64,flac,ogg,mp3,mov,aac,aiff,matroska,caf,amr", "max_probe_packets": "1"}
#: PyAV 19 reads tags that are not UTF-8 unasked, and has no such argument. Python 3.11 has only PyAV 18.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


@contextmanager
def open_audio(path: Path, max_hours: float = MAX_RECORDING_HOURS) -> Iterator[InputContainer]:
    """Open a sound file without decoding it. Any failure in the block becomes a `BadFileError`."""
    try:
        if not file_state(path).size:
            raise BadFileError("is empty")
        data = wav_data(path)
        options = _OPTIONS | {"ignore_length": "1"} if data and data.is_stale else _OPTIONS
        with av.open(str(path.absolute()), options=options, **_LENIENT_TAGS) as container:
            if not container.streams.audio:
                raise BadFileError(NO_SOUND)
            _check_length(stated_seconds(container), max_hours)
            yield container
    except (av.FFmpegError, OSError) as error:
        raise BadFileError(f"is not readable audio ({error.strerror})") from error


def open_clip(path: Path) -> AbstractContextManager[InputContainer]:
    return open_audio(path, MAX_CLIP_HOURS)


def stated_seconds(container: InputContainer) -> float:
    """The length that the file's header gives, or 0."""
    return (container.duration or 0) / av.time_base


def promised_seconds(path: Path) -> float:
    """The length that a file would have if it were whole. FFmpeg shortens a WAV file's to what is there."""
    with open_audio(path) as container:
        data = wav_data(path)
        return max(stated_seconds(container), data.seconds if data else 0)


def cut_short(seconds: float, promised: float) -> str | None:
    """What to say of a file that decodes to much less than its header promises."""
    if seconds < min(promised - 1, 0.98 * promised):
        return f"is cut short: it ends after {seconds:.0f} s, and its header states {promised:.0f} s"
    return None


def stream_audio(path: Path, rate: int, max_hours: float = MAX_RECORDING_HOURS) -> Iterator[np.ndarray]:
    """Yield consecutive blocks of mono float32 samples at `rate`. A sample's place is its time in the recording."""
    with open_audio(path, max_hours) as container:
        pieces, stream = _decoded(container), container.streams.audio[0]
        if (stream.codec_context.name, stream.channels) == ("pcm_s16le", 1) and (data := wav_data(path)):
            pieces = with_marked_silence(pieces, data.start)
        samples, resampler = 0, None
        for piece, own_rate in pieces:
            resampler = resampler or soxr.ResampleStream(own_rate, rate, 1)
            samples += piece if isinstance(piece, int) else len(piece)
            _check_length(samples / own_rate, max_hours)
            yield from map(resampler.resample_chunk, _silence(piece) if isinstance(piece, int) else [piece])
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
        samples = _mono(samples.T if samples.shape[0] <= samples.shape[1] else samples)
    _check_length(len(samples) / rate, MAX_CLIP_HOURS)
    return np.asarray(soxr.resample(samples.astype(np.float32), rate, new_rate))


def _decoded(container: InputContainer) -> Iterator[Piece]:
    """The sound in blocks, with a silence wherever its timestamps jump ahead."""

    def converted(packet: av.AudioFrame | None) -> Iterator[Piece]:
        for own in convert.resample(packet):
            block = own.to_ndarray().reshape(own.samples, -1)
            if not np.isfinite(block).all():
                raise BadFileError("holds samples that are not numbers")
            yield _mono(block), own.sample_rate

    convert, form = av.AudioResampler(format="flt", frame_size=_BLOCK), None
    due = (container.start_time or 0) / av.time_base
    for packet in container.decode(audio=0):
        form = form or (packet.sample_rate, packet.layout.name, packet.format.name)
        if form != (packet.sample_rate, packet.layout.name, packet.format.name):
            raise BadFileError("changes its sample rate or channels part-way")
        gap = 0 if packet.time is None else packet.time - due
        if gap > _LEAST_GAP:
            yield from converted(None)
            yield round(gap * packet.sample_rate), packet.sample_rate
            convert = av.AudioResampler(format="flt", frame_size=_BLOCK)
        # Time that runs backward is a new stream joined to the last.
        due += packet.samples / packet.sample_rate + gap * (abs(gap) > _LEAST_GAP)
        yield from converted(packet)
    yield from converted(None)


def _silence(samples: int) -> Iterator[np.ndarray]:
    return (np.zeros(min(_BLOCK, samples - start), np.float32) for start in range(0, samples, _BLOCK))


def _mono(block: np.ndarray) -> np.ndarray:
    """The mean of (samples, channels). If channels cancel in it, those that oppose the loudest are inverted first."""
    mean, channels = block.mean(axis=1), block.shape[1]
    if channels == 1:
        return mean
    powers = np.array([channel.var() for channel in block.T])
    if mean.var() >= 0.5 * powers.mean() / channels:  # half of what unrelated channels keep
        return mean
    loudest = block[:, powers.argmax()]
    return (block * np.where((loudest - loudest.mean()) @ block < 0, -1, 1).astype(block.dtype)).mean(axis=1)


def _check_length(seconds: float, max_hours: float) -> None:
    if seconds > max_hours * 3600:
        advice = " for a clip; `audio timeline` takes long recordings" if max_hours == MAX_CLIP_HOURS else ""
        raise BadFileError(f"is longer than the limit of {max_hours} h{advice}")
