"""Named values that belong to the whole file."""

import apsw


def get(db: apsw.Connection, name: str) -> str | None:
    value: str | None = db.execute("SELECT value FROM settings WHERE name = ?", (name,)).get
    return value


def put(db: apsw.Connection, name: str, value: str) -> None:
    db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, value))
