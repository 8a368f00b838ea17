"""Installing from a small channel on this machine, whose server misbehaves."""

import hashlib
import io
import json
import random
import sys
import tarfile
import threading
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bnnbench import ToolchainError
from bnnbench.runtime.files import cache_dir
from bnnbench.stan import install
from bnnbench.stan.toolchain import find_toolchain

CMDSTAN, OPENBLAS = "cmdstan-2.39.0-0.tar.bz2", "openblas-0.3-0.tar.bz2"


def package(file_name, path, content):
    """The archive, and its entry in the channel's index."""
    name, version, _ = file_name.split("-")
    record = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
    members = {"info/index.json": json.dumps(record).encode(), "info/files": path.encode(), path: content}
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:bz2", compresslevel=1) as archive:
        for member, data in members.items():
            (info := tarfile.TarInfo(member)).size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue(), {**record, "sha256": hashlib.sha256(buffer.getvalue()).hexdigest()}


PACKAGES = {
    CMDSTAN: package(CMDSTAN, "bin/cmdstan/makefile", b"CMDSTAN_VERSION := 2.39.0"),
    OPENBLAS: package(OPENBLAS, "lib/libopenblas.so", random.Random(0).randbytes(2_000_000)),
}


class Channel(BaseHTTPRequestHandler):
    def do_GET(self):
        name, server = self.path.rpartition("/")[2], self.server
        records = {file: record for file, (_, record) in PACKAGES.items() if "noarch" in self.path}
        content = (
            json.dumps({"packages": records}).encode() if name == "repodata.json" else PACKAGES.get(name, [b""])[0]
        )
        server.requests[self.path] += 1
        fault = server.fault(name, server.requests[self.path])
        if fault == "silent":
            return server.ended.wait()
        if fault == 503 or not content:
            return self.send_error(fault or 404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        with suppress(ConnectionError):
            for start in range(0, len(content), 100_000):
                self.wfile.write(content[start : start + 100_000])
                server.ended.wait({"slow": 0.15, "stops": None}.get(fault, 0))

    def do_HEAD(self):
        self.send_error(404)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Channel) as server:
        server.requests, server.ended = Counter(), threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("BNNBENCH_CHANNEL", f"http://127.0.0.1:{server.server_port}/channel")
        monkeypatch.setenv("BNNBENCH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.delenv("CMDSTAN", raising=False)
        monkeypatch.setattr(sys, "prefix", str(tmp_path))
        yield server
        server.ended.set()
        server.shutdown()


def assert_installs():
    toolchain = find_toolchain()
    assert (toolchain.version, toolchain.openblas) == ((2, 39), "-lopenblas")
    assert not list(cache_dir().glob("*downloads"))


def test_an_install_survives_a_503_on_each_file(server):
    server.fault = lambda name, count: 503 if count == 1 else None
    assert_installs()


def test_a_slow_download_is_not_taken_for_a_stall(server, monkeypatch):
    monkeypatch.setattr(install, "STALL_SECONDS", 1.5)
    server.fault = lambda name, count: "slow" if name == OPENBLAS else None
    assert_installs()
    assert server.requests[f"/channel/noarch/{OPENBLAS}"] == 1


def test_a_silent_server_is_given_up_on(server, monkeypatch):
    monkeypatch.setattr(install, "STALL_SECONDS", 0.5)
    server.fault = lambda name, count: "silent"
    with pytest.raises(ToolchainError, match="conda-forge: the server sent nothing for 0.5 seconds, twice"):
        find_toolchain()


def test_after_a_stall_half_way_only_what_is_missing_is_fetched(server, monkeypatch):
    monkeypatch.setattr(install, "STALL_SECONDS", 1.5)
    server.fault = lambda name, count: "stops" if name == OPENBLAS and count <= 2 else None
    with pytest.raises(ToolchainError, match="sent nothing"):
        find_toolchain()
    assert_installs()
    assert server.requests[f"/channel/noarch/{CMDSTAN}"] == 1
