"""Fetching, verifying and caching upstream's CRDs."""

import functools
import hashlib
import http.server
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from gpufleet.catalog.upstream import upstream_files
from gpufleet.findings import GpufleetError
from gpufleet.tools import schema_set
from gpufleet.tools.downloads import Unavailable, UpstreamFile, cache_folder, fetch
from gpufleet.tools.schema_set import upstream_schemas
from tests.support.programs import mirror_file
from tests.tools.trees import gpufleet, widget_crd

CONTENT = yaml.safe_dump(widget_crd({"type": "object"})).encode()
FILE = UpstreamFile("owner/repo/v1/crd.yaml", hashlib.sha256(CONTENT).hexdigest())
KINDS = ["example.com/v1/Widget"]


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    folder = tmp_path / "mirror"
    (folder / FILE.path).parent.mkdir(parents=True)
    (folder / FILE.path).write_bytes(CONTENT)
    monkeypatch.setenv("GPUFLEET_MIRROR", str(folder))
    monkeypatch.setenv("GPUFLEET_CACHE", str(tmp_path / "cache"))
    return folder


@pytest.fixture
def mirror_url(mirror, monkeypatch):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=mirror)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setenv("GPUFLEET_MIRROR", url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield url
        server.shutdown()


def test_a_mirror_can_be_a_url(mirror_url):
    assert fetch(FILE).read_bytes() == CONTENT
    with pytest.raises(Unavailable, match=r"cannot fetch http.*/gone.yaml: File not found"):
        fetch(UpstreamFile("gone.yaml", "0" * 64))


def test_a_password_in_the_url_is_not_printed(mirror_url, monkeypatch):
    monkeypatch.setenv("GPUFLEET_MIRROR", mirror_url.replace("://", "://me:hunter2@"))
    with pytest.raises(Unavailable, match="not supported") as raised:
        fetch(FILE)
    assert "hunter2" not in raised.value.message


def test_a_changed_file_is_refused_and_not_kept(mirror):
    (mirror / FILE.path).write_bytes(CONTENT + b"#")
    with pytest.raises(GpufleetError, match=f"checksum .*, not {FILE.sha256}"):
        upstream_schemas(FILE)
    assert not cache_folder().exists()


def test_a_full_cache_needs_no_mirror(mirror):
    upstream_schemas(FILE)
    shutil.rmtree(mirror)
    assert list(upstream_schemas(FILE)) == KINDS


def test_a_damaged_cache_mends_itself(mirror):
    upstream_schemas(FILE)
    for path in cache_folder().rglob("*.*"):
        path.write_bytes(path.read_bytes()[:20])
    assert list(upstream_schemas(FILE)) == KINDS


def test_another_converter_does_not_read_these_schemas(mirror, monkeypatch):
    upstream_schemas(FILE)
    [kept] = cache_folder().rglob("*.json")
    kept.write_text('{"stale": {}}')
    assert list(upstream_schemas(FILE)) == ["stale"]
    monkeypatch.setattr(schema_set, "_converter_digest", lambda: "upgraded")
    assert list(upstream_schemas(FILE)) == KINDS


def test_concurrent_runs_share_a_cache(mirror):
    with ThreadPoolExecutor(16) as pool:
        assert all(list(found) == KINDS for found in pool.map(upstream_schemas, [FILE] * 64))
    assert len([path for path in cache_folder().rglob("*") if path.is_file()]) == 2


def test_the_default_cache_follows_xdg(monkeypatch, tmp_path):
    monkeypatch.delenv("GPUFLEET_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_folder() == tmp_path / "gpufleet"


def test_pull_needs_only_the_files_that_list_prints(tmp_path, monkeypatch):
    paths = [line.split()[1] for line in gpufleet(tmp_path, "schemas", "list").stdout.splitlines()]
    for path in paths:
        (tmp_path / "mirror" / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(mirror_file(path), tmp_path / "mirror" / path)
    monkeypatch.setenv("GPUFLEET_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GPUFLEET_MIRROR", str(tmp_path / "empty"))
    failed = gpufleet(tmp_path, "schemas", "pull")
    assert failed.exit_code == 2
    assert "Set GPUFLEET_MIRROR" in failed.stderr

    monkeypatch.setenv("GPUFLEET_MIRROR", str(tmp_path / "mirror"))
    assert gpufleet(tmp_path, "schemas", "pull").exit_code == 0
    assert len(list(cache_folder().rglob("*.json"))) == len(paths)


def test_every_pinned_checksum_is_right():
    for file in upstream_files():
        assert hashlib.sha256(mirror_file(file.path).read_bytes()).hexdigest() == file.sha256


@pytest.mark.parametrize("failure", ["busy", "cut-off"])
def test_a_download_that_fails_is_tried_again(mirror_url, monkeypatch, failure):
    handler, tries = http.server.SimpleHTTPRequestHandler, []
    serve = handler.do_GET

    def flaky(self):
        tries.append(self.path)
        if len(tries) > 2:
            return serve(self)
        self.send_response(503 if failure == "busy" else 200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        return self.wfile.write(CONTENT[:5])

    monkeypatch.setattr(handler, "do_GET", flaky)
    monkeypatch.setattr("gpufleet.tools.downloads.PAUSE_SECONDS", (0, 0))
    assert fetch(FILE).read_bytes() == CONTENT and len(tries) == 3
