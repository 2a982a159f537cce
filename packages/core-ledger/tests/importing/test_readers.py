import pytest

from core_ledger import InvalidInputError

PLUGIN = """
from core_ledger.importing import Message

name = "shouts"

def recognises(document):
    return document.head.startswith("!!")

def read(document):
    for number, line in enumerate(document.lines(), 1):
        yield Message(f"line {number}", line.strip("!\\n"), time="5 Jan 2026")
"""


def install(load, monkeypatch, module, source):
    load.write(
        {
            f"site/{module}.py": source,
            f"site/{module}-1.dist-info/METADATA": f"Name: {module}\nVersion: 1\n",
            f"site/{module}-1.dist-info/entry_points.txt": f"[core_ledger.readers]\nshouts = {module}\n",
        }
    )
    monkeypatch.syspath_prepend(load.folder / "site")


def test_another_package_can_add_a_reader(load, monkeypatch):
    install(load, monkeypatch, "shouting", PLUGIN)
    assert load("a.txt", "!!one\n!!two\n").formats == {"shouts": 1}
    assert (load.texts, load.times[0]) == (["one", "two"], "2026-01-05T00:00:00")
    assert load("b.txt", "three", format="shouts").formats == {"shouts": 1}


@pytest.mark.parametrize(
    ("module", "source"), [("failing", "import absent_module"), ("lacking", "name = 'a'")]
)
def test_a_broken_reader_is_named(load, monkeypatch, module, source):
    install(load, monkeypatch, module, source)
    with pytest.raises(InvalidInputError, match=f"'shouts' .{module}."):
        load("a.txt", "words")
