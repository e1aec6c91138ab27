import hashlib
import io
import random
import zipfile

import pytest
from servers import serve

from vlrepro import InputError
from vlrepro.config.data import Source
from vlrepro.sources import transfer
from vlrepro.sources.download import from_mirror, from_source, mirror_checksums
from vlrepro.sources.manifest import MANIFEST

MB = 2**20
DATA = random.Random(0).randbytes(5 * MB)
DIGEST = hashlib.sha256(DATA).hexdigest()
PAGE = b"<html>Sign in</html>"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(transfer, "PAUSES", (0, 0))


@pytest.fixture
def download(tmp_path):
    def run(*urls, sha256=DIGEST, entry=MANIFEST["glove"]):
        source = Source(urls=list(urls), sha256=sha256)
        from_source(tmp_path / "out", "glove", "set/a.zip", source, tmp_path / "downloads", entry)
        return (tmp_path / "out/a.zip").read_bytes()

    run.kept = tmp_path / "downloads/official/set/a.zip"
    return run


@pytest.mark.parametrize("has_checksum", [True, False])
def test_dead_and_lying_addresses_are_passed_over(download, has_checksum):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("member", b"content")
    data = buffer.getvalue()
    files = {"/page": PAGE, "/flipped": data.replace(b"content", b"c0ntent"), "/good": data}
    with serve(files) as server:
        urls = [server.url + path for path in ("/gone", *files)]
        digest = hashlib.sha256(data).hexdigest() if has_checksum else None
        assert download(*urls, sha256=digest) == data


def test_one_error_lists_every_address_the_checksum_and_where_to_put_a_copy(download):
    with serve({"/page": PAGE}) as server, pytest.raises(InputError) as error:
        download(f"{server.url}/gone", f"{server.url}/page")
    for part in (f"{server.url}/gone", "404", f"{server.url}/page", DIGEST, str(download.kept)):
        assert part in str(error.value)
    assert not download.kept.exists()


def test_a_connection_that_keeps_breaking_is_resumed(download):
    with serve({"/a": DATA}, cut_after=MB) as server:
        assert download(f"{server.url}/a") == DATA
    assert [asked for _, asked in server.requests] == [None] + [
        f"bytes={n * MB}-" for n in range(1, 5)
    ]


def test_a_server_that_ignores_ranges_is_not_appended_to(download):
    with serve({"/a": DATA}, cut_after=MB, ranges=False, cuts=1) as server:
        assert download(f"{server.url}/a") == DATA


def test_a_download_that_gave_up_goes_on_in_the_next_run(download):
    with serve({"/a": DATA}, cut_after=MB, ranges=False, cuts=3) as server:
        with pytest.raises(InputError, match="no good copy"):
            download(f"{server.url}/a")
        assert not download.kept.exists()
        assert download(f"{server.url}/a") == DATA
    assert server.requests[-1] == ("/a", f"bytes={MB}-")


def test_a_file_in_place_costs_no_request(download):
    download.kept.parent.mkdir(parents=True)
    download.kept.write_bytes(DATA)
    with serve({}) as server:
        assert download(f"{server.url}/a") == DATA
    assert not server.requests


def test_changed_content_is_set_aside_with_both_checksums(download):
    changed = bytes([DATA[0] ^ 1]) + DATA[1:]
    download.kept.parent.mkdir(parents=True)
    download.kept.write_bytes(b"the user's own copy")
    with serve({"/a": changed}) as server, pytest.raises(InputError) as error:
        download(f"{server.url}/a")
    for part in (DIGEST, hashlib.sha256(changed).hexdigest(), f"{len(DATA):,} bytes"):
        assert part in str(error.value)
    aside = {path.read_bytes() for path in download.kept.parent.glob("*.rejected")}
    assert aside == {changed, b"the user's own copy"}


def test_progress_gives_the_total_and_the_time_left(download, monkeypatch, capsys):
    monkeypatch.setattr("vlrepro.progress.SECONDS_BETWEEN_LINES", 0)
    with serve({"/a": DATA}) as server:
        download(f"{server.url}/a")
    assert capsys.readouterr().out.endswith("a.zip: 5,242,880/5,242,880 bytes, 0:00:00 left\n")


def test_a_mirror_at_a_url_is_checked_against_its_own_list(tmp_path):
    listing = f"{DIGEST}  set/a.zip\n".encode()
    with serve({"/m/SHA256SUMS": listing, "/m/set/a.zip": DATA}) as server:
        from_mirror(tmp_path / "out", "set/a.zip", f"{server.url}/m", tmp_path)
        with pytest.raises(InputError, match=r"does not list set/b\.zip"):
            from_mirror(tmp_path / "out", "set/b.zip", f"{server.url}/m", tmp_path)
    assert (tmp_path / "out/a.zip").read_bytes() == DATA


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{DIGEST}  set/a.zip\r\n\r\n",
        f"# ours\n{DIGEST.upper()} *./set/a.zip",
        f"{DIGEST}\tset\\a.zip\n",
    ],
)
def test_checksum_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "SHA256SUMS").write_bytes(text.encode())
    assert mirror_checksums(str(tmp_path)) == {"set/a.zip": DIGEST}


@pytest.mark.parametrize("second", ["<html>", f"{'0' * 64}  set/a.zip"])
def test_a_bad_checksum_list_is_refused_by_line(tmp_path, second):
    (tmp_path / "SHA256SUMS").write_text(f"{DIGEST}  set/a.zip\n{second}\n")
    with pytest.raises(InputError, match="SHA256SUMS, line 2"):
        mirror_checksums(str(tmp_path))


def archive_of(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("member", content)
    return buffer.getvalue()


def test_a_source_with_no_checksum_is_pinned_on_its_first_download(download, tmp_path):
    first, second = archive_of("first"), archive_of("second!")
    with serve(files := {"/a": first, "/b": second}) as server:
        assert download(f"{server.url}/a", sha256=None) == first
        download.kept.unlink()
        files["/a"] = second
        with pytest.raises(InputError, match=r"pins/glove\.json recorded") as error:
            download(f"{server.url}/a", sha256=None)
        for data in (first, second):
            assert hashlib.sha256(data).hexdigest() in str(error.value)
            assert f"{len(data)} bytes" in str(error.value)
        files["/a"] = first
        assert download(f"{server.url}/a", sha256=None) == first
        assert download(f"{server.url}/b", sha256=None) == second


def test_lost_features_say_how_to_extract_them_instead(download):
    with serve({}) as server, pytest.raises(InputError, match="published_features: false"):
        download(f"{server.url}/gone", entry=MANIFEST["lxmert-train"])
