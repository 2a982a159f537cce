import json
import re
import shlex
import subprocess
import sys
from operator import itemgetter
from pathlib import Path

import numpy as np
import pytest

from core_ledger import Claim, Ledger
from core_ledger.cli import _options, main

DOCS = Path(__file__).parents[4] / "docs" / "ledger-cli.md"


@pytest.fixture
def filled(run):
    for line in (
        "'I live in Lisbon.' --source-id a --session s1 --at 2025-01-01 --claim Ana lives_in Lisbon",
        "'I moved to Porto.' --source-id b --session s2 --at 2025-06-01 --claim Ana lives_in Porto",
        "'Porto has good coffee.' --source-id c --session s2 --metadata stars=5",
    ):
        run("remember", "m.db", *shlex.split(line), "--speaker", "Ana")
    run("remember", "m.db", "I live in Oslo.", "--source-id", "a", "-n", "bo")


def test_two_commands_give_working_memory(run):
    chat = [{"role": "user", "content": "My cat is called Miso."}, {"role": "user", "content": "It rains."}]
    Path("chat.json").write_text(json.dumps(chat))
    assert (
        run("import", "m.db", "chat.json").stdout == "stored 2, skipped 0, refused 0; 2 stored with no time\n"
    )
    assert "My cat is called Miso." in run("recall", "m.db", "What is my cat called?").stdout
    assert run("import", "m.db", "chat.json").stdout == "stored 0, skipped 2 (2 already stored), refused 0\n"


def test_import_names_a_bad_record_and_fails(run):
    result = run("import", "m.db", "-", "--json", input='{"text": "a"}\n{"text": \n{"text": ""}\n', status=1)
    summary = json.loads(result.stdout)
    assert (summary["stored"], summary["skipped"], summary["refused"]) == (1, 1, 1)
    assert "standard input, line 2: is not valid JSON" in result.stderr


@pytest.mark.usefixtures("filled")
def test_recall_options(run):
    def recalled(*arguments):
        return json.loads(
            run("recall", "m.db", "Does Ana live in Porto or Lisbon?", "--json", *arguments).stdout
        )

    assert itemgetter("source_id", "status")(recalled("--as-of", "2025-03-01")["items"][0]) == ("a", None)
    assert {item["source_id"] for item in recalled("--metadata", "stars=5")["items"]} <= {"c"}
    assert {item["session"] for item in recalled("--session", "s2")["items"]} == {"s2"}
    assert 0 < recalled("--budget", "12")["tokens"] <= 12
    assert recalled("--budget", "1")["text"] == ""
    assert "] c (0-22) score " in run("recall", "m.db", "coffee", "--explain").stdout
    explained = run("recall", "m.db", "coffee", "--why", "nobody").stdout
    assert ("words: coffee" in explained, "nobody is left out: no event" in explained) == (True, True)
    assert run("brief", "m.db", "--speaker", "nobody").stdout == ""
    assert "Oslo" in run("recall", "m.db", "live", env={"CORE_LEDGER_NAMESPACE": "bo"}).stdout
    assert "'bo', 'default'" in run("recall", "m.db", "live", "-n", "typo").stderr


@pytest.mark.usefixtures("filled")
def test_show_claims_and_stats(run):
    assert run("show", "m.db", "b").stdout.endswith("\n\nI moved to Porto.\n")
    assert json.loads(run("show", "m.db", "c", "--json").stdout)["metadata"] == {"stars": 5}
    assert "no event 'z'" in run("show", "m.db", "z", status=2).stderr
    assert (
        run("claims", "m.db", "Ana").stdout == "Ana\tlives_in\tPorto\tcurrent\t2025-06-01T00:00:00Z\t-\tb\n"
    )
    history = json.loads(run("claims", "m.db", "--history", "--json").stdout)
    assert [claim["status"] for claim in history] == ["superseded", "current"]
    assert "namespaces: 2 (bo, default)\nevents: 4\n" in run("stats", "m.db").stdout
    assert json.loads(run("stats", "m.db", "-n", "bo", "--json").stdout)["events"] == 1


@pytest.mark.usefixtures("filled")
def test_forget_needs_one_clear_target(run):
    run("forget", "m.db", status=2)
    run("forget", "m.db", "a", "--everything", status=2)
    assert "matched nothing" in run("forget", "m.db", "typo", status=1).stderr
    assert run("forget", "m.db", "a").stdout == "forgot 1 event\n"
    assert run("forget", "m.db", "--session", "s2").stdout == "forgot 2 events\n"
    assert run("forget", "m.db", "--everything", "-n", "bo").stdout == "forgot 1 event\n"


@pytest.mark.usefixtures("filled")
def test_export_backup_verify_and_rebuild(run):
    exported = run("export", "m.db").stdout
    run("import", "copy.db", "-", input=exported)
    run("backup", "m.db", "backup.db")
    for path in ("copy.db", "backup.db"):
        run("rebuild", path)
        assert run("verify", path).stdout == "ok: 4 events verified\n"
        assert run("export", path).stdout == exported
    assert run("export", "m.db", "bo.jsonl", "-n", "bo").stdout == "exported 1 event\n"
    run("export", "m.db", "-n", "typo", status=2)
    assert "ledger itself" in run("export", "m.db", "m.db", "--overwrite", status=2).stderr


@pytest.mark.usefixtures("filled")
def test_embed_fills_in_then_changes_model(run, monkeypatch):
    class Lengths:
        def __init__(self, identity):
            self.identity = identity

        def embed(self, texts):
            return np.array([[len(text), 1] for text in texts])

        def embed_query(self, text):
            return self.embed([text])[0]

    monkeypatch.setattr(_options, "load_embedder", lambda name: Lengths(name) if name else "stored")
    assert run("embed", "m.db", "--embedder", "one").stdout == "embedded 4 events\n"
    assert run("embed", "m.db", "--embedder", "one").stdout == "embedded 0 events\n"
    assert "--replace" in run("recall", "m.db", "Porto", "--embedder", "two", status=1).stderr
    assert run("embed", "m.db", "--embedder", "two", "--replace").stdout == "embedded 4 events\n"
    assert "Porto" in run("recall", "m.db", "Porto", "--embedder", "two").stdout


@pytest.mark.parametrize(
    "line",
    [
        "recall typo.db q",
        "show typo.db a",
        "brief typo.db",
        "list typo.db",
        "history typo.db a",
        "salvage typo.db out.db",
        "claims typo.db",
        "stats typo.db",
        "export typo.db out.jsonl",
        "forget typo.db a",
        "verify typo.db",
        "rebuild typo.db",
        "backup typo.db out.db",
        "embed typo.db",
        "import m.db typo.json",
    ],
)
def test_a_mistyped_path_creates_nothing(run, tmp_path, line):
    assert "typo" in run(*line.split(), status=2).stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("remember new.db words --at someday", 2),
        ("remember new.db words --namespace ''", 2),
        ("remember new.db words --claim '' lives_in Porto", 2),
        ("remember new.db words --timezone Nowhere", 2),
        ("replace new.db a words --if-version 1", 2),
        ("replace new.db a --pin", 2),
        ("import new.db good.jsonl --timezone Nowhere", 2),
        ("import new.db good.jsonl --namespace ''", 2),
        ("import new.db broken.jsonl", 1),
        ("import new.db unstorable.jsonl", 1),
        ("mcp new.db --namespace ''", 2),
    ],
)
def test_a_refused_write_creates_nothing(run, tmp_path, line, status):
    Path("good.jsonl").write_text('{"text": "words"}\n')
    Path("broken.jsonl").write_text('{"text": \n')
    Path("unstorable.jsonl").write_text('{"text": "words", "claims": [{"subject": "Ana"}]}\n')
    run(*shlex.split(line), status=status)
    assert list(tmp_path.glob("new.db*")) == []


def test_a_new_ledger_gets_the_records_after_a_refused_first_one(run):
    lines = '{"text": "a", "claims": [{"subject": "Ana"}]}\n{"text": "b"}\n{"text": "c"}\n'
    run("import", "new.db", "-", input=lines, status=1)
    with Ledger.open("new.db", create=False) as ledger:
        assert [event.text for event in ledger.events("default")] == ["b", "c"]


def test_an_empty_export_gives_an_empty_ledger(run):
    run("import", "new.db", "-", input="[]")
    assert "events: 0" in run("stats", "new.db").stdout


def test_swapped_arguments_leave_the_export_untouched(run):
    Path("chat.json").write_text("[]")
    run("remember", "m.db", "words")
    assert "not a ledger" in run("import", "chat.json", "m.db", status=2).stderr
    assert Path("chat.json").read_text() == "[]"


def test_stored_text_cannot_drive_the_terminal(run):
    trick = "porto \x1b]0;title\x07\x1b[2J\r\x9b\u202e [bold]"
    with Ledger.open("m.db") as ledger:
        for namespace in ("default", trick):
            fields = {"speaker": trick, "session": trick, "source_id": trick, "metadata": {trick: trick}}
            ledger.remember(namespace, trick, claims=[Claim(trick, trick, trick)], **fields)
    Path(f"{trick[:10]}.jsonl").write_text(json.dumps({trick: trick}))
    commands = [["recall", "porto", "--explain"], ["show", trick], ["claims"], ["stats"]]
    commands += [["list"], ["history", trick], ["brief"]]
    outputs = [
        run(name, "m.db", *rest, *flag).output for name, *rest in commands for flag in ([], ["--json"])
    ]
    outputs += [run("export", "m.db").output, run("import", "m.db", f"{trick[:10]}.jsonl", status=1).output]
    for output in outputs:
        assert "porto" in output
        assert output.replace("\n", "").replace("\t", "").isprintable()
    assert run("show", "m.db", trick, "--raw").stdout_bytes == trick.encode()


def test_recall_starts_without_the_heavy_libraries(run):
    run("remember", "m.db", "I moved to Porto.")
    command = [sys.executable, "-X", "importtime", "-m", "core_ledger.cli", "recall", "m.db", "Porto"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "I moved to Porto." in result.stdout
    assert "click" in loaded
    assert loaded.isdisjoint(
        {"rich", "pydantic", "mcp", "dateparser", "chardet", "onnxruntime", "core_vault"}
    )


@pytest.mark.parametrize("command", main.commands.values(), ids=main.commands)
def test_every_command_and_option_is_documented(command):
    page = DOCS.read_text(encoding="utf-8")
    (row,) = re.findall(rf"^\| `{command.name}\b.*", page, re.MULTILINE)
    told = page.partition("## Commands")[0] + row
    if command.name == "import":
        told = DOCS.with_name("ledger-import.md").read_text(encoding="utf-8")
    if command.name == "serve":
        told = DOCS.with_name("ledger-server.md").read_text(encoding="utf-8")
    flags = [parameter.opts[0] for parameter in command.params if parameter.opts[0].startswith("--")]
    assert [flag for flag in flags if flag not in told] == []


def test_text_that_starts_with_a_dash_gets_the_remedy(run):
    assert "after a lone --" in run("remember", "m.db", "- buy milk", status=2).stderr
    run("remember", "m.db", "--", "- buy milk")
    assert "- buy milk" in run("recall", "m.db", "--", "-milk").stdout


@pytest.mark.usefixtures("filled")
def test_salvage_copies_what_is_intact_and_names_the_rest(run):
    assert run("salvage", "m.db", "whole.db").stdout == ""
    assert run("export", "whole.db").stdout == run("export", "m.db").stdout
    damaged = Path("m.db").read_bytes().replace(b"good coffee", b"foul coffee")
    Path("m.db").write_bytes(damaged)
    run("salvage", "m.db", "whole.db", status=2)
    result = run("salvage", "m.db", "saved.db", status=1)
    assert (result.stdout, result.stderr) == ("default\tc\t1\n", "copied 3 events to saved.db; lost 1\n")
    assert run("verify", "saved.db").stdout == "ok: 3 events verified\n"
    assert Path("m.db").read_bytes() == damaged
