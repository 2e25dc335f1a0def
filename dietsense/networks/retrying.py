"""Try a download again after a refusal that may pass. Without a network, it still fails within seconds."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from http.client import IncompleteRead, responses
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)

#: Seconds before each further try, where the server answers that it is busy or out of order.
_PAUSES = (1, 2, 4, 8)
#: A connection that is refused or breaks gets only so many further tries, as the machine may be offline.
_RECONNECTIONS = 2
#: A server that asks for more seconds than this is not waited for. Hugging Face counts requests over five minutes.
_LONGEST_PAUSE = 300
_BROKEN = (ConnectionRefusedError, ConnectionResetError, ConnectionAbortedError, IncompleteRead)


def with_retries(download: Callable[[], Path], what: str) -> Path:
    """Return the file that `download` fetches, calling it again while its error may pass. `what` is its name."""
    failures = 0
    while True:
        try:
            return download()
        except Exception as error:
            pause = _pause(error, failures)
            if pause is None:
                raise
            log.warning("Could not download %s yet (%s). Trying again in %d s.", what, failure(error), pause)
        time.sleep(pause)
        failures += 1


def failure(error: Exception) -> str:
    """A few words for the `error` of a download: the server's status, or else the first cause."""
    response = _response(error)
    if response is not None:
        return f"HTTP {response.status_code} {responses.get(response.status_code, '')}".strip()
    *_, first_cause = _causes(error)
    return str(first_cause).strip().partition("\n")[0].rstrip(".") or type(first_cause).__name__


def status(error: Exception) -> int | None:
    """The HTTP status that led to the `error` of a download, or None if no server answered."""
    response = _response(error)
    return None if response is None else int(response.status_code)


def _pause(error: Exception, earlier_failures: int) -> int | None:
    """The seconds to wait before the next try, or None to give up."""
    response = _response(error)
    if response is None:
        if earlier_failures < _RECONNECTIONS and any(map(_is_broken_connection, _causes(error))):
            return _PAUSES[earlier_failures]
        return None
    may_pass = response.status_code in (408, 429) or response.status_code >= 500
    if not may_pass or earlier_failures >= len(_PAUSES):
        return None
    pause = max(_PAUSES[earlier_failures], _asked_pause(response))
    return pause if pause <= _LONGEST_PAUSE else None


def _asked_pause(response: Any) -> int:
    """The seconds that the server asks for, in the usual header or in Hugging Face's."""
    if (seconds := response.headers.get("Retry-After", "")).isdecimal():
        return int(seconds)
    used_up = re.search(r"\br=0;\s*t=(\d+)", response.headers.get("RateLimit", ""))
    return int(used_up[1]) if used_up else 0


def _is_broken_connection(error: BaseException) -> bool:
    # By its name, because the releases of huggingface_hub use different HTTP libraries.
    return isinstance(error, _BROKEN) or type(error).__name__ == "RemoteProtocolError"


def _response(error: Exception) -> Any:
    """The server's answer that led to the `error`, from whichever HTTP library, or None."""
    for cause in _causes(error):
        if (response := getattr(cause, "response", None)) is not None:
            return response
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The `error`, the one that it was raised for, and so on."""
    seen = []
    while error is not None and error not in seen:
        yield error
        seen.append(error)
        error = error.__cause__ or error.__context__
