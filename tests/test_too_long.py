from core_ledger.llm._limits import TOO_LONG
from lane_conversations._reader import chat


def test_the_ledger_and_the_reader_know_the_same_words_for_too_long():
    assert TOO_LONG.pattern == chat.TOO_LONG
