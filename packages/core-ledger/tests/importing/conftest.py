import json
from datetime import UTC

import pytest

from core_ledger import Ledger
from core_ledger.importing import ImportOptions, import_files


class Importer:
    """Writes a file and imports it into one ledger."""

    def __init__(self, ledger, folder):
        self.ledger = ledger
        self.folder = folder

    def __call__(self, name, content, namespace=None, **options):
        if isinstance(content, list | dict):
            content = json.dumps(content)
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return import_files(self.ledger, path, namespace, ImportOptions(**options))

    def write(self, files):
        """A list is written as JSON Lines if the name says so."""
        for name, content in files.items():
            if name.endswith(".jsonl"):
                content = "".join(json.dumps(record) + "\n" for record in content)
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content)
            (self.folder / name).write_text(text, encoding="utf-8")

    def path(self, *names, **options):
        paths = [self.folder / name for name in names]
        return import_files(self.ledger, paths, options=ImportOptions(**options))

    @property
    def said(self):
        return [(event.speaker, event.text) for event in self.events]

    def lines(self, name, records, **options):
        return self(name, "".join(json.dumps(record) + "\n" for record in records), **options)

    @property
    def events(self):
        return list(self.ledger.events("default"))

    @property
    def texts(self):
        return [event.text for event in self.events]

    @property
    def times(self):
        return [event.occurred_at.astimezone(UTC).isoformat().removesuffix("+00:00") for event in self.events]


@pytest.fixture
def load(tmp_path):
    with Ledger.open(":memory:") as ledger:
        yield Importer(ledger, tmp_path)
