"""Work in several processes: tasks on the workers of a Dask scheduler, and the processes of `torchrun`."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from copy import copy
from operator import call
from pickle import PicklingError
from typing import TypeVar

from dietsense.errors import KEPT, DietsenseError, UsageError

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")


def as_they_finish(
    scheduler: str, task: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[tuple[int, Result]]:
    """Run `task` on all `items` on the workers of the Dask scheduler whose address is `scheduler`.

    Yields each item's index and result, in the order in which they finish. Dask redoes the work of a lost worker.
    """
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise UsageError("--scheduler needs Dask: install dietsense with its 'cluster' extra.") from error
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DietsenseError(f"No Dask scheduler answers at {scheduler}.") from error
    with client:
        if not client.nthreads():
            log.warning("Waiting for workers: the scheduler at %s has none yet.", scheduler)
        try:
            shared_task = client.submit(copy, task, pure=False)  # it may hold a codebook: each worker gets it once
        except (TypeError, PicklingError) as error:
            cause = error.__cause__ or error
            raise UsageError(f"The work, with any own encoder, cannot be sent to the workers: {cause}.") from error
        futures = client.map(call, [shared_task] * len(items), items, pure=False)
        index_of = {future: index for index, future in enumerate(futures)}
        for future in as_completed(index_of, loop=client.loop):
            index = index_of[future]
            try:
                yield index, future.result()
            except KilledWorker as error:
                raise DietsenseError(
                    f"Workers keep dying on {str(items[index])[:300]}. Give each more memory. {KEPT}"
                ) from error
            except CancelledError as error:
                raise DietsenseError(f"The scheduler at {scheduler} has gone. {KEPT}") from error


def under_torchrun() -> bool:
    """Whether `torchrun` started this process."""
    return "TORCHELASTIC_RUN_ID" in os.environ


def is_leader() -> bool:
    """Whether this process is the one that saves and prints."""
    return not under_torchrun() or os.environ["RANK"] == "0"
