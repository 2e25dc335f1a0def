"""Downloads from a server that refuses at times, and weights that a user has fetched."""

import hashlib
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import pytest

from dietsense.errors import WeightsError
from dietsense.networks import retrying, weights
from tests.hubs import use_as_hub

DATA = b"weights" * 100
HASH = hashlib.sha256(DATA).hexdigest()
COMMIT = "a" * 40


class Handler(BaseHTTPRequestHandler):
    """Gives the server's `faults` for the request's method in turn, and then the file."""

    def answer(self):
        faults = self.server.faults[self.command]
        fault = faults.pop(0) if faults else 200
        if fault == "hangs up":
            return
        self.send_response(200 if fault == "cut short" else fault)
        headers = {"Content-Length": len(DATA), "ETag": HASH, "X-Repo-Commit": COMMIT, **self.server.extra_headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(DATA[:9] if fault == "cut short" else DATA)

    do_GET = do_HEAD = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """It stands in for the hub and for a plain URL. Its `pauses` are those that dietsense would have slept."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        server.faults, server.extra_headers, server.pauses = {"GET": [], "HEAD": []}, {}, []
        server.sources = {
            "hub": weights.WeightsSource("some/net", COMMIT, HASH),
            "url": weights.WeightsSource(f"{address}/net.pth", sha256=HASH),
        }
        use_as_hub(address, tmp_path / "hub", monkeypatch)
        monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
        monkeypatch.setattr(retrying, "time", SimpleNamespace(sleep=server.pauses.append))
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("kind", "method", "faults"),
    [
        ("hub", "HEAD", [429]),
        ("hub", "HEAD", [503, 502, 500, 504]),
        ("hub", "HEAD", ["hangs up"]),
        ("hub", "GET", [503]),
        ("url", "GET", [429, 503]),
        ("url", "GET", ["hangs up", "cut short"]),
    ],
)
def test_a_download_survives_refusals_that_pass(kind, method, faults, server):
    server.faults[method] += faults
    assert weights.fetch("net", None, source=server.sources[kind]).path.read_bytes() == DATA
    assert server.pauses == [1, 2, 4, 8][: len(faults)]


@pytest.mark.parametrize("headers", [{"Retry-After": "40"}, {"RateLimit": '"resolvers";r=0;t=40'}])
def test_the_server_says_how_long_to_wait(headers, server):
    server.faults["HEAD"], server.extra_headers = [429], headers
    weights.fetch("net", None, source=server.sources["hub"])
    assert server.pauses == [40]


@pytest.mark.parametrize("kind", ["hub", "url"])
@pytest.mark.parametrize(
    ("fault", "headers", "said", "seconds"),
    [
        (404, {}, "HTTP 404 Not Found", 0),
        (403, {}, "HTTP 403 Forbidden", 0),
        (503, {}, "HTTP 503 Service Unavailable", 15),
        (429, {"Retry-After": "86400"}, "HTTP 429 Too Many Requests", 0),
        ("hangs up", {}, "without (sending a )?response", 3),
    ],
)
def test_a_refusal_that_lasts_is_named_soon(kind, fault, headers, said, seconds, server):
    server.faults, server.extra_headers = {"GET": [fault] * 9, "HEAD": [fault] * 9}, headers
    with pytest.raises(WeightsError, match=f"{said}.*--weights FILE.*whisper-base"):
        weights.fetch("net", None, source=server.sources[kind])
    assert sum(server.pauses) == seconds


@pytest.mark.parametrize("net", ["dinov2", "siglip2", "siglip2-tokenizer", "resnet34"])
def test_photos_are_offered_no_network_for_sound(net, server):
    server.faults["HEAD"] = [403]
    Path("empty").mkdir()
    with pytest.raises(WeightsError, match=f"not in empty.*{weights.SOURCES[net].revision}") as refusal:
        weights.fetch(net, Path("empty"))
    assert "whisper" not in str(refusal.value)


@pytest.fixture
def published(monkeypatch):
    """Each network's published file holds the network's name, and a download gives a file called `downloaded`."""
    for net, source in weights.SOURCES.items():
        monkeypatch.setitem(weights.SOURCES, net, replace(source, sha256=hashlib.sha256(net.encode()).hexdigest()))

    def save(net, name):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(net)
        return Path(name)

    monkeypatch.setattr(weights, "_download", lambda net, *_: save(net, f"{net}/downloaded"))
    return save


@pytest.mark.parametrize(
    ("net", "name"),
    [("siglip2", "model.safetensors"), ("siglip2", "model (1).safetensors"), ("siglip2-tokenizer", "tokenizer.json")],
)
def test_a_lone_file_under_its_published_name_serves_its_own_network_only(net, name, published):
    file = published(net, name)
    assert weights.fetch(net, file).path == file
    assert weights.fetch("dinov2", file).path.name == "downloaded"


def test_a_folder_of_files_under_their_published_names_needs_no_download(published):
    files = {
        "dinov2": "mine/model.safetensors",
        "siglip2": "mine/model (1).safetensors",
        "siglip2-tokenizer": "mine/tokenizer.json",
        "whisper-tiny": "mine/a-clone/model.safetensors",
        "alexnet": "mine/alexnet-owt-7be5be79.pth",
    }
    paths = {net: published(net, name) for net, name in files.items()}
    assert {net: weights.fetch(net, Path("mine")).path for net in files} == paths
    assert weights.fetch("vgg16", Path("mine")).path.name == "downloaded"
