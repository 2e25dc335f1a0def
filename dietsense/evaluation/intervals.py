"""95% intervals from resampling whole speakers or photos."""

from collections.abc import Callable

import numpy as np

RESAMPLES = 1000


def bootstrap(
    score: Callable[[np.ndarray], float], groups: np.ndarray, *, seed: int, centre: float | None = None
) -> list[float]:
    """The percentile interval of `score(item indices)` when groups are drawn with replacement.

    Items of one group are not independent, so they enter or leave together. The same seed draws
    the same groups, which pairs the systems compared. With fewer than two groups, both ends are NaN.
    A mean over many rare classes drifts upward, because a draw loses some of them: `centre` moves
    the draws' median back onto the estimate.
    """
    names, inverse, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(names) < 2:
        return [np.nan, np.nan]
    members = np.split(np.argsort(inverse, kind="stable"), np.cumsum(sizes)[:-1])
    random = np.random.default_rng(seed)
    draws = (random.integers(len(names), size=len(names)) for _ in range(RESAMPLES))
    single = np.concatenate(members) if sizes.max() == 1 else None
    scores = np.array(
        [score(np.concatenate([members[g] for g in draw]) if single is None else single[draw]) for draw in draws]
    )
    scores = scores[np.isfinite(scores)]
    if not len(scores):
        return [np.nan, np.nan]
    low, middle, high = np.quantile(scores, [0.025, 0.5, 0.975]).tolist()
    return [low, high] if centre is None else [low - middle + centre, high - middle + centre]
