def test_no_memory_gives_nothing(build, chat):
    memory = build("no-memory")
    memory.add("n", chat)
    assert memory.context("n", "greyhound", 1000).text == ""


def test_full_history_is_whole_when_it_fits(build, chat):
    memory = build("full-history")
    memory.add("n", chat)
    lines = [line for line in memory.context("n", "", 5000).text.splitlines() if ": " in line]
    assert lines == [f"{event.speaker}: {event.text}" for event in chat]


def test_full_history_keeps_the_newest_when_it_does_not(build, chat):
    memory = build("full-history")
    memory.add("n", chat)
    assert [item.source_id for item in memory.context("n", "", 50).items] == ["t/59", "t/58"]
    assert memory.context("other", "", 50).text == ""
