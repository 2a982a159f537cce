"""Random edits, moves, user's changes and imports, held against a plain model.

The model knows what the importer has to work out: which file is which, and which paragraph.
"""

import hashlib
import random
from dataclasses import dataclass, field

import pytest

from core_ledger import Ledger
from core_ledger.importing import import_files

PAST, FUTURE = "2001-01-01", "2999-01-01"


@dataclass(eq=False)
class Paragraph:
    tag: str
    edits: int = 0
    heading: str = ""
    imported: str | None = None
    """Its words at the last import; None if the file did not hold it then."""
    last: str | None = None
    """Its words at the last import that held it."""
    shown: str | None = None
    """The words of the event, unless that is ended."""
    ended: str | None = None
    source_id: str | None = None
    expiring: bool = False

    @property
    def words(self):
        return f"{self.tag} {hashlib.sha256(self.tag.encode()).hexdigest()[:24]} v{self.edits}"


@dataclass(eq=False)
class File:
    name: str
    paragraphs: list[Paragraph] = field(default_factory=list)
    changes: int = 0


class World:
    def __init__(self, folder, seed):
        self.random, self.folder, self.notes = random.Random(seed), folder, folder / "notes"
        self.ledger = Ledger.open(":memory:")
        self.files, self.paragraphs, self.removed, self.erased, self.moving = [], [], [], [], []

    def new_paragraph(self):
        self.paragraphs.append(Paragraph(f"p{len(self.paragraphs)}x"))
        return self.paragraphs[-1]

    def free_name(self):
        names = {f"{folder}{stem}.md" for folder in ("", "a/", "b/") for stem in ("todo", "log", "plan")}
        return self.random.choice(sorted(names - {file.name for file in self.files}))

    def some_paragraph(self):
        """No file is known again once most of it has changed, so two changes must do between imports."""
        files = [file for file in self.files if file.changes < 2 and len(file.paragraphs) >= 5]
        if not files:
            return None, None
        file = self.random.choice(files)
        file.changes += 1
        return file, self.random.choice([each for each in file.paragraphs if each not in self.moving])

    def some_event(self):
        shown = [each for each in self.paragraphs if each.shown]
        return self.random.choice(shown) if shown else None

    # What happens to the files

    def create(self):
        if len(self.files) < 4:
            self.files.append(File(self.free_name(), [self.new_paragraph() for _ in range(6)]))

    def insert(self):
        file = self.random.choice(self.files)
        file.paragraphs.insert(self.random.randrange(len(file.paragraphs)), self.new_paragraph())

    def edit(self):
        _, paragraph = self.some_paragraph()
        # One that returns in other words is a new paragraph, which the last test here holds.
        if paragraph and paragraph.ended != "forgotten" and (paragraph.imported or not paragraph.last):
            paragraph.edits += 1

    def remove(self):
        file, paragraph = self.some_paragraph()
        if paragraph and len(file.paragraphs) > 5:
            file.paragraphs.remove(paragraph)
            self.removed.append((file, paragraph))

    def put_back(self):
        if self.removed:
            file, paragraph = self.removed.pop()
            paragraph.edits = int(paragraph.last.rpartition("v")[2]) if paragraph.last else 0
            file.paragraphs.append(paragraph)

    def transfer(self):
        file, paragraph = self.some_paragraph()
        if paragraph and len(file.paragraphs) > 5 and paragraph.words == paragraph.imported:
            file.paragraphs.remove(paragraph)
            self.random.choice(self.files).paragraphs.append(paragraph)
            paragraph.heading = ""
            self.moving.append(paragraph)

    def retitle(self):
        paragraph = self.random.choice(self.random.choice(self.files).paragraphs)
        if paragraph not in self.moving:
            paragraph.heading = self.random.choice(["", "# Plans\n", "## Done\n\n", "## 2026-03-04\n"])

    def shuffle(self):
        self.random.shuffle(self.random.choice(self.files).paragraphs)

    def move(self):
        self.random.choice(self.files).name = self.free_name()

    def swap(self):
        one, other = self.random.choice(self.files), self.random.choice(self.files)
        one.name, other.name = other.name, one.name

    # What the user does

    def forget(self):
        if paragraph := self.some_event():
            self.ledger.forget("default", source_id=paragraph.source_id)
            paragraph.shown, paragraph.ended = None, "forgotten"
            paragraph.edits = int(paragraph.last.rpartition("v")[2])
            self.erased.append(paragraph.tag)

    def correct(self):
        if paragraph := self.some_event():
            paragraph.shown = f"{paragraph.tag} put right {self.random.random()}"
            old = self.ledger.expand("default", paragraph.source_id)
            kept = self.random.choice([{}, {"metadata": old.metadata, "session": old.session}])
            self.ledger.replace("default", old.source_id, paragraph.shown, expires_at=old.expires_at, **kept)

    def retire(self):
        if paragraph := self.some_event():
            self.ledger.retire("default", paragraph.source_id)
            paragraph.shown, paragraph.ended = None, "retired"

    def expire(self):
        if paragraph := self.some_event():
            fields = self.ledger.expand("default", paragraph.source_id).to_mapping()
            fields |= {"expires_at": self.random.choice([PAST, FUTURE]), "recorded_at": None}
            fields.pop("version", None)
            self.ledger.replace_many("default", [fields])
            paragraph.expiring = True
            if fields["expires_at"] == PAST:
                paragraph.shown, paragraph.ended = None, "expired"

    def export_and_restore(self):
        self.ledger.export(self.folder / "export.jsonl", overwrite=True)
        self.ledger.close()
        self.ledger = Ledger.open(":memory:")
        if self.random.random() < 0.5:  # A ledger in use has a salt of its own.
            self.ledger.forget("other", source_id=self.ledger.remember("other", "gone"))
        assert import_files(self.ledger, self.folder / "export.jsonl").refusals == []

    # Importing

    def import_(self):
        for path in list(self.notes.rglob("*.md")):
            path.unlink()
        for file in self.files:
            (self.notes / file.name).parent.mkdir(parents=True, exist_ok=True)
            (self.notes / file.name).write_text("\n\n".join(p.heading + p.words for p in file.paragraphs))
            file.changes = 0
        self.moving = []
        assert import_files(self.ledger, self.notes).refusals == []
        held = [paragraph for file in self.files for paragraph in file.paragraphs]
        for paragraph in self.paragraphs:
            self.expect(paragraph, paragraph.words if paragraph in held else None)
        self.check()
        mark = self.ledger.mark("default")
        import_files(self.ledger, self.notes)
        assert self.ledger.mark("default") == mark

    @staticmethod
    def expect(paragraph, now):
        if paragraph.ended in ("forgotten", "expired"):
            pass
        elif now is None:
            if paragraph.imported and paragraph.shown == paragraph.imported:
                paragraph.shown, paragraph.ended = None, "removed"
        elif now != paragraph.last or paragraph.ended == "removed":
            paragraph.shown, paragraph.ended = now, None
        paragraph.imported = now
        if now:
            paragraph.last = now

    def check(self):
        events = list(self.ledger.events("default"))
        shown = {each.shown: each for each in self.paragraphs if each.shown}
        assert sorted(event.text.rpartition("\n")[2] for event in events) == sorted(shown)
        homes = {paragraph: file.name for file in self.files for paragraph in file.paragraphs}
        for event in events:
            paragraph = shown[event.text.rpartition("\n")[2]]
            assert paragraph.source_id in (None, event.source_id)
            assert (event.expires_at is not None) == paragraph.expiring
            paragraph.source_id = event.source_id
            if paragraph.shown == paragraph.imported:
                assert event.text == paragraph.heading + paragraph.words
                assert event.metadata["file"].endswith(f"notes/{homes[paragraph]}")


STEPS = {
    "create": 1, "insert": 2, "edit": 4, "remove": 3, "put_back": 2, "retitle": 2, "shuffle": 1, "move": 3,
    "swap": 1, "forget": 2, "correct": 2, "retire": 1, "expire": 2, "export_and_restore": 1, "import_": 6,
    "transfer": 4,
}  # fmt: skip


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[] if n < 12 or n == 76 else pytest.mark.slow) for n in range(300)]
)
def test_the_ledger_follows_the_model(tmp_path, seed):
    world = World(tmp_path, seed)
    try:
        for step in ["create", "create", *world.random.choices(list(STEPS), STEPS.values(), k=45), "import_"]:
            print(step)
            getattr(world, step)()
        world.ledger.export(tmp_path / "export.jsonl", overwrite=True)
        assert not any(tag in (tmp_path / "export.jsonl").read_text() for tag in world.erased)
    finally:
        world.ledger.close()


def test_a_paragraph_like_one_that_an_earlier_import_removed_inherits_nothing(tmp_path, ledger):
    note, rest = tmp_path / "todo.md", "Water the ferns.\n\nOil the gate.\n\nSort the post."
    note.write_text(f"{rest}\n\nCall the dentist about the crown on Monday.")
    import_files(ledger, note)
    *_, old = ledger.events("default")
    ledger.replace("default", old.source_id, old.text, metadata=old.metadata, expires_at=FUTURE)
    for text in (rest, f"{rest}\n\nCall the dentist about the crown on Friday."):
        note.write_text(text)
        import_files(ledger, note)
    (new,) = (event for event in ledger.events("default") if "Friday" in event.text)
    assert (new.source_id != old.source_id, new.version, new.expires_at) == (True, 1, None)
