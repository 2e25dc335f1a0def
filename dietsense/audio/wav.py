"""What FFmpeg does not tell of a WAV file: whether its header is true, and the silences that AudioMoth leaves out."""

import os
import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

#: Samples, or a number of silent ones, with their rate.
Piece = tuple[np.ndarray | int, int]

_MARK = 256
_UNKNOWN_SIZE = 0x7FFF0000  # a writer that cannot go back states about 2 or 4 GB


@dataclass(frozen=True)
class WavData:
    """Where the samples start in the file, and how long the header says they are.

    `is_stale` says that more samples follow: the recorder stopped before it had updated its header.
    """

    start: int
    seconds: float
    is_stale: bool


def wav_data(path: Path) -> WavData | None:
    """Return what the header of the WAV file at `path` says of its samples, or None for any other file."""
    with path.open("rb") as file:
        if not re.fullmatch(b"RIFF....WAVE", file.read(12), re.DOTALL):
            return None
        bytes_per_second = 0
        while len(header := file.read(8)) == 8:
            name, size = struct.unpack("<4sI", header)
            start = file.tell()
            if name == b"fmt ":
                bytes_per_second = int.from_bytes(file.read(12)[8:], "little")
            file.seek(start + size)
            if name == b"data":
                bytes_left = os.fstat(file.fileno()).st_size - start - size
                is_tag = _starts_a_tag(file.read(9), bytes_left)
                seconds = size / bytes_per_second if bytes_per_second and size < _UNKNOWN_SIZE else 0
                return WavData(start, seconds, is_stale=bytes_left > 1024 and not is_tag)
            file.seek(size % 2, os.SEEK_CUR)
    return None


def _starts_a_tag(following: bytes, bytes_left: int) -> bool:
    """Whether the bytes `following` the samples begin an ID3 tag, or a chunk that fits in the rest of the file."""
    if following.startswith((b"ID3", b"TAG")):
        return True
    chunk = re.match(rb"\0?[A-Za-z_][\w ]{3}(....)", following, re.DOTALL)
    return chunk is not None and int.from_bytes(chunk[1], "little") <= bytes_left


def with_marked_silence(pieces: Iterable[Piece], start: int) -> Iterator[Piece]:
    """Yield the `pieces` of a triggered AudioMoth recording, with its silences. Its samples begin at byte `start`.

    A mark is a block of 512 bytes at a multiple of 512 in the file. Samples have 16 bits. A mark's first 32 are ±1:
    the bits of the number of silent blocks that it stands for, lowest first. The rest are 0.
    """
    rest = np.zeros(0, np.float32)
    skip = -(start // 2) % _MARK  # the samples before the first place where a mark can be
    rate = 0
    for piece, rate in pieces:
        assert not isinstance(piece, int)  # a WAV file has no timestamps to jump
        rest = np.concatenate([rest, piece])
        if len(rest) < skip:
            continue
        end = len(rest) - (len(rest) - skip) % _MARK
        blocks = rest[skip:end].reshape(-1, _MARK)
        done = 0
        for index in np.flatnonzero((np.abs(blocks[:, :32]) == 2**-15).all(axis=1)).tolist():
            if not blocks[index, 32:].any():
                yield rest[done : skip + index * _MARK], rate
                yield _MARK * sum(1 << bit for bit in range(32) if blocks[index, bit] > 0), rate
                done = skip + (index + 1) * _MARK
        yield rest[done:end], rate
        rest = rest[end:]
        skip = 0
    if rate:
        yield rest, rate
