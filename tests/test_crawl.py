"""The crawl, against loopback servers alone."""

import io
import json
import socket
import time
import zipfile
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from itertools import pairwise

import pandas as pd
import pytest
from PIL import Image
from servers import listening

from vlrepro import InputError
from vlrepro.config.machine import Machine
from vlrepro.config.vilbert import Crawl
from vlrepro.datasets.conceptual import tabulate
from vlrepro.sources import crawl as crawling
from vlrepro.sources import visitor

Image.new("RGB", (40, 40), "red").save(_file := io.BytesIO(), "JPEG")
JPEG = _file.getvalue()
IMAGE = (200, {}, JPEG)


@contextmanager
def site(pages, host="127.0.0.1"):
    """A page is a status, headers and a body, or a list of those to give in turn."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append((self.path, time.monotonic(), self.headers["User-Agent"]))
            page = pages.get(self.path, (404, {}, b""))
            status, headers, body = page.pop(0) if isinstance(page, list) else page
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with listening(Handler, host) as server:
        server.seen = []
        yield server


def asked(server):
    return Counter(path for path, *_ in server.seen)


def run(folder, addresses, shard=0, shards=1, private=True, **manners):
    (folder / "list.tsv").write_text("".join(f"a caption\t{one}\n" for one in addresses))
    tabulate(folder, folder / "list.tsv")
    (out := folder / str(shard)).mkdir(exist_ok=True)
    config, machine = Crawl(**{"pause": 0.0} | manners), Machine(threads=1, mem_mb=100)
    crawling.crawl(out, folder / "captions.parquet", shard, shards, private, config, machine)
    kept = pd.read_parquet(out / "images.parquet")
    with zipfile.ZipFile(out / "images.zip") as archive:
        assert [archive.read(member) for member in kept.member] == len(kept) * [JPEG]
    return kept.image_id.tolist(), json.loads((out / "yield.json").read_text())


def test_it_survives_whatever_the_web_holds_and_reports_its_yield(tmp_path, monkeypatch):
    monkeypatch.setattr(visitor, "MAX_IMAGE_BYTES", 10_000)
    pages = {
        "/good": IMAGE,
        "/moved": (301, {"Location": "/good"}, b""),
        "/later": [(429, {"Retry-After": 0}, b""), IMAGE],
        "/page": (200, {"Content-Type": "image/jpeg"}, b"<html>"),
        "/half": (200, {}, JPEG[:-30]),
        "/cut": (200, {"Content-Length": 9999}, JPEG),
        "/huge": (200, {}, 50 * JPEG),
        "/loop": (302, {"Location": "/loop"}, b""),
        "/local": (302, {"Location": f"file://{tmp_path}/list.tsv"}, b""),
        "/broken": (500, {}, b""),
    }
    with site(pages) as server, socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        mute.listen()  # and never answers
        addresses = [server.url + path for path in (*pages, "/gone", "/good")]
        addresses += [f"http://127.0.0.1:{mute.getsockname()[1]}/a", "http://[", "a.jpg"]
        kept, outcomes = run(tmp_path, addresses, timeout=1.5)
    assert kept == [1, 2, 3]
    assert outcomes == {
        "kept": 3,
        "not an image": 2,
        "unreachable": 2,
        "too large": 1,
        "dead link": 2,
        "bad address": 3,
        "busy": 1,
    }
    assert asked(server)["/gone"] == 1


def test_it_keeps_to_robots_txt_opt_outs_and_the_hosts_pace(tmp_path):
    rules = b"User-agent: *\nDisallow: /secret*\nCrawl-delay: 0.2\n"
    pages = dict.fromkeys(("/a", "/b", "/secret.jpg"), IMAGE) | {
        "/robots.txt": (200, {}, rules),
        "/around": (302, {"Location": "/secret.jpg"}, b""),
        "/mine": (200, {"X-Robots-Tag": "nofollow, NoAI"}, JPEG),
    }
    with site(pages) as server, site({"/robots.txt": (503, {}, b""), "/a": IMAGE}) as unwell:
        addresses = [server.url + path for path in pages if path != "/robots.txt"]
        kept, outcomes = run(tmp_path, [*addresses, f"{unwell.url}/a"])
    assert (kept, outcomes) == ([1, 2], {"kept": 2, "disallowed": 3, "busy": 1})
    assert asked(server) == dict.fromkeys(("/robots.txt", "/a", "/b", "/around", "/mine"), 1)
    assert asked(unwell).keys() == {"/robots.txt"}
    assert sum(b[1] - a[1] for a, b in pairwise(server.seen)) >= 3 * 0.2
    assert {agent for *_, agent in server.seen} == {"vlrepro"}


def test_private_addresses_are_refused_unless_allowed(tmp_path):
    with site({"/a": IMAGE}) as server:
        addresses = [f"{server.url}/a", f"http://localhost:{server.server_port}/a"]
        with pytest.raises(InputError, match=r"2 private address.*crawl\.private_addresses"):
            run(tmp_path, addresses, private=Crawl().private_addresses)
    assert server.seen == []


@pytest.fixture
def second_host():
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.2", 0))
        except OSError:
            pytest.skip("needs a second loopback address")
    return "127.0.0.2"


def test_no_redirect_leads_to_a_private_address(tmp_path, monkeypatch, second_host):
    monkeypatch.setattr(visitor, "is_public", lambda host: host == "127.0.0.1")
    with site({"/a": IMAGE}, second_host) as inner:
        pages = {"/a": IMAGE, "/b": (307, {"Location": f"{inner.url}/a"}, b"")}
        with site(pages) as outer:
            _, outcomes = run(tmp_path, [outer.url + path for path in pages], private=False)
    assert (outcomes, inner.seen) == ({"kept": 1, "private address": 1}, [])


def test_which_addresses_are_public():
    private = "127.0.0.1 10.1.2.3 192.168.0.1 169.254.1.1 100.64.0.1 0.0.0.0 ::1 fd00::1"
    assert not any(map(visitor.is_public, [*private.split(), "::ffff:10.0.0.1"]))
    assert all(map(visitor.is_public, ["1.2.3.4", "2a00::1"]))


def test_a_broken_off_crawl_asks_only_for_what_it_lacks(tmp_path, monkeypatch):
    class Killed(Exception):
        pass

    decoded = []

    def die_at_the_sixth(data):
        if len(decoded) == 5:
            raise Killed
        decoded.append(data)

    pages = {f"/{number}": IMAGE for number in range(10)}
    with site(pages) as server:
        addresses = [server.url + path for path in pages]
        with monkeypatch.context() as patch:
            patch.setattr(crawling, "undecodable", die_at_the_sixth)
            with pytest.raises(Killed):
                run(tmp_path, addresses, connections=1)
        server.seen.clear()
        assert run(tmp_path, addresses)[0] == list(range(1, 11))
    assert asked(server).keys() == {"/robots.txt", *list(pages)[5:]}


def test_each_host_belongs_to_one_shard(tmp_path, second_host):
    pages = {f"/{number}": IMAGE for number in range(3)}
    with site(pages) as one, site(pages, second_host) as other:
        addresses = [server.url + path for server in (one, other) for path in pages]
        kept = [run(tmp_path, addresses, shard, 4)[0] for shard in range(4)]
    assert sorted(filter(None, kept)) == [[1, 2, 3], [4, 5, 6]]
