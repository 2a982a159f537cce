"""Changing and browsing events from the shell, and what the shell must leave alone."""

import io
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import click
import pytest

from core_ledger import Ledger
from core_ledger._base.local_time import LocalTime
from core_ledger._revising import revise
from core_ledger.cli import _options, main


def shown(run, source_id):
    return json.loads(run("show", "m.db", source_id, "--json").stdout)


def listed(run, *options):
    return [line.split("\t")[0] for line in run("list", "m.db", *options).stdout.splitlines()]


def test_replace_keeps_what_is_left_out_and_history_keeps_the_rest(run):
    fields = ["--speaker", "Ana", "--pin", "--metadata", "a=1", "--claim", "Ana", "city", "Lisbon"]
    run("remember", "m.db", "I live in Lisbon.", "--source-id", "home", "--at", "2025-01-01", *fields)
    assert run("replace", "m.db", "home", "--metadata", "b=2").stdout == "version 2\n"
    assert "Lisbon" in run("claims", "m.db").stdout
    run("replace", "m.db", "home", "-", "--if-version", "2", input="I live in Porto.\r\n")
    assert "version 3" in run("replace", "m.db", "home", "Oslo", "--if-version", "2", status=2).stderr
    run("replace", "m.db", "home", " ", status=2)
    event = shown(run, "home")
    assert (event["text"], event["speaker"], event["pinned"]) == ("I live in Porto.\r\n", "Ana", True)
    assert event["metadata"] == {"a": 1, "b": 2}
    assert run("claims", "m.db").stdout == ""
    brief = run("brief", "m.db").stdout
    assert ("Porto" in brief, "Lisbon" in brief) == (True, False)
    first, _, third = run("history", "m.db", "home").stdout.splitlines()
    assert (first, third[0]) == ("1\t2025-01-01\tI live in Lisbon.", "3")
    assert "nothing was replaced" in run("replace", "m.db", "hoem", "I live in Faro.").stderr


def test_changes_made_at_once_all_stand(tmp_path):
    with Ledger.open(tmp_path / "m.db") as ledger, ThreadPoolExecutor(8) as pool:
        ledger.remember("n", "words", source_id="a")
        rest = {"if_version": None, "occurred_at": None, "expires_at": None}
        list(
            pool.map(lambda key: revise(ledger, "n", "a", LocalTime(), metadata={key: 1}, **rest), "abcdefgh")
        )
        assert sorted(ledger.expand("n", "a").metadata) == list("abcdefgh")


def test_list_filters_and_pages_and_forget_takes_the_same_filters(run):
    for day in range(1, 6):
        fields = ["--source-id", f"d{day}", "--at", f"2025-01-0{day}T23:00", "--metadata", f"size={day}"]
        run("remember", "m.db", "long " * 100, *fields, *["--pin"] * (day == 2))
    assert "has passed" in run("remember", "m.db", "Gone.", "--expires-at", "2020-01-01").stderr
    assert listed(run, "--limit", "0") == ["d5", "d4", "d3", "d2", "d1"]
    assert "--after 'd4'" in run("list", "m.db", "--limit", "2").stderr
    assert listed(run, "--limit", "2", "--after", "d4") == ["d3", "d2"]
    assert listed(run, "--since", "2025-01-02", "--until", "2025-01-03", "--oldest-first") == ["d2", "d3"]
    assert listed(run, "--metadata", 'size={"$gt": 4}') == ["d5"]
    assert run("list", "m.db", "--pinned").stdout.endswith("long …\n")
    assert json.loads(run("list", "m.db", "--pinned", "--json").stdout) == [shown(run, "d2")]
    run("forget", "m.db", "d1", "--before", "2030-01-01", status=2)
    assert run("forget", "m.db", "--expired").stdout == "forgot 1 event\n"
    assert run("forget", "m.db", "--expired").stdout == "forgot 0 events\n"
    run("forget", "m.db", "--before", "2025-01-04", "--metadata", 'size={"$ne": 2}')
    assert listed(run) == ["d5", "d4", "d2"]


@pytest.mark.parametrize(("zone", "hour"), [("America/Los_Angeles", 21), ("Asia/Tokyo", 7)])
@pytest.mark.parametrize("told", [False, True])
def test_days_and_times_are_the_machines_unless_told(run, machine_zone, zone, hour, told):
    machine_zone("Europe/Lisbon" if told else zone)
    option = ["--timezone", zone] * told
    for day, dish in ((8, "soup"), (9, "curry"), (10, "pasta")):
        at = f"2025-07-{day:02}T{hour:02}:00"
        run("remember", "m.db", f"I cooked {dish}.", "--source-id", dish, "--at", at, *option)
    assert shown(run, "curry")["occurred_at"] == datetime(2025, 7, 9, hour, tzinfo=ZoneInfo(zone)).isoformat()
    answer = run(
        "recall", "m.db", "What did I cook yesterday?", "--now", "2025-07-10T22:00", "--json", *option
    )
    items = json.loads(answer.stdout)["items"]
    assert max(items, key=lambda item: item["trace"]["parts"].get("dates", 0))["source_id"] == "curry"
    for _ in range(2):
        run("remember", "m.db", "Just now.", "--source-id", "now", "--expires-at", "2999-01-01", *option)
    run("remember", "m.db", "For ever.", "--expires-at", "9999-12-31", *option)
    event = shown(run, "now")
    assert (
        datetime.fromisoformat(event["occurred_at"]).utcoffset() == datetime.now(ZoneInfo(zone)).utcoffset()
    )
    assert datetime.fromisoformat(event["expires_at"]).astimezone(ZoneInfo(zone)).hour == 23


def test_the_machines_zone_follows_its_changes_of_clock(machine_zone):
    machine_zone("America/New_York")
    for start in (datetime(2025, 3, 9, tzinfo=UTC), datetime(2025, 11, 2, tzinfo=UTC)):
        for moment in (start + timedelta(minutes=30 * step) for step in range(24)):
            expected = moment.astimezone(ZoneInfo("America/New_York"))
            assert moment.astimezone(LocalTime().zone).isoformat() == expected.isoformat()


def test_on_windows_text_is_stored_as_typed_and_only_paths_are_expanded(run, tmp_path, monkeypatch):
    monkeypatch.setenv("NAME", "m")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(_options, "sys", SimpleNamespace(platform="win32"))
    for name in ("a.txt", "b.txt"):
        Path(name).write_text(f"The file {name}.")
    texts = ["~/notes", "It costs $NAME.", "*.txt"]
    for arguments in (*(["remember", "~/$NAME.db", text] for text in texts), ["import", "m.db", "~/*.txt"]):
        monkeypatch.setattr(sys, "argv", ["core-ledger", *arguments])
        main.main(prog_name="core-ledger", standalone_mode=False)
    with Ledger.open("m.db", create=False) as ledger:
        assert [event.text for event in ledger.events("default")] == [
            *texts,
            "The file a.txt.",
            "The file b.txt.",
        ]


def test_endless_standard_input_is_refused_at_the_limit(run):
    class Endless(io.RawIOBase):
        given = 0

        def readable(self):
            return True

        def readinto(self, buffer):
            self.given += len(buffer)
            assert self.given < 60_000_000
            buffer[:] = b"y" * len(buffer)
            return len(buffer)

    result = run("remember", "m.db", "-", input=io.BufferedReader(Endless()), status=2)
    assert "50,000,000 characters" in result.stderr
    assert "not UTF-8" in run("remember", "m.db", "-", input="café".encode("latin-1"), status=2).stderr
    assert not Path("m.db").exists()


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Tokyo"])
@pytest.mark.parametrize("times", [("T21:00", "T07:00"), ("", "")])
def test_a_bare_date_in_as_of_is_a_day_in_the_users_zone(run, machine_zone, zone, times):
    machine_zone(zone)
    for day, city, at in ((4, "Porto", times[0]), (5, "Oslo", times[1])):
        claim = ["--claim", "Ana", "lives_in", city]
        run("remember", "m.db", f"Ana moved to {city}.", "--at", f"2026-03-0{day}{at}", *claim)
    for command in (["recall", "m.db", "Where does Ana live?"], ["claims", "m.db"], ["profile", "m.db"]):
        told = run(*command, "--as-of", "2026-03-04").stdout
        assert ("Porto" in told, "Oslo" in told) == (True, False)


def test_a_zone_given_as_a_rule_serves(machine_zone):
    machine_zone("JST-9")
    assert LocalTime().now().utcoffset() == timedelta(hours=9)
