"""A sweep's scores as a grid, laid out like the paper's Table II."""

from collections.abc import Sequence

import numpy as np

from dietsense.audio.features.features import FeatureSet
from dietsense.audio.training.sweeps.rows import SweepRow
from dietsense.reports.figures import heat_table
from dietsense.reports.report import shown


def heat_map(rows: Sequence[SweepRow], scores: Sequence[float], paper: Sequence[float | None], title: str) -> bytes:
    """Return a PNG of the `rows`' `scores` under a `title`, with any score of the `paper` in brackets."""
    places = _places(rows)
    down = list(dict.fromkeys(line for line, _ in places))
    across = list(dict.fromkeys(column for _, column in places))
    cells = np.full((len(down), len(across)), np.nan)
    texts = [[""] * len(across) for _ in down]
    for (line, column), score, published in zip(places, scores, paper, strict=True):
        cells[down.index(line), across.index(column)] = score
        below = f"\n({shown(published)})" if published else ""
        texts[down.index(line)][across.index(column)] = shown(score) + below
    shades = 0.1 + 0.9 * (cells - min(scores)) / (max(scores) - min(scores) or 1)
    return heat_table(shades, texts, down, across, title)


def _places(rows: Sequence[SweepRow]) -> list[tuple[str, str]]:
    """The labels of each row's line and column. Sizes go down and assignments across, where they differ."""
    all_words, all_assignments = (set(values) - {None} for values in zip(*(row.codebook for row in rows), strict=True))
    places = []
    for row in rows:
        line, column = _place_of_features(row)
        words, assignments = row.codebook
        if words and len(all_words) > 1:
            line += f", {words} words"
        if assignments and len(all_assignments) > 1:
            column = f"{column}, {assignments} nearest".removeprefix("all, ")
        places.append((line, column))
    return places


def _place_of_features(row: SweepRow) -> tuple[str, str]:
    """A network and colour map have a line, and their layers, alone or fused, the columns."""
    settings = [features.settings for features in row.experiment.features if isinstance(features, FeatureSet)]
    lines = {" ".join(filter(None, (options.net, options.cmap))) for options in settings}
    if len(lines) > 1:
        return row.name, "all"
    return lines.pop(), "+".join(str(options.layer or "all") for options in settings)
