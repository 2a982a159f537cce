"""Capsules inside stored text."""

import json

import pytest

from core_ledger._text.recalled import own_spans

CAPSULE = "# 2026-03-02\n[1] Ana: I ride a Dawes.\nIt is green.\n# 2026-04-01\n[2 former] Ana: It has a bell."
LIST = "# 2026-03-02\n[1] Oil the Dawes\n\nIt squeaks.\n[2] Call the dentist"
NESTED = "# undated\n[1] user: <memory>\n\\# 2026-03-02\n\\[1] Ana: I ride a Dawes.\n</memory>\nAnd tyres?"


@pytest.mark.parametrize(
    ("text", "own"),
    [
        (CAPSULE, []),
        (f"Known: {CAPSULE}\nWhich bike?", ["Known:", "Which bike?"]),
        (f"Hi.\n<memory>\n{CAPSULE}\nA loud one.\n</memory>\nWhich bike?", ["Hi.", "Which bike?"]),
        (f"<memory>\nThis is data.\n{CAPSULE}\n</memory>\nWhich bike?", ["Which bike?"]),
        (f"<all>\nKnown:\n{CAPSULE}\n\nWhich bike?\n</all>", ["<all>\nKnown:", "Which bike?\n</all>"]),
        (f"<memory>\n{NESTED}\n</memory>\nWhich bike?", ["Which bike?"]),
        (f"{CAPSULE}\nFirst?\n{CAPSULE}\nSecond?", ["First?", "Second?"]),
        (f"{CAPSULE}\nWhich bike?".replace("\n", "\r\n"), ["Which bike?"]),
        ("> " + CAPSULE.replace("\n", "\n> ") + "\nWhich bike?", [">", "Which bike?"]),
        (json.dumps({"memory": CAPSULE, "ask": "Which?"}), ['{"memory": "', '", "ask": "Which?"}']),
    ],
)
def test_only_the_writers_own_words_are_left(text, own):
    assert [text[start:end] for start, end in own_spans(text)] == own


@pytest.mark.parametrize("text", ["# 2026-03-02\nRode to work.\n[1] A footnote.", "[1] Ana: no header."])
def test_a_diary_or_a_footnote_is_no_capsule(text):
    assert list(own_spans(text)) == [(0, len(text))]


@pytest.mark.parametrize(
    ("text", "speaker", "is_found"),
    [
        (LIST, None, True),
        (LIST, "user", True),
        (LIST, "system", False),
        (f"<memory>\n{LIST}\n</memory>", None, False),
        (f"{LIST}\nWhich bike?", None, False),
        (CAPSULE, None, False),
    ],
)
def test_a_note_that_is_a_dated_and_numbered_list_is_found(ledger, text, speaker, is_found):
    ledger.remember("n", text, speaker=speaker)
    assert bool(ledger.search("n", "Dawes")) == is_found
