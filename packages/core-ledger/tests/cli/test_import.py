import shutil
from pathlib import Path

CHAT = "23/11/2025, 10:00 - Ruta: Climb on Sunday?\n24/11/2025, 10:01 - Idris: Yes \x1b[31m\n"


def test_a_dry_run_shows_the_plan_and_makes_no_file(run):
    Path("chat.txt").write_text(CHAT)
    assert run("import", "m.db", "chat.txt", "--dry-run").stdout.splitlines() == [
        "format: whatsapp (1 file)",
        "dates: 2025-11-23 to 2025-11-24",
        "  2025-11-23T10:00:00+00:00  [chat]  Ruta: Climb on Sunday?",
        "  2025-11-24T10:01:00+00:00  [chat]  Idris: Yes \\x1b[31m",
        "dry run, nothing written; it would have stored 2, skipped 0, refused 0",
    ]
    assert not Path("m.db").exists()


def test_a_dry_run_does_not_upgrade_the_ledger(run):
    sample = Path(__file__).parents[1] / "samples" / "ledger-2.db"
    shutil.copy(sample, "m.db")
    Path("chat.txt").write_text(CHAT)
    assert "would upgrade" in run("import", "m.db", "chat.txt", "--dry-run").stderr
    assert Path("m.db").read_bytes() == sample.read_bytes()


def test_an_empty_path_is_named(run):
    Path("chat.txt").write_text(CHAT)
    assert "path of the ledger is empty" in run("import", "", "chat.txt", status=2).stderr
