"""95% intervals from resampling whole speakers or photos."""

from collections.abc import Callable

import numpy as np

RESAMPLES = 1000


def bootstrap(
    score: Callable[[np.ndarray], float], groups: np.ndarray, *, seed: int, centre: float | None = None
) -> list[float]:
    """Return the 95% percentile interval of a score, as [low, high], when groups are drawn with replacement.

    `groups` is (items,) and names each item's group. `score` takes the indices of the items of one draw.
    Items of one group are not independent, so they enter or leave together. The same `seed` draws
    the same groups, which pairs the systems compared. With fewer than two groups, both ends are NaN.
    A mean over many rare classes drifts upward, because a draw loses some of them: `centre`, the
    score of all items, moves the draws' median back onto that estimate.
    """
    names, group_of_item, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(names) < 2:
        return [np.nan, np.nan]
    members = np.split(np.argsort(group_of_item, kind="stable"), np.cumsum(sizes)[:-1])
    # Where every group has one item, indexing is much faster than joining the groups' members.
    sole_members = np.concatenate(members) if sizes.max() == 1 else None

    def items_of(drawn_groups: np.ndarray) -> np.ndarray:
        if sole_members is not None:
            return sole_members[drawn_groups]
        return np.concatenate([members[group] for group in drawn_groups])

    random = np.random.default_rng(seed)
    draws = (random.integers(len(names), size=len(names)) for _ in range(RESAMPLES))
    scores = np.array([score(items_of(draw)) for draw in draws])
    scores = scores[np.isfinite(scores)]
    if not len(scores):
        return [np.nan, np.nan]
    low, median, high = np.quantile(scores, [0.025, 0.5, 0.975]).tolist()
    if centre is None:
        return [low, high]
    return [low - median + centre, high - median + centre]
