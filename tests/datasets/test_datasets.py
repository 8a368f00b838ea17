import gzip
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from support import needs_public_data

from bnnbench.datasets import public
from bnnbench.datasets.download import fetch
from bnnbench.datasets.registry import FILES
from bnnbench.datasets.splits import uci_splits


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The file behind a registered address on a loopback server."""
    (file := tmp_path / "numbers.gz").write_bytes(gzip.compress(b"1 2 3"))
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    entry = f"http://127.0.0.1:{server.server_port}/numbers.gz", hashlib.sha256(b"1 2 3").hexdigest()
    monkeypatch.setitem(FILES, "test/numbers.gz", entry)
    monkeypatch.setenv("BNNBENCH_CACHE", str(tmp_path / "cache"))
    yield file
    server.shutdown()
    server.server_close()


def test_a_download_is_cached_and_a_damaged_copy_replaced(served):
    assert fetch("test/numbers.gz") == b"1 2 3"
    (served.parent / "cache" / "data" / "test" / "numbers.gz").write_bytes(b"damaged")
    assert fetch("test/numbers.gz") == b"1 2 3"
    served.unlink()
    assert fetch("test/numbers.gz") == b"1 2 3"


def test_a_wrong_or_missing_download_is_an_error(served):
    served.write_bytes(gzip.compress(b"4 5 6"))
    with pytest.raises(OSError, match="checksum"):
        fetch("test/numbers.gz")
    served.unlink()
    with pytest.raises(OSError, match="set BNNBENCH_DATA"):
        fetch("test/numbers.gz")
    assert not (served.parent / "cache" / "data").exists()


def test_the_standard_splits():
    splits = uci_splits("boston", 506)
    assert (len(splits), len(splits[0][0]), list(splits[0][1][:5])) == (20, 455, [431, 115, 470, 216, 264])


@needs_public_data
def test_public_tables_have_their_published_shapes():
    shapes = {name: public.uci(name)[0].shape for name in ("boston", "naval", "yacht")}
    assert shapes == {"boston": (506, 13), "naval": (11934, 16), "yacht": (308, 6)}
    assert public.german_credit()[1].sum() == 300
    assert list(public.mnist("t10k")[1][:4]) == [7, 2, 1, 0]
