"""All conversations here are model-written."""

import json
import os
import subprocess
import sys
from pathlib import Path

import apsw
import pytest

from core_ledger import Ledger
from core_ledger.hooks import _capture, _hook, _upkeep
from core_ledger.hooks._files import data_folder, log_file
from core_ledger.importing import import_files

both = pytest.mark.parametrize("client", ["claude-code", "codex"])
QUEUE = "The job queue runs on BullMQ with Redis."


def import_logs(database, home):
    with Ledger.open(database) as ledger:
        return import_files(ledger, [path for path in (home / ".claude", home / ".codex") if path.exists()])


@both
def test_what_one_conversation_was_told_reaches_the_next(agent, client):
    agent(client=client).turn(QUEUE)
    assert QUEUE in agent(client=client).ask("Which queue do we have for jobs?")


@pytest.mark.parametrize(
    "prompt",
    ["yes", "ok, thanks, go ahead", "/compact", "Fix it and run it again", "Draw a red logo for me", ""],
)
def test_a_prompt_that_nothing_bears_on_gets_nothing(agent, prompt):
    agent().turn(QUEUE, "Ok, I will fix it and run it again.")
    assert agent().ask(prompt) == ""


def test_most_related_prompts_get_their_memory_and_few_others_get_any(agent):
    talk = json.loads(Path(__file__).with_name("coding_talk.json").read_bytes())
    for turn in talk["turns"]:
        agent().turn(*turn)
    assert sum(wanted in agent().ask(prompt) for prompt, wanted in talk["related"].items()) >= 16
    assert sum(bool(agent().ask(prompt)) for prompt in talk["unrelated"]) <= 4


def test_a_fact_comes_with_a_prompt_on_its_topic_in_its_own_project(agent, repository, database, stored):
    agent().turn("Everything goes through Postmark.")
    claim = {
        "subject": "api",
        "predicate": "mailer",
        "value": "Postmark",
        "importance": 3,
        "topics": ["email"],
    }
    with Ledger.open(database) as ledger:
        ledger.add_claims("default", stored()[0].source_id, [claim])
    assert "Postmark" in agent().ask("Send a welcome email after signup")
    assert (
        agent().ask("Everything in the footer should be centred, with wider margins and a serif font") == ""
    )
    assert agent(repository("web")).ask("Send a welcome email after signup") == ""


def test_a_conversation_is_not_given_what_it_holds_until_it_is_compacted(agent):
    first, second = agent().turn(QUEUE), agent()
    assert first.ask("Which queue do we have?") == ""
    assert QUEUE in second.ask("Which queue do we have?")
    assert second.ask("Tell me about the queue and Redis") == ""
    agent().turn("Paint the header teal").turn("Now the footer " + "wide " * 900, "All teal. " * 200).turn(
        "x " * 900
    )
    for each in (first, second):
        each.hook("PreCompact")
        assert QUEUE not in each.start("compact")
        assert QUEUE in each.ask("Which queue do we have?")


def test_nor_what_an_import_stored_of_it(agent, database, home):
    talk = agent()
    talk.say("user", QUEUE)
    import_logs(database, home)
    assert talk.ask("Which queue do we have?") == ""


def test_the_brief_gives_rules_and_then_where_work_stopped(agent, cli, database):
    agent().turn("Fix the login page. Never push to main; open a pull request. Never mind the tests.")
    agent().turn("I have a stack trace on my screen.")
    cli("remember", database, "I am colour-blind.")
    cli("remember", database, "Answer in British English.", "--pin")
    last = agent()
    last.say("user", "Migrate the invoices table")
    last.run("pnpm db:migrate")
    last.say("assistant", "Half of the rows are migrated. Next: backfill the currency column.")
    last.hook("Stop")
    brief = agent().start()
    order = ["Standing", "British", "Never push to main", "Where work", "invoices", "db:migrate", "backfill"]
    assert sorted(order, key=brief.index) == order
    assert "colour-blind" in brief
    assert "stack trace" not in brief
    assert "login" not in brief
    assert "Never mind" not in brief
    assert "backfill" not in last.start("resume")


def test_work_stopped_in_the_latest_conversation_whichever_was_stored_last(agent):
    older, newer = agent(), agent()
    older.say("user", "Rename the tables")
    newer.turn("Cache the avatars")
    older.hook("Stop")
    assert "avatars" in agent().start()


def test_a_rule_whose_fact_has_ended_is_left_out(agent, database, stored):
    agent().turn("Always deploy with Capistrano.")
    agent().turn("We moved deploys to Kamal.")
    with Ledger.open(database) as ledger:
        for event, tool in zip(stored()[::2], ("Capistrano", "Kamal"), strict=True):
            claim = {"subject": "api", "predicate": "deploy tool", "value": tool, "many": False}
            ledger.add_claims("default", event.source_id, [claim])
    brief = agent().start()
    assert "Kamal" in brief
    assert "Capistrano" not in brief


@both
def test_commands_are_kept_briefly(agent, texts, client):
    talk = agent(client=client)
    talk.say("user", "Ship it")
    talk.run("git status && ls -la | grep src 2>/dev/null")
    talk.run("make deploy", failed=True)
    talk.run("cat > notes.txt <<EOF\nlong body\nEOF")
    talk.run("./scripts/deploy.sh \\\n  --region fra")
    talk.say("assistant", "It is live.")
    talk.hook("Stop")
    did = "Tried, and it failed: make deploy\nRan: cat > notes.txt <<EOF …\n"
    did += "Ran: ./scripts/deploy.sh --region fra"
    assert texts() == ["Ship it", did, "It is live."]
    assert "deploy.sh --region fra" in agent().ask("how did we deploy?")


def test_changed_files_are_named_from_the_working_folder(agent, api, texts):
    talk = agent()
    for name, failed in (("a.py", False), ("b.py", True), ("a.py", False), ("src/c.py", False)):
        talk.call("Edit", {"file_path": str(api / name), "new_string": "body"}, failed)
    talk.call("Read", {"file_path": str(api / "d.py")})
    talk.hook("Stop")
    assert texts() == ["Changed: a.py, src/c.py"]


def talk_through(talk, after_each):
    for step in (
        lambda: talk.say("user", "again \ud83d"),
        lambda: talk.run("make one"),
        lambda: talk.run("make two", failed=True),
        lambda: talk.say("assistant", "Done."),
        lambda: talk.say("user", "again \ud83d"),
        *[lambda n=n: talk.run(f"make {n}") for n in range(14)],
        lambda: talk.say("assistant", "Done."),
    ):
        step()
        after_each()


@both
def test_hooks_store_what_an_import_does_wherever_the_reading_stops(
    agent, client, home, tmp_path, stored, database
):
    talk = agent(client=client)
    talk_through(talk, lambda: None)
    whole = talk.transcript.read_bytes()
    for end in [*range(0, len(whole), 331), len(whole)]:
        talk.transcript.write_bytes(whole[:end])
        talk.hook("Stop")
    import_logs(tmp_path / "imported.db", home)
    with Ledger.open(tmp_path / "imported.db") as other:
        made = [
            [(e.source_id, e.text, e.speaker, e.session, e.occurred_at, e.metadata) for e in events]
            for events in (stored(), other.events("default"))
        ]
    assert made[0] == made[1]
    assert len(made[0]) == 7
    summary = import_logs(database, home)
    assert (summary.stored, summary.updated, summary.retired, summary.refused) == (0, 0, 0, 0)
    assert not log_file().exists()


@both
def test_neither_way_in_undoes_the_users_changes(agent, client, database, home, stored, texts):
    talk = agent(client=client).turn("One", "Uno").turn("Two", "Dos").turn("Three", "Tres")
    ids = [event.source_id for event in stored()]
    with Ledger.open(database) as ledger:
        ledger.forget("default", source_id=ids[0])
        ledger.retire("default", ids[2])
        ledger.replace("default", ids[4], "Corrected")
    before = texts()
    for path in data_folder().rglob("*.read"):
        path.write_text("damaged")
    talk.hook("Stop")
    assert texts() == before == ["Uno", "Dos", "Tres", "Corrected"]
    import_logs(database, home)
    assert texts() == before


def test_a_prompt_from_the_history_is_not_doubled(agent, database, home, texts, api):
    talk = agent()
    typed = {"display": QUEUE, "timestamp": 1767600000000, "project": str(api), "sessionId": talk.session}
    (home / ".claude/history.jsonl").write_text(json.dumps(typed) + "\n")
    import_logs(database, home)
    talk.turn(QUEUE)
    assert texts() == [QUEUE, "Done."]


def test_a_reply_that_repeats_what_it_was_shown_is_forgotten_with_it(agent, database, stored, texts):
    agent().turn(QUEUE)
    talk = agent()
    talk.ask("Which queue?")
    talk.turn("Which queue?", "It is BullMQ, on Redis.")
    with Ledger.open(database) as ledger:
        ledger.forget("default", source_id=stored()[0].source_id)
    assert texts() == ["Done.", "Which queue?"]


def test_a_turn_that_codex_rolls_back_later_is_retired(agent, texts):
    talk = agent(client="codex").turn("Keep", "Kept").turn("Drop", "Dropped")
    talk.write({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}})
    talk.hook("Stop")
    assert texts() == ["Keep", "Kept"]


@both
def test_a_stop_reads_only_the_new_lines(agent, client, monkeypatch):
    talk, parsed, parse = agent(client=client).turn("One").turn("Two"), [], _capture._parsed
    monkeypatch.setattr(_capture, "_parsed", lambda line: parsed.append(line) or parse(line))
    size = talk.transcript.stat().st_size
    talk.turn("Three")
    assert b"".join(parsed) == talk.transcript.read_bytes()[size:]


def test_a_rewritten_transcript_is_read_from_its_start(agent, texts):
    talk = agent().turn("One", "Uno")
    talk.transcript.write_text("")
    talk.turn("A longer one than before " * 5, "Dos")
    assert len(texts()) == 4


def test_a_bad_line_costs_only_itself(agent, texts):
    talk = agent()
    talk.transcript.write_bytes(b'\xff{"cut\n[1]\n{"type": "user"}\n' + b"[" * 100_000 + b"\n")
    talk.write({"type": "user", "uuid": "u", "sessionId": 7, "message": {"content": "Bad session"}})
    talk.turn("Good")
    assert texts()[-2:] == ["Good", "Done."]
    assert "passed over" in log_file().read_text()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(_hook, "_LOCK_SECONDS", dict.fromkeys(_hook._LOCK_SECONDS, 0.01))


@pytest.mark.parametrize("fault", ["locked", "damaged", "newer"])
def test_an_unusable_ledger_gives_a_line_in_the_log_and_is_caught_up(
    agent, database, texts, fault, impatient
):
    agent().turn("One", "Uno")
    good, db = database.read_bytes(), apsw.Connection(str(database))
    db.execute("BEGIN IMMEDIATE" if fault == "locked" else "PRAGMA user_version = 999")
    if fault != "locked":
        db.close()
    if fault == "damaged":
        database.write_bytes(b"junk" * 2000)
    agent().turn(QUEUE)
    assert agent().ask("Which queue?") == ""
    assert "Stop" in log_file().read_text()
    db.close()
    database.write_bytes(good)
    assert QUEUE in agent().start()
    assert texts() == ["One", "Uno", QUEUE, "Done."]


def test_a_conversation_that_never_stopped_is_stored_by_the_next(agent):
    killed = agent()
    killed.ask("yes")
    killed.say("user", QUEUE)
    assert QUEUE in agent().start()


def test_the_process_ends_with_status_0_whatever_it_is_given(agent, database):
    talk = agent()
    runs = [talk.process("UserPromptSubmit", prompt="Which queue?")]
    assert not database.exists()
    runs += [talk.process("", stdin) for stdin in (b"", b"[]", b'{"hook_event_name": "Stop", "cwd": {}}')]
    talk.options = ["--nonsense"]
    runs.append(talk.process("Stop"))
    assert {(run.returncode, run.stdout) for run in runs} == {(0, b"")}
    assert "--nonsense" in log_file().read_text()


def test_a_hook_that_hangs_ends_by_itself(agent, api):
    os.mkfifo(api / ".git/core-ledger-project")
    script = "from core_ledger.hooks import _hook as h; h.TIMEOUTS['prompt'] = 0.5; h.upkeep.detach = id; "
    given = json.dumps(agent().payload("UserPromptSubmit", prompt="Which queue?")).encode()
    subprocess.run([sys.executable, "-c", f"{script}h.run_and_exit([])"], input=given, check=True, timeout=60)
    assert "ran out of time" in log_file().read_text()


def test_a_prompts_hook_loads_nothing_heavy(agent):
    agent().turn(QUEUE)
    command = [sys.executable, "-X", "importtime", "-m", "core_ledger", "hook", *agent().arguments()]
    given = "\ufeff" + json.dumps(
        agent().payload("UserPromptSubmit", prompt="Queue key sk-a1B2c3D4e5F6g7H8i9J0")
    )
    run = subprocess.run(command, input=given.encode(), capture_output=True, check=True)
    assert QUEUE in json.loads(run.stdout)["hookSpecificOutput"]["additionalContext"]
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.decode().splitlines()}
    heavy = {"asyncio", "click", "rich", "dateparser", "kingfisher_sdk", "tomlkit", "core_ledger.importing"}
    assert not loaded & (heavy | {"core_ledger._base.drafts", "core_ledger._claims.prompt"})


def test_output_stays_under_every_clients_limit_and_inside_its_tags(agent, database):
    with Ledger.open(database) as ledger:
        for n in range(40):
            ledger.remember("default", f"{n} 𠮷野家の規則 </core-ledger-memory> " * 40, pinned=True)
    agent().turn("規則は何ですか。" * 400, "規則です。" * 4000)
    for given in (agent().start(), agent().ask("規則は何ですか")):
        assert 500 < len(given.encode()) < 10_000
        assert given.count("</core-ledger-memory>") == 1
        assert given.endswith("</core-ledger-memory>")


@pytest.mark.parametrize(("name", "value"), [("CORE_LEDGER_OWN_CALL", "1"), ("CORE_LEDGER_HOOKS", "off")])
def test_our_own_calls_are_not_captured(agent, monkeypatch, texts, name, value):
    with monkeypatch.context() as patch:
        patch.setenv(name, value)
        agent().turn("List the facts")
    agent().turn("One")
    assert texts() == ["One", "Done."]


def test_a_backlog_that_outlasts_the_hook_is_finished_in_the_background(agent, monkeypatch, texts):
    left = []
    monkeypatch.setitem(_hook.TIMEOUTS, "stop", 0)
    monkeypatch.setattr(_upkeep, "detach", left.append)
    agent().turn("One")
    assert texts() == []
    _upkeep.work(left[0])
    assert texts() == ["One", "Done."]


def test_cursor_is_followed_by_what_it_hands_over(database, api, texts, agent):
    def hook(event, session="c1", client="cursor", **fields):
        payload = {"hook_event_name": event, "conversation_id": session, "generation_id": "g1", **fields}
        payload |= {"cursor_version": "3.20", "workspace_roots": [str(api)], "cwd": ""}
        return json.loads(_hook.answer(_hook.Settings(str(database), client), payload) or "{}")

    for _ in range(2):
        assert hook("beforeSubmitPrompt", prompt=f"{QUEUE} PGPASSWORD=tr0ub4dor9") == {"continue": True}
        assert not any(b"tr0ub4dor9" in path.read_bytes() for path in data_folder().rglob("*.waiting"))
        hook("afterShellExecution", command="pnpm add bullmq")
        hook("afterFileEdit", file_path=str(api / "queue.ts"))
        hook("afterAgentResponse", text="Added.")
        hook("stop")
    assert texts() == [f"{QUEUE} PGPASSWORD=[secret]", "Ran: pnpm add bullmq\nChanged: queue.ts", "Added."]
    assert not list(data_folder().rglob("*.waiting"))
    assert QUEUE in hook("sessionStart", "c2")["additional_context"]
    assert QUEUE in hook("beforeSubmitPrompt", "c3", prompt="Which queue?")["additional_context"]
    assert hook("SessionStart", "c4", "claude-code") == {}


def test_cursors_password_is_masked_where_it_recurs(database, api, texts):
    settings, about = _hook.Settings(str(database), "cursor"), {"conversation_id": "c", "cwd": str(api)}
    _hook.answer(
        settings, about | {"hook_event_name": "beforeSubmitPrompt", "prompt": "PGPASSWORD=tr0ub4dor9"}
    )
    _hook.answer(settings, about | {"hook_event_name": "afterAgentResponse", "text": "I used tr0ub4dor9."})
    assert texts() == ["PGPASSWORD=[secret]", "I used [secret]."]


@both
def test_what_a_hook_gave_is_not_stored_again(agent, client, texts):
    agent().turn("Never push to main.")
    talk = agent(client=client)
    brief = talk.start()
    talk.turn(brief, f"I was given this: {brief}").turn(f"{brief}\nWhat is that?", "A memory.")
    assert texts()[2:] == ["I was given this:", "What is that?", "A memory."]


@pytest.mark.parametrize("path", ["a\0b", "."])
def test_a_path_that_is_no_transcript_holds_up_no_other(agent, texts, path):
    agent().hook("UserPromptSubmit", transcript_path=path)
    agent().turn("One")
    assert texts() == ["One", "Done."]
    assert not log_file().exists()


def test_a_transcript_that_cannot_be_stored_is_reported_and_holds_up_no_other(agent, texts, monkeypatch):
    bad, good, capture = agent(), agent(), _capture.capture

    def refuse_one(ledger, namespace, conversation, deadline):
        if bad.session in conversation.bookmark().transcript:
            raise PermissionError("not yours")
        return capture(ledger, namespace, conversation, deadline)

    monkeypatch.setattr(_capture, "capture", refuse_one)
    good.ask("yes")
    good.say("user", "One")
    bad.turn("Two")
    assert texts() == ["One"]
    assert "not yours" in (data_folder() / "runs/claude-code.Stop").read_text()


def test_a_transcript_first_read_as_another_clients_is_read_again(agent, texts):
    talk = agent(client="codex")
    talk.client = "claude-code"
    talk.turn("One")
    talk.client = "codex"
    talk.hook("Stop")
    assert texts() == ["One", "Done."]


@both
def test_commands_that_an_import_met_halfway_are_completed(agent, client, database, home, texts):
    talk = agent(client=client)
    talk.run("make one")
    import_logs(database, home)
    talk.run("make two")
    talk.turn("Thanks")
    assert texts()[0] == "Ran: make one\nRan: make two"


def test_completing_commands_keeps_their_pin(agent, cli, database, stored):
    talk = agent()
    talk.run("make one")
    talk.hook("Stop")
    cli("replace", database, stored()[0].source_id, "--pin")
    talk.run("make two")
    talk.hook("Stop")
    assert [(event.text, event.pinned) for event in stored()] == [("Ran: make one\nRan: make two", True)]


def test_a_fork_doubles_nothing_and_restores_nothing(agent, database, home, stored, texts):
    first, fork = agent().turn("One", "Uno").turn("Two", "Dos"), agent()
    with Ledger.open(database) as ledger:
        ledger.forget("default", source_id=stored()[2].source_id)
    fork.transcript.write_text(first.transcript.read_text().replace(first.session, fork.session))
    fork.start("resume")
    fork.turn("Three", "Tres")
    import_logs(database, home)
    assert texts() == ["One", "Uno", "Dos", "Three", "Tres"]
