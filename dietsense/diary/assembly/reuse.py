"""Do a piece of work again only if what it is made from has changed."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar, TypeVarTuple

_Inputs = TypeVarTuple("_Inputs")
_Result = TypeVar("_Result")


class Reused(Generic[*_Inputs, _Result]):
    """Keeps the last result of `make` for each of many things. `make` must change none of its inputs.

    To compare inputs is quick, because what a step has not touched is still the same object.
    """

    def __init__(self, make: Callable[[*_Inputs], _Result]) -> None:
        self._make = make
        self._last: dict[Hashable, tuple[tuple[*_Inputs], _Result]] = {}

    def get(self, thing: Hashable, *inputs: *_Inputs) -> _Result:
        """Return what is made of the `inputs`: the last result for this `thing`, if that had equal ones."""
        last = self._last.get(thing)
        if last is None or last[0] != inputs:
            last = self._last[thing] = (inputs, self._make(*inputs))
        return last[1]
