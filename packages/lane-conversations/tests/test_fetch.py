import hashlib
from dataclasses import replace

import pytest

from lane_conversations._downloads import DOWNLOADS


@pytest.fixture
def content(samples):
    return (samples / "locomo.json").read_bytes()


@pytest.fixture
def fetch(cli, serve, content, tmp_path, monkeypatch):
    """Run `data fetch locomo`, with its official address and hash swapped for a loopback server's."""

    def go(respond, *flags, hashed=True):
        sha256 = hashlib.sha256(content).hexdigest() if hashed else None
        local = replace(DOWNLOADS["locomo"], url=f"{serve(respond)}/locomo10.json", sha256=sha256)
        monkeypatch.setitem(DOWNLOADS, "locomo", local)
        return cli("data", "fetch", "locomo", "--out", str(tmp_path), *flags)

    return go


def test_it_follows_a_redirect_shows_the_licence_and_prints_the_path(fetch, content, tmp_path):
    def respond(request):
        return request.reply(content) if request.path == "/cdn" else request.reply(b"", 302, Location="/cdn")

    result = fetch(respond)
    assert (result.exit_code, result.stdout) == (0, f"{tmp_path / 'locomo10.json'}\n")
    assert "CC BY-NC 4.0" in result.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


@pytest.mark.parametrize(
    ("respond", "hashed", "message"),
    [
        (lambda request: request.reply(b"[{", Content_Length=5000), True, "failed"),
        (lambda request: request.reply(b"[]"), True, "has the SHA-256 4f53cda1"),
        (lambda request: request.reply(b"", 404), True, "answered 404"),
        (lambda request: request.reply(b"<html>Log in</html>"), False, "cannot be used"),
    ],
)
def test_a_bad_transfer_leaves_the_folder_as_it_was(fetch, write, tmp_path, respond, hashed, message):
    write(b"mine", "locomo10.json")
    result = fetch(respond, "--force", hashed=hashed)
    assert result.exit_code == 2
    assert message in result.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"mine"]


def test_a_file_that_is_there_is_checked_and_not_replaced(fetch, write, content):
    def gone(request):
        request.reply(b"", 404)

    write(content, "locomo10.json")
    assert fetch(gone).exit_code == 0
    mine = write(b"mine", "locomo10.json")
    assert "pass --force" in fetch(gone).stderr
    assert mine.read_bytes() == b"mine"


def test_with_no_hash_on_record_it_says_so_and_takes_one(fetch, content):
    def respond(request):
        request.reply(content)

    assert "is unchecked" in fetch(respond, hashed=False).stderr
    assert fetch(respond, "--force", "--sha256", "0" * 64, hashed=False).exit_code == 2


def test_a_mirror_is_held_to_the_same_hash(fetch, serve, content):
    def respond(request):
        request.reply(content)

    assert "has the SHA-256" in fetch(respond, "--url", serve(lambda request: request.reply(b"[]"))).stderr


def test_list_shows_each_name_with_its_licence(cli):
    output = cli("data", "list").stdout
    assert all(name in output and each.licence in output for name, each in DOWNLOADS.items())
