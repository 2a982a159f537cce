import json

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
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return import_files(self.ledger, path, namespace, ImportOptions(**options))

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
        return [event.occurred_at.isoformat().removesuffix("+00:00") for event in self.events]


@pytest.fixture
def load(tmp_path):
    with Ledger.open(":memory:") as ledger:
        yield Importer(ledger, tmp_path)
