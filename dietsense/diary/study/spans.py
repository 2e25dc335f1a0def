"""Stretches of time in a study's files."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from dietsense.diary.study.moments import Moment


@dataclass(frozen=True)
class Span:
    """A stretch of time in one file. `key` is the hash of the file's content."""

    file: str
    key: str
    start: Moment
    end: Moment


AnySpan = TypeVar("AnySpan", bound=Span)


def union(spans: Iterable[Span], gap_seconds: float = 0) -> list[tuple[Moment, Moment]]:
    """Return the (start, end) of each stretch that `spans` cover, bridging gaps of at most `gap_seconds`."""
    return [(group[0].start, max(span.end for span in group)) for group in groups(spans, gap_seconds)]


def covered_seconds(spans: Iterable[Span]) -> float:
    """Return the seconds that `spans` cover, with overlaps counted once."""
    return sum(end - start for start, end in union(spans))


def in_order(spans: Iterable[AnySpan]) -> list[AnySpan]:
    """Return the `spans` sorted by their start, and then by the name of their file."""
    return sorted(spans, key=lambda span: (span.start.instant, span.file))


def groups(spans: Iterable[AnySpan], gap_seconds: float) -> list[list[AnySpan]]:
    """Return the `spans` in order, cut into groups wherever none lies for more than `gap_seconds`."""
    grouped: list[list[AnySpan]] = []
    end = None
    for span in in_order(spans):
        if end is None or span.start - end > gap_seconds:
            grouped.append([])
        grouped[-1].append(span)
        end = max(end or span.end, span.end)
    return grouped
