import json
from collections import Counter

import pytest

from core_lanes.protocols.memory import Event
from lane_conversations import DataError, load


def test_locomo_turns_come_in_session_order_with_captions_and_times(samples):
    [conversation] = load(samples / "locomo.json")
    assert [event.source_id for event in conversation.events] == ["D2:1", "D2:2", "D10:1"]
    text = "I painted this in 2022. [image: a photo of a lake]"
    assert conversation.events[0] == Event("D2:1", text, "Ana", "session_2", "2023-05-08T13:56:00+00:00")
    assert conversation.questions[0].now == "2023-06-02T00:05:00+00:00"


def test_locomo_annotations_are_not_read(samples):
    assert "secret" not in repr(list(load(samples / "locomo.json")))


def test_locomo_evidence_is_repaired_where_certain_and_counted_where_not(samples):
    [conversation] = load(samples / "locomo.json")
    assert [(each.kind, each.evidence, each.answers) for each in conversation.questions] == [
        ("temporal", ("D2:1",), ("2022",)),
        ("multi-hop", ("D2:2", "D10:1"), ("swims, runs",)),
        ("single-hop", ("D10:1",), ("the café",)),
        ("open-domain", (), ("Likely; she paints",)),
        ("adversarial", (), ()),
    ]
    assert conversation.repairs == {
        "dates_without_session": 1,
        "evidence_ids_repaired": 3,
        "evidence_ids_unusable": 2,
        "questions_without_evidence": 1,
    }


def test_longmemeval_is_sorted_made_opaque_and_not_cut_off_at_the_question(samples):
    conversation, abstention = load(samples / "longmemeval.json")
    assert [event.source_id for event in conversation.events] == ["s1/1", "s1/2", "s2/2", "s3/1"]
    assert "answer" not in repr(conversation.events)
    [question] = conversation.questions
    assert (question.evidence, question.now) == (("s1/1", "s3/1"), "2023-05-20T10:00:00+00:00")
    assert conversation.events[-1].occurred_at > question.now
    assert conversation.repairs == {"haystacks_sorted": 1, "empty_turns": 1}
    assert (abstention.questions[0].unanswerable, abstention.questions[0].evidence) == (True, ())


def test_longmemeval_roles_are_read_in_any_case(samples, write):
    content = (samples / "longmemeval.json").read_bytes().replace(b'"user"', b'" User"')
    assert list(load(write(content))) == list(load(samples / "longmemeval.json"))


def test_longmemeval_lists_of_unequal_length_are_refused(samples, write):
    [record, _] = json.loads((samples / "longmemeval.json").read_bytes())
    record["haystack_dates"].pop()
    with pytest.raises(DataError, match="line 1: it has 3 haystack_sessions but 2 haystack_dates"):
        list(load(write([record])))


def test_memoryagentbench_facts_stay_raw_lines(samples):
    [conversation] = load(samples / "memoryagentbench.json")
    assert conversation.dataset == "factconsolidation_sh"
    assert conversation.events[3] == Event("t4", "2. The capital of Avalon is Tintagel.")
    assert conversation.questions[1].answers == ("chess", "Chess960")


def test_memoryagentbench_long_lines_are_cut_between_sentences_and_lose_nothing(write):
    context = " ".join(f"This is sentence number {number}." for number in range(2000))
    [conversation] = load(write([{"context": context, "questions": ["?"], "answers": ["x"]}]))
    texts = [event.text for event in conversation.events]
    assert " ".join(texts) == context
    assert len(texts) == 4
    assert all(len(text) <= 4096 * 4 and text.endswith(".") for text in texts)


def test_memoryagentbench_examples_keep_their_labels(write):
    context = "Examples:\nMy card is lost\nlabel: 7\n\nIs there a fee?\r\nlabel: 12\nA stray line"
    record = {"context": context, "questions": ["?"], "answers": ["7"], "metadata": {"source": "icl_bank"}}
    [conversation] = load(write([record]))
    assert [event.text for event in conversation.events] == [
        "Examples:",
        "My card is lost\nlabel: 7",
        "Is there a fee?\nlabel: 12",
        "A stray line",
    ]


@pytest.mark.parametrize(
    ("ids", "read", "repairs"),
    [
        (["a", "b_abs"], [("multi-session", False), ("knowledge-update", True)], {}),
        (["a"], [(None, False), (None, False)], {"questions_without_type": 2}),
    ],
)
def test_memoryagentbench_rows_from_longmemeval_have_its_types_if_they_line_up(write, ids, read, repairs):
    types = ["multi-session", "knowledge-update"]
    metadata = {"source": "longmemeval_s*", "question_ids": ids, "question_types": types}
    record = {"context": "Hi.", "questions": ["?", "?"], "answers": ["x", "y"], "metadata": metadata}
    [conversation] = load(write([record]))
    assert [(each.official_type, each.unanswerable) for each in conversation.questions] == read
    assert conversation.repairs == repairs


@pytest.mark.parametrize(
    ("name", "conversations", "with_evidence"),
    [
        ("locomo-dev.json", 5, 786),
        ("longmemeval-s-56.json.gz", 56, 50),
        ("memoryagentbench-conflict-resolution.json.gz", 8, 0),
    ],
)
def test_the_development_files_load(shared_data, name, conversations, with_evidence):
    counts = Counter()
    for conversation in load(shared_data(name)):
        counts.update(conversations=1, with_evidence=sum(bool(q.evidence) for q in conversation.questions))
    assert (counts["conversations"], counts["with_evidence"]) == (conversations, with_evidence)
