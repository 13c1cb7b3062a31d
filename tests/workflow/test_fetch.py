import hashlib
import logging
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from uner.storage import read_record
from uner.workflow.workspace import Workspace

CONTENT = b"1\tOslo\tB-LOC\n"
URL_PATH = "/org/Repo/abc/one.iob2"


@pytest.fixture
def warnings(caplog, monkeypatch):
    """The CLI stops propagation to the root logger, where `caplog` listens."""
    monkeypatch.setattr(logging.getLogger("uner"), "handlers", [caplog.handler])
    return caplog


@pytest.fixture
def server(monkeypatch):
    """Serve each path's queued responses, and then 404."""
    monkeypatch.delenv("UNER_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            status, body = (server.responses.get(self.path) or [(404, b"")]).pop(0)
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.responses = [], {}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(uner, server, tmp_path):
    """Return a function that runs `uner fetch`."""
    entry = 'language = "nb"\nrelease = "v1"\nlicence = "MIT"\nlabelled_by = "x"\nlabels.repository = "org/Repo"\n'
    (tmp_path / "catalogue.toml").write_text(
        f'url = "http://127.0.0.1:{server.server_port}/{{repository}}/{{commit}}/{{file}}"\n'
        f'[corpora.one]\n{entry}labels.commit = "abc"\n'
        f'labels.test = {{ file = "one.iob2", sha256 = "{hashlib.sha256(CONTENT).hexdigest()}" }}\n'
        f'[corpora.two]\n{entry}optional = true\nlabels.test = {{ file = "two.iob2" }}\n'
    )
    return lambda *options: uner("fetch", "--catalogue", tmp_path / "catalogue.toml", "--work", tmp_path, *options)


def test_download_is_retried_verified_and_cached(fetch, warnings, server, tmp_path):
    server.responses[URL_PATH] = [(503, b""), (200, b"corrupt"), (200, CONTENT)]
    fetch()
    assert "two is optional and will not be run" in warnings.text
    assert (tmp_path / "assets/Repo/one.iob2").read_bytes() == CONTENT
    fetched = read_record(Workspace(tmp_path).fetch_manifest_path)
    assert (fetched["corpora"]["one"]["labels"]["test"]["pin"], list(fetched["corpora"])) == ("matches", ["one"])
    assert "Skipped" in fetch()
    assert server.requests.count(URL_PATH) == 3


@pytest.mark.parametrize(("responses", "cause"), [([], "404"), ([(200, b"corrupt")] * 3, "SHA-256")])
def test_failed_download_names_file_and_hint(fetch, server, tmp_path, responses, cause):
    server.responses[URL_PATH] = responses
    with pytest.raises(SystemExit, match=rf"one\.iob2.*{cause}.*source"):
        fetch()
    assert not list((tmp_path / "assets").rglob("*.*"))


def test_source_file_with_different_digest_is_recorded(fetch, warnings, server, tmp_path, monkeypatch):
    (tmp_path / "clones/Repo").mkdir(parents=True)
    (tmp_path / "clones/Repo/one.iob2").write_bytes(b"1\tBergen\tB-LOC\n")
    monkeypatch.setenv("UNER_DATA", str(tmp_path / "clones"))
    fetch("--source=")
    assert "differs from its pin" in warnings.text
    assert (
        read_record(Workspace(tmp_path).fetch_manifest_path)["corpora"]["one"]["labels"]["test"]["pin"] == "different"
    )
    assert b"Bergen" in (tmp_path / "assets/Repo/one.iob2").read_bytes()
    assert not server.requests


def test_malformed_file_fails_only_if_required(uner, fetch, warnings, server, tmp_path):
    server.responses = {URL_PATH: [(200, CONTENT)], "/org/Repo/HEAD/two.iob2": [(200, b"<html>")]}
    fetch()
    uner("convert", "--work", tmp_path)
    assert "two is optional and will not be run" in warnings.text
    assert list(read_record(Workspace(tmp_path).conversion_manifest_path)["corpora"]) == ["one"]
    shutil.copy(tmp_path / "assets/Repo/two.iob2", tmp_path / "assets/Repo/one.iob2")
    fetch("--source", tmp_path / "assets")
    with pytest.raises(SystemExit, match=r"one\.iob2:1"):
        uner("convert", "--work", tmp_path)


def test_source_without_required_file_fails(fetch, tmp_path):
    with pytest.raises(SystemExit, match=r"one\.iob2 does not exist"):
        fetch("--source", tmp_path)
