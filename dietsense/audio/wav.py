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
    """None for any other file."""
    with path.open("rb") as file:
        if not re.fullmatch(b"RIFF....WAVE", file.read(12), re.DOTALL):
            return None
        per_second = 0
        while len(header := file.read(8)) == 8:
            (name, size), start = struct.unpack("<4sI", header), file.tell()
            if name == b"fmt ":
                per_second = int.from_bytes(file.read(12)[8:], "little")
            file.seek(start + size)
            if name == b"data":
                following, left = file.read(9), os.fstat(file.fileno()).st_size - start - size
                chunk = re.match(rb"\0?[A-Za-z_][\w ]{3}(....)", following, re.DOTALL)
                is_tag = following.startswith((b"ID3", b"TAG")) or (
                    chunk and int.from_bytes(chunk[1], "little") <= left
                )
                seconds = size / per_second if per_second and size < _UNKNOWN_SIZE else 0
                return WavData(start, seconds, left > 1024 and not is_tag)
            file.seek(size % 2, os.SEEK_CUR)
    return None


def with_marked_silence(pieces: Iterable[Piece], start: int) -> Iterator[Piece]:
    """Put back the silences of a triggered AudioMoth recording, whose 16-bit samples begin at byte `start`.

    A mark is a block of 512 bytes at a multiple of 512 in the file. Its first 32 samples are +1 or −1: the bits
    of the number of silent blocks that it stands for, lowest first. The rest are 0.
    """
    rest, skip, rate = np.zeros(0, np.float32), -(start // 2) % _MARK, 0
    for piece, rate in pieces:
        assert not isinstance(piece, int)  # a WAV file has no timestamps to jump
        rest = np.concatenate([rest, piece])
        if len(rest) < skip:
            continue
        end = len(rest) - (len(rest) - skip) % _MARK
        blocks, done = rest[skip:end].reshape(-1, _MARK), 0
        for index in np.flatnonzero((np.abs(blocks[:, :32]) == 2**-15).all(axis=1)).tolist():
            if not blocks[index, 32:].any():
                yield rest[done : skip + index * _MARK], rate
                yield _MARK * sum(1 << bit for bit in range(32) if blocks[index, bit] > 0), rate
                done = skip + (index + 1) * _MARK
        yield rest[done:end], rate
        rest, skip = rest[end:], 0
    if rate:
        yield rest, rate
