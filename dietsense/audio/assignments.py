"""For how many words a frame counts. Options are checked with this before PyTorch is imported."""


def usable_assignments(assignments: int, words: int) -> int:
    """Return how many of the `assignments` a codebook of so many `words` allows.

    Counting a frame for every word would say nothing, so it then counts for half of them.
    """
    return assignments if assignments < words else max(1, words // 2)
