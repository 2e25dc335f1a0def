"""A network is loaded once per process."""

import threading
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Network = TypeVar("Network")


def once_per_process(load: Callable[Arguments, Network]) -> Callable[Arguments, Network]:
    """Keep the last few networks that `load` built, so that a process's threads share one copy."""
    cached, lock = lru_cache(maxsize=8)(load), threading.Lock()

    @wraps(load)
    def locked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Network:
        with lock:
            return cached(*args, **kwargs)  # type: ignore[arg-type]

    return locked
