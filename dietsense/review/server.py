"""The review page's server. Participants' photos and voices go only to whoever has its link, on this computer."""

import getpass
import logging
import os
import secrets
import socket
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeVar

import flask
import msgspec
from werkzeug.exceptions import HTTPException
from werkzeug.serving import WSGIRequestHandler, make_server

from dietsense.diary.corrections import Corrections, CorrectionsFile
from dietsense.diary.observations import Observations
from dietsense.diary.study_path import find_study
from dietsense.errors import DietsenseError, DiskError, InputError, UsageError
from dietsense.review import edits
from dietsense.review.choices import Choices
from dietsense.review.labels import export_labels
from dietsense.review.media import Media, UnknownMediaError
from dietsense.review.session import ReviewSession, StaleError
from dietsense.review.table_writer import Refresher
from dietsense.review.views import View, option
from dietsense.storage.files import PathLike, existing
from dietsense.vision.masks.overlays import COLOURS

log = logging.getLogger(__name__)

Asked = TypeVar("Asked")

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 32_000

#: The search index is built so long after the page opens: after its first photo, and before its first search.
_INDEX_SECONDS = 1.2
_PAGE = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_STATUSES: dict[type, int] = {StaleError: 409, UnknownMediaError: 404}


class _Quiet(WSGIRequestHandler):
    """A request's line holds the token."""

    def log(self, type: str, message: str, *args: Any) -> None:
        pass


class ReviewServer:
    """Serves a diary's review page at `url` while it is open. Closing it waits until the diary's tables are current.

    `port` 0 takes any free one.
    """

    def __init__(
        self, diary: PathLike, study: PathLike | None = None, *, port: int = 0, reviewer: str | None = None
    ) -> None:
        self.diary = existing(diary).parent if Path(diary).is_file() else Path(diary)
        seen = Observations.load(self.diary, Corrections())
        self.study = find_study(seen, self.diary, study)
        file = CorrectionsFile(self.study)
        _check_writable(file.path)
        self.session = ReviewSession(seen, self.diary, file, " ".join((reviewer or getpass.getuser()).split()))
        self.media, self.token = Media(seen, self.study), secrets.token_urlsafe(24)
        self.choices = Choices(seen.composition, seen.tables.links)
        try:
            listener = socket.create_server((HOST, port))
        except OSError as error:
            raise UsageError(
                f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). Leave out --port."
            ) from error
        with listener:
            self.port = listener.getsockname()[1]
            self._server = make_server(HOST, self.port, self._app(), True, request_handler=_Quiet, fd=listener.fileno())
        self.url = f"http://{HOST}:{self.port}/{self.token}/"
        self.tables = Refresher(self.diary, self.study)
        if self.session.is_behind:
            self.tables.wake()
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
        self.tables.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _guard(self) -> None:
        """`Host` stops a foreign name that points here, and `Origin` a foreign page that writes."""
        request = flask.request
        host, token = request.headers.get("Host", ""), request.path.split("/")[1]
        if host not in (f"{HOST}:{self.port}", f"localhost:{self.port}"):
            flask.abort(403, "This page is served only to this computer.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            flask.abort(403, "Requests from other pages are refused.")
        if request.method != "GET" and request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
            flask.abort(403, "Requests from other pages are refused.")
        if not secrets.compare_digest(token.encode(), self.token.encode()):
            flask.abort(403, "Open the link that `dietsense review` printed. It is new each time.")

    def _app(self) -> flask.Flask:
        app, routes = flask.Flask(__name__, static_folder=None), flask.Blueprint("review", __name__)
        app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
        session, request = self.session, flask.request
        files = {path.name: path for path in _PAGE.iterdir() if path.suffix in _TYPES}

        @routes.get("/", defaults={"name": "index.html"})
        @routes.get("/<name>")
        def page(name: str) -> flask.Response:
            path = files.get(name) or flask.abort(404)
            return flask.Response(path.read_bytes(), mimetype=_TYPES[path.suffix])

        @routes.get("/api/overview")
        def overview() -> flask.Response:
            threading.Timer(_INDEX_SECONDS, self.choices.index).start()
            return _json(session.overview() | {"colours": COLOURS})

        @routes.get("/api/status")
        def status() -> flask.Response:
            return _json({"version": session.version(), "current": self.tables.is_current, "error": self.tables.error})

        @routes.get("/api/meal")
        def meal() -> flask.Response:
            return _json(session.meal(request.args["participant"], request.args["meal"]))

        @routes.get("/api/history")
        def history() -> flask.Response:
            return _json(session.history())

        @routes.get("/api/search")
        def search() -> flask.Response:
            found = self.choices.search(request.args["text"][:200])
            with session.lock:
                return _json([option(name, code, session.assembler.database) for name, code in found])

        def saving(act: Callable[[Asked], View], asked: Asked) -> flask.Response:
            with session.lock:  # so that no status shows the step without its tables being due
                outcome = act(asked)
                self.tables.wake()
            return _json(outcome)

        @routes.post("/api/edit")
        def edit() -> flask.Response:
            return saving(session.apply, msgspec.json.decode(request.get_data(), type=edits.Request))

        @routes.post("/api/undo/<step>")
        def undo(step: str) -> flask.Response:
            return saving(session.undo, step)

        @routes.post("/api/export")
        def export() -> flask.Response:
            done = export_labels(self.diary, self.study)
            return _json(
                {
                    "folder": str(done.folder),
                    "counts": done.counts,
                    "commands": done.commands(),
                    "left_out": done.left_out,
                }
            )

        @routes.get("/photo/<key>")
        def photo(key: str) -> flask.Response:
            if session.is_hidden(key):
                raise UnknownMediaError("This photo is hidden.")
            return flask.Response(self.media.photo(key), mimetype="image/jpeg")

        @routes.get("/outline/<key>/<int:place>/<int:colour>")
        def outline(key: str, place: int, colour: int) -> flask.Response:
            return flask.Response(self.media.outline(key, place, colour), mimetype="image/png")

        @routes.get("/sound/<key>")
        def sound(key: str) -> flask.Response:
            data = self.media.sound(key, *(request.args.get(name, -1.0, float) for name in ("from", "to")))
            response = flask.Response(data, mimetype="audio/wav")
            response.make_conditional(request, accept_ranges=True, complete_length=len(data))
            return response

        app.register_blueprint(routes, url_prefix=f"/{self.token}")
        app.before_request(self._guard)
        app.after_request(_with_headers)
        app.register_error_handler(Exception, _failure)
        return app


def _json(value: object, status: int = 200) -> flask.Response:
    return flask.Response(msgspec.json.encode(value), status, mimetype="application/json")


def _with_headers(response: flask.Response) -> flask.Response:
    response.headers.update(_HEADERS)
    return response


def _failure(error: Exception) -> flask.Response:
    if isinstance(error, HTTPException):
        return _json({"error": error.description}, error.code or 400)
    if isinstance(error, DiskError):
        return _json({"error": f"Not saved. {str(error).partition('. ')[0]}."}, 507)
    if isinstance(error, DietsenseError | msgspec.MsgspecError | UnicodeError):
        return _json({"error": str(error)}, _STATUSES.get(type(error), 400))
    log.error("A request failed: %r", error, exc_info=error)
    return _json({"error": "Something went wrong in dietsense. The terminal has the details."}, 500)


def _check_writable(corrections: Path) -> None:
    try:
        with corrections.open("ab") if corrections.exists() else tempfile.TemporaryFile(dir=corrections.parent):
            pass
    except OSError as error:
        raise InputError(
            f"Corrections are kept in {corrections}, which cannot be written ({error.strerror}). "
            "Get the right to write there, or copy the study and pass the copy as --study."
        ) from error
