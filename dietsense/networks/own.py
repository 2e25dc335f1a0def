"""A user's own encoder, of sound or of photos: what it must state, the check of what it returns, and its pin."""

import hashlib
import inspect
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from numbers import Integral
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from dietsense.errors import DietsenseError, UsageError, WeightsError
from dietsense.runtime import full_memory
from dietsense.storage.engines import Engines
from dietsense.storage.files import PathLike, settings_hash

#: Two answers are the same if they differ by less than this share of their length. Machines differ by much less.
_TOLERANCE = 1e-3
_PROJECTIONS = 5
#: A user's object need not be safe in threads.
_TURN = threading.RLock()


class EncoderError(DietsenseError):
    """An encoder failed, or returned something that cannot be features."""


def checked_rows(output: object, width: int | None, source: str) -> np.ndarray:
    """Return the `output` of an encoder as a new (rows, width) float32 array. One vector becomes one row.

    It must be finite, and have this `width` if that is given. `source` starts the error, as in `Encoder 'x' returned`.
    """
    if hasattr(output, "detach"):  # PyTorch's, on any device
        output = output.detach().float().cpu()
    try:
        values = np.asarray(output)
    except ValueError as error:
        raise EncoderError(f"{source} rows of different widths.") from error
    if values.dtype.kind not in "fiub":
        raise EncoderError(f"{source} {type(output).__name__}, which is not an array of real numbers.")
    if values.ndim not in (1, 2) or not values.size:
        raise EncoderError(f"{source} the shape {values.shape}, not (rows, width) with at least one row.")
    with np.errstate(over="ignore"):
        rows = np.array(values, np.float32, order="C", ndmin=2)
    if width is not None and rows.shape[1] != width:
        raise EncoderError(f"{source} the shape {values.shape}, but every row must have the width {width}.")
    if not np.isfinite(rows).all():
        raise EncoderError(f"{source} NaN or infinity.")
    return rows


@contextmanager
def naming(file: PathLike) -> Iterator[None]:
    """Make an `EncoderError` within the block say which `file` was being encoded."""
    try:
        yield
    except EncoderError as error:
        raise EncoderError(f"{file}: {error}") from error


def name_of(encoder: object) -> str:
    """Return the `name` that a user's `encoder` states, or else its class's."""
    return str(getattr(encoder, "name", type(encoder).__name__))


@dataclass(frozen=True)
class OwnEncoder:
    """A user's `encoder`: an object with a `width` and a method `encode`, and perhaps a `name` and a `version`."""

    encoder: Any
    name: str
    width: int

    @classmethod
    def of(cls, encoder: object) -> "OwnEncoder":
        """Return the user's `encoder` with what it states, or raise `UsageError` with what it lacks."""
        if isinstance(encoder, type):
            raise UsageError(f"{encoder.__name__} is a class. Pass an object of it: {encoder.__name__}().")
        name = name_of(encoder)
        if not callable(getattr(encoder, "encode", None)):
            raise UsageError(f"'{name}' is no encoder: it has no method `encode`.")
        if not re.fullmatch(r"\w([\w.-]{0,58}\w)?", name):
            raise UsageError(f"An encoder's `name` names a folder: use up to 60 letters, digits and -._, not '{name}'.")
        return cls(encoder, name, stated_count(encoder, "width", "the number of features in a row"))

    @property
    def engines(self) -> Engines:
        """Its entry in `run.json`. The device and the precision are its own affair."""
        return {f"own:{self.name}": {"engine": "own"}}

    def __call__(self, given: object) -> np.ndarray:
        """Return the checked (rows, width) features of what is `given`: samples, or a photo. Calls take turns."""
        torch = sys.modules.get("torch")
        try:
            with _TURN, torch.no_grad() if torch else nullcontext():
                return checked_rows(self.encoder.encode(given), self.width, f"The encoder '{self.name}' returned")
        except Exception as error:
            if isinstance(error, EncoderError) or full_memory(error):
                raise
            cause = str(error).strip().partition("\n")[0]
            raise EncoderError(f"The encoder '{self.name}' failed with {type(error).__name__}: {cause}") from error

    def pin(self, probes: Sequence[Any], expect: str | None = None) -> str:
        """Return what stands for the hash of its weights, from its answers to the `probes`.

        The probes are generated inputs, which no release may change. The pin starts with a digest of the exact answers,
        the code and the plain attributes, so any change leads to another store. The rest is a sketch of the answers.
        `expect` is a stored model's pin. Only its sketch must agree, so that a model outlives rounding and tidying.
        """
        before = _makeup(self.encoder)
        answers = [self(probe.copy()) for probe in probes]
        if not _agree(_sketch(self(probes[0].copy())), _sketch(answers[0])):
            raise EncoderError(
                f"The encoder '{self.name}' gives different features for the same input. "
                "Switch off what is random in it, as a PyTorch module's eval() does."
            )
        after = _makeup(self.encoder)
        lasting = sorted(before & after)  # what encoding itself changes, such as a counter, is no setting
        stated = settings_hash([str(getattr(self.encoder, "version", "")), [answer.shape for answer in answers]])
        exact = [hashlib.sha256(answer.data).hexdigest() for answer in answers]
        digest = settings_hash([stated, exact, lasting])
        sketches = [_sketch(answer) for answer in answers]
        if expect and not _fits(expect, stated, sketches):
            raise WeightsError(
                f"The encoder '{self.name}' is not the one that the model was trained with: its features or its "
                "`version` have changed. Pass that one, or train a model with this one."
            )
        return "-".join([digest, stated, *(sketch.astype("<f4").tobytes().hex() for sketch in sketches)])


def stated_count(encoder: object, attribute: str, meaning: str) -> int:
    """Return the whole number that a user's `encoder` states as this `attribute`. The error gives its `meaning`."""
    value = getattr(encoder, attribute, None)
    if not isinstance(value, Integral) or int(value) < 1:
        raise UsageError(f"The encoder '{name_of(encoder)}' needs `{attribute}`, a whole number: {meaning}.")
    return int(value)


def _sketch(answer: np.ndarray) -> np.ndarray:
    """The answer's length, and a few projections. They move about as far as the answer does."""
    values = answer.ravel().astype(np.float64)
    directions = np.random.RandomState(0).standard_normal((_PROJECTIONS, len(values)))  # NumPy never changes these
    return np.array([np.linalg.norm(values), *(directions @ values)])


def _agree(sketch: np.ndarray, other: np.ndarray) -> bool:
    return sketch.shape == other.shape and bool(np.abs(sketch - other).max() <= _TOLERANCE * sketch[0])


def _fits(pin: str, stated: str, sketches: list[np.ndarray]) -> bool:
    try:
        _, pinned_stated, *texts = pin.split("-")
        pinned = [np.frombuffer(bytes.fromhex(text), "<f4") for text in texts]
    except ValueError:
        return False
    return pinned_stated == stated and len(pinned) == len(sketches) and all(map(_agree, sketches, pinned))


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    if isinstance(value, dict):
        return _is_plain(list(value.items()))
    return isinstance(value, int | float | str | bytes | np.generic | PurePath | None)


def _plain_values(values: Mapping[str, object]) -> set[str]:
    """Those of the values that are settings. Weights show in the answers."""
    return {f"{name}={value!r}" for name, value in values.items() if _is_plain(value) and not name.startswith("__")}


def _makeup(encoder: object) -> set[str]:
    """The encoder's plain attributes and its methods, and the functions and constants of their module that they use.

    It goes by compiled code, which a notebook has too, and in which comments and line numbers play no part.
    """
    members: dict[str, Any] = {}
    functions = []
    for holder in (*reversed(type(encoder).__mro__), encoder):
        members |= getattr(holder, "__dict__", {})
        functions += _functions_among(getattr(holder, "__dict__", {}).values())
    parts = _plain_values(members)
    for function in functions:  # it grows on the way
        parts |= _plain_values({function.__qualname__: (function.__defaults__, function.__kwdefaults__)})
        for code in _with_nested(function.__code__):
            constants = [constant for constant in code.co_consts if _is_plain(constant)]
            parts.add(repr([code.co_qualname, code.co_code, code.co_names, constants]))
            used = {name: function.__globals__[name] for name in code.co_names if name in function.__globals__}
            parts |= _plain_values(used)
            for helper in _functions_among(used.values()):
                if helper.__module__ == function.__module__ and helper not in functions:
                    functions.append(helper)
    return parts


def _functions_among(members: Iterable[object]) -> list[FunctionType]:
    """Those that are written in Python, from behind any decorator."""
    functions = []
    for member in members:
        if isinstance(member, FunctionType | staticmethod | classmethod):
            functions.append(inspect.unwrap(member))  # type: ignore[arg-type]
        elif isinstance(member, property):
            functions.append(member.fget)
    return [function for function in functions if isinstance(function, FunctionType)]


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)
