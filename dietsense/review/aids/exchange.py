"""Read a request's body, and answer with a sound or a result."""

import re
from pathlib import Path
from typing import TypeVar

import flask
import msgspec

from dietsense.errors import InputError
from dietsense.review.aids.results import result_names

_Body = TypeVar("_Body")

_RESULT_TYPES = {".csv": "text/csv", ".html": "text/html", ".md": "text/plain"}
#: The report carries its own styles and pictures, and runs no script here.
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src data:; frame-ancestors 'none'"


def request_body(kind: type[_Body]) -> _Body:
    """Return the request's JSON as this `kind`. A text that is too long gets a message for people."""
    try:
        return msgspec.json.decode(flask.request.get_data(), type=kind)
    except msgspec.ValidationError as error:
        if limit := re.match(r"Expected `str` of length <= (\d+)", str(error)):
            raise InputError(f"That is too long. Type at most {limit[1]} characters.") from error
        raise


def wav_response(data: bytes) -> flask.Response:
    """Return the WAV file `data`, or the part of it that a player asks for."""
    response = flask.Response(data, mimetype="audio/wav")
    response.make_conditional(flask.request, accept_ranges=True, complete_length=len(data))
    return response


def result_response(diary: Path, name: str) -> flask.Response:
    """Return the table, the page of the report or the methods that have this `name` in the folder `diary`."""
    suffix = Path(name).suffix
    if suffix not in _RESULT_TYPES or name not in result_names(diary, suffix):
        flask.abort(404, "The diary has no such table or report.")
    response = flask.Response((diary / name).read_bytes(), mimetype=_RESULT_TYPES[suffix])
    response.headers["Content-Security-Policy"] = _REPORT_POLICY
    return response
