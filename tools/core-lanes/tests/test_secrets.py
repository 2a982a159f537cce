import base64
import html
import json
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest

from core_lanes._base.secrets import HIDDEN, Secrets, in_environment

OPTIONS = {
    "api_key": ("sk-live-4f9a", "sk-live-4f9a"),
    "flavour": ("postgresql://ana:p%40ss-w0rd@db/memories", "p@ss-w0rd"),
    "conn": ("host=db password='Tr0ub4dor'", "Tr0ub4dor"),
    "headers": ('{"Authorization": "Bearer abc.def.ghi"}', "abc.def.ghi"),
    "pin": ("73914682", "73914682"),
}
ADAPTER = """
import logging, os
from toy_adapters import Sound

class Quiet(Sound):
    def __init__(self, folder, **options):
        super().__init__(folder)
        self.told = f"{options} p@ss-w0rd Tr0ub4dor abc.def.ghi"

class Raises(Quiet):
    def add(self, namespace, events):
        raise ConnectionError(self.told)

class Babbles(Quiet):
    def context(self, namespace, query, budget):
        return [self.told]

class Logs(Quiet):
    def __init__(self, folder, **options):
        super().__init__(folder, **options)
        print(self.told)
        logging.warning("connecting with %s and %s", self.told, os.environ["MY_API_KEY"])
        os.write(2, os.environ["DATABASE_URL"].encode())

class Echoes(Quiet):
    def context(self, namespace, query, budget):
        return super().context(namespace, query, budget) + self.told
"""


def everything(result):
    return result.output + "".join(path.read_text() for path in result.folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", ["Quiet", "Raises", "Babbles", "Echoes"])
def test_no_secret_reaches_any_output_whatever_its_name(cli, inline, project, name):
    (project / "talker.py").write_text(ADAPTER)
    flags = [f"--set=echo.options.talker:{name}.{key}={value}" for key, (value, _) in OPTIONS.items()]
    result = cli("run", "all", f"--system=talker:{name}", *flags)
    assert result.status == (name in ("Raises", "Babbles"))
    written = everything(result).replace(ADAPTER, "")
    assert [secret for _, secret in OPTIONS.values() if secret in written] == []
    assert result.card["lanes"]["echo"]["settings"]["options"][f"talker:{name}"]["pin"] == HIDDEN


@pytest.mark.parametrize("flag", ["echo.options.notebook=sk-live-4f9a", "api_key=sk-live-4f9a"])
def test_nor_does_a_mistyped_flag_quote_it(cli, flag):
    result = cli("run", "all", "--set", flag)
    assert (result.status, "sk-live" in result.output) == (2, False)


def test_a_new_key_spoils_no_scorecard_but_a_new_number_does(cli, inline, project):
    (project / "talker.py").write_text(ADAPTER)

    def run(key, depth, *flags):
        options = f'--set=echo.options.talker:Quiet={{"key": "{key}", "depth": {depth}}}'
        return cli("run", "all", "--system=talker:Quiet", options, *flags)

    first = run("old-key", 3, "--out", "first").card
    second = run("new-key", 3, "--check", "first")
    assert (second.status, second.card["digest"]) == (0, first["digest"])
    assert run("new-key", 4, "--check", "first").status == 2


def test_a_secret_in_an_old_scorecard_is_not_repeated(cli, inline):
    card = cli("run", "all").card
    card["lanes"]["echo"]["settings"]["options"] = {"notebook": {"key": "sk-live-4f9a"}}
    Path("old.json").write_text(json.dumps(card | {"schema": 1}))
    output = cli("compare", "old.json", "core-lanes-out").output
    assert ("setting options.notebook.key was" in output, "sk-live" in output) == (True, False)


def test_an_ordinary_word_is_taken_out_of_errors_and_left_in_data():
    secrets = Secrets({"mine": {"password": "english"}})
    assert secrets.from_error("english is wrong") == f"{HIDDEN} is wrong"
    assert secrets.from_data(["she speaks english"]) == ["she speaks english"]


def test_an_adapters_own_logging_is_passed_on_without_its_secrets(cli, project, monkeypatch):
    (project / "talker.py").write_text(ADAPTER)
    monkeypatch.setenv("MY_API_KEY", "key-from-env-77")
    monkeypatch.setenv("DATABASE_URL", "postgresql://ana:pass-from-env-88@db/memories")
    flags = [f"--set=echo.options.talker:Logs.{key}={value}" for key, (value, _) in OPTIONS.items()]
    result = cli("run", "all", "--set=echo.systems=talker:Logs", *flags)
    assert (result.status, "connecting with" in result.output, "postgresql://ana" in result.output) == (
        0,
        1,
        1,
    )
    secrets = ["from-env", *(secret for _, secret in OPTIONS.values())]
    assert [secret for secret in secrets if secret in everything(result)] == []


SECRET = 'Zq9/x+"<é w>7Kp'


@pytest.mark.parametrize(
    "encode",
    [
        *(str, repr, json.dumps, html.escape, quote, quote_plus),
        lambda text: json.dumps(json.dumps(text)),
        lambda text: repr(text.encode()),
        ascii,
        lambda text: json.dumps(text, ensure_ascii=False),
        lambda text: json.dumps(text).replace("<", r"\u003c").replace("+", r"\u002B"),  # Go and .NET.
        lambda text: html.escape(text).replace("&quot;", "&#34;").replace("/", "&#x2F;"),
        lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
        lambda text: html.escape(json.dumps(text)[1:-1]),
        lambda text: json.dumps(html.escape(text)).replace("&", r"\u0026"),
        lambda text: quote(json.dumps(text)),
        lambda text: quote(quote(text, safe="")),
        lambda text: quote(text, safe="+<"),
        lambda text: quote(base64.b64encode(text.encode()), safe=""),
        lambda text: text.encode().hex(),
        lambda text: base64.urlsafe_b64encode(text.encode()).decode(),
        *(
            lambda text, user=user: base64.b64encode(f"{user}:{text}!".encode()).decode()
            for user in ("a", "ab", "abc")
        ),
    ],
)
def test_a_secret_is_hidden_in_each_usual_encoding(encode):
    written = encode(SECRET)
    for hidden in (Secrets(SECRET).from_error(written), Secrets(SECRET).from_data(written)):
        assert HIDDEN in hidden
        assert len(hidden.replace(HIDDEN, "")) <= 10


@pytest.mark.parametrize(
    "arguments",
    [
        *(
            ["--system", f"{start}bob:Pa55word@127.0.0.1/T0KEN77"]
            for start in ("htp://", "http:/", "http//", "")
        ),
        ["--system", "mine=htp://bob:Pa55word@127.0.0.1/T0KEN77"],
        ["--system", "127.0.0.1/T0KEN77"],
        ["--system", "node server.mjs Pa55word"],
        ["--system", "my-server --key Pa55word"],
        ["--system", "notebook/bob:Pa55word@127.0.0.1"],
        ["--check", "http://bob:Pa55word@127.0.0.1/T0KEN77"],
        ["--system", "http://bob:Pa55word@127.0.0.1:port/T0KEN77"],
        ["--set", "http://bob:Pa55word@127.0.0.1/T0KEN77"],
        ["--jobs", "http://bob:Pa55word@127.0.0.1/T0KEN77"],
        ["http://bob:Pa55word@127.0.0.1/T0KEN77"],
    ],
)
def test_a_mistyped_address_is_not_quoted(cli, arguments):
    result = cli("run", "all", *arguments)
    assert (result.status, "Pa55word" in result.output, "T0KEN77" in result.output) == (2, False, False)


@pytest.mark.parametrize(
    ("address", "echoed"),
    [("http://K3y-as-user:x@127.0.0.1/", "K3y-as-user"), ("http://127.0.0.1/?key=Two+w%2Frds", "Two w/rds")],
)
def test_each_part_of_an_address_is_hidden_as_a_server_reads_it(address, echoed):
    assert Secrets(address).from_data(f"no such key: {echoed}.") == f"no such key: {HIDDEN}."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "Made-up-77") for name in ("PGPASSWORD", "DB_PASS", "MYSQL_PWD", "NEO4J_AUTH")),
        ("ERRORS_DSN", "https://Made-up-77@127.0.0.1/1"),
        ("SEARCH_URL", "https://127.0.0.1/?api_key=Made-up-77&page=2"),
        ("CONNECTION", "host=db password=Made-up-77 user=ana"),
        ("CORE_LANES_HEADERS", "X-Key: Made-up-77\nX-Team: red"),
    ],
)
def test_a_secret_of_the_environment_is_known_by_its_usual_names(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert Secrets(in_environment()).from_data("got Made-up-77") == f"got {HIDDEN}"


def test_a_secret_that_is_escaped_and_then_cut_short_is_hidden():
    assert Secrets('Made-up-77"and-more').from_data("key: Made-up-77%22and") == f"key: {HIDDEN}"


def test_a_secret_of_many_backslashes_is_hidden_and_hangs_nothing():
    secret, near_miss = "Zq" + "\\" * 12 + '"7Kp', "Zq" + "%5C" * 3000 + " 7Kp"
    assert Secrets(secret).from_error(json.dumps(secret) + near_miss) == f'"{HIDDEN}"{near_miss}'
