"""A network is loaded once per process."""

import threading
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Network = TypeVar("Network")


def once_per_process(load: Callable[Arguments, Network]) -> Callable[Arguments, Network]:
    """Return `load`, made to keep the last few networks that it built, so that threads share one copy."""
    cached = lru_cache(maxsize=8)(load)
    lock = threading.Lock()

    @wraps(load)
    def locked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Network:
        with lock:
            return cached(*args, **kwargs)  # type: ignore[arg-type]

    return locked
