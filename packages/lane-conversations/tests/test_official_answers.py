"""The benchmarks' own rules for answers, on made-up rows."""

import json
import re
import sys

import pytest

from core_lanes import UsageError
from lane_conversations import Question
from lane_conversations._reader.scores import answer_scores

STORY = "Ida keeps a lighthouse.\nA storm wrecks her boat.\nShe builds another."
MOVIES = {
    f"<http://dbpedia.org/resource/{name}>": number
    for number, name in enumerate(["Heat_(1995_film)", "Alien", "Spider-Man", "Up_(2009_film)", "Casablanca"])
}


@pytest.fixture
def row(write):
    def save(source, answers, **metadata):
        record = {"context": STORY, "questions": ["What of Ida?"], "answers": [answers]}
        return [write([{**record, "metadata": {"source": source, **metadata}}])]

    return save


def prompts(requests):
    return [request.body["messages"][0]["content"] for request in requests]


@pytest.mark.parametrize(
    ("source", "gold", "reply", "exact_match", "substring_match", "f1"),
    [
        ("ruler_qa1_197K", "Porto", "Let me see.\nAnswer: Porto", 1, 1, 1),
        ("ruler_qa1_197K", "Porto", "Hm\nPorto", 0, 1, 2 / 3),
        ("ruler_qa2_421K", "yes", "yes indeed", 0, 1, 0),
        ("ruler_qa2_421K", "no", "No information available", 0, 0, 0),
        ("ruler_qa2_421K", "no", "Not mentioned; I don't know.", 0, 0, 0),
        ("ruler_qa2_421K", "no", "No, it is not.", 0, 1, 0),
        ("ruler_qa2_421K", "Ava", "No information available.", 0, 0, 0),
        ("icl_nlu_8296shot_balance", "43", "43\nThat is my guess.", 1, 1, 1),
        ("icl_nlu_8296shot_balance", "43", "label: 43", 0, 1, 2 / 3),
        ("eventqa_full", "Ida sails", "I think\nIda sails", 0, 0, 0),
        ("detective_qa", "C. The cook", "answer: Answer: C. The cook", 1, 1, 1),
    ],
)
def test_memoryagentbench_rules(source, gold, reply, exact_match, substring_match, f1):
    scores = answer_scores("memoryagentbench", Question("q", "?", source, answers=("other", gold)), reply)
    assert scores == {"exact_match": exact_match, "substring_match": substring_match, "f1": pytest.approx(f1)}


@pytest.mark.parametrize(
    ("source", "dataset", "official", "reply_tokens"),
    [
        ("ruler_qa1_197K", "ruler_qa1", "substring_match", 50),
        ("eventqa_65536", "eventqa_65536", "substring_match", 40),
        ("icl_trec_fine", "icl_trec_fine", "exact_match", 20),
        ("detective_qa", "detective_qa", "exact_match", 2000),
    ],
)
def test_each_task_names_its_official_score(run, overlap, chat, row, source, dataset, official, reply_tokens):
    reader, requests = chat(lambda prompt: "lighthouse")
    findings = run(overlap, data=row(source, ["lighthouse"]), reader=reader).findings
    assert findings.info["reader"]["official_score"] == {dataset: official}
    assert findings.metrics[f"Overlap.{dataset}.reader.{official}"].value == 1
    assert [request.body["max_tokens"] for request in requests] == [reply_tokens]
    assert not [line for line in findings.not_covered if "official" in line]


@pytest.mark.parametrize("source", ["eventqa_full", "recsys_redial_full", "infbench_sum_eng", "detective_qa"])
def test_answers_that_cannot_stand_in_a_context_fail_no_gate(run, overlap, row, source):
    result = run(overlap, data=row(source, ["7008"]))
    assert result.passed
    assert {gate.name for gate in result.findings.gates} >= {"budget", "no_foreign_text"}
    assert not [name for name in result.findings.metrics if "answer_in_context" in name]
    assert f"Overlap.{source}.latency_p95_ms" in result.findings.timings
    assert any("only a reader can score it" in line for line in result.findings.not_covered)


@pytest.mark.parametrize(
    ("source", "reason", "asked"),
    [
        ("recsys_redial_full", "entity2id.json as reader.movies", 0),
        ("infbench_sum_eng", "no judge is set", 1),
        ("longmemeval_s*", "no judge is set", 1),
        ("a_later_task", "knows no task of that name", 1),
    ],
)
def test_a_missing_official_score_is_listed_with_its_cause(run, overlap, chat, row, source, reason, asked):
    reader, requests = chat(lambda prompt: "lighthouse")
    findings = run(overlap, data=row(source, ["lighthouse"]), reader=reader).findings
    [line] = [line for line in findings.not_covered if line.startswith("the official answer score")]
    assert reason in line
    assert (findings.info["reader"]["official_score"], len(requests)) == ({}, asked)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "recalls"),
    [
        ("Here you are:\n1. Spider Man (2002)\n2. Alien\n3) heat", [0.5, 1, 1]),
        ("Alien, Casablanka, Up, Alien, Up, Spiderman", [0, 0, 0.5]),
    ],
)
def test_recommendations_are_matched_to_the_nearest_title(run, overlap, chat, row, write, reply, recalls):
    movies = write(json.dumps(MOVIES, indent=1).encode("utf-16"), "entity2id.json")
    reader = {**chat(lambda prompt: reply)[0], "movies": movies}
    findings = run(overlap, data=row("recsys_redial_full", ["0", " 2"]), reader=reader).findings
    prefix = "Overlap.recsys_redial_full.reader"
    assert [findings.metrics[f"{prefix}.recall@{k}"].value for k in (1, 5, 10)] == recalls
    assert findings.info["reader"]["official_score"] == {"recsys_redial_full": "recall@5"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "message"),
    [(b'{"Heat": 0}', "no film with the id '2'"), (b"[1]", "not a list of films"), (b"", "not a list")],
)
def test_the_wrong_list_of_films_costs_no_answer(run, overlap, chat, row, write, content, message):
    reader, requests = chat(lambda prompt: "Heat")
    with pytest.raises(UsageError, match=message):
        run(overlap, data=row("recsys", ["0", "2"]), reader={**reader, "movies": write(content, "ids.json")})
    assert not requests


def test_recommendations_without_the_extra_name_the_install_command(run, overlap, chat, row, monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidfuzz", None)
    with pytest.raises(UsageError, match=r"lane-conversations\[reader\]"):
        run(overlap, data=row("recsys", ["0"]), reader={**chat(str)[0], "movies": "entity2id.json"})


@pytest.fixture
def summarise(run, overlap, chat, row):
    """Judge a summary of two sentences, of which the first is supported, against four key points."""

    def go(fluent, covered, keypoints=("keeper", "storm", "wreck", "new boat")):
        def grade(prompt):
            if "<text>" in prompt:
                return fluent
            return covered if "4. new boat" in prompt else "1"

        reader, judge = chat(lambda prompt: "Ida keeps a light. She flies away.")[0], chat(grade)[0]
        data = row("infbench_sum", ["A keeper loses her boat."], keypoints=keypoints)
        return run(overlap, data=data, reader=reader, judge=judge).findings

    return go


@pytest.mark.parametrize(
    ("fluent", "covered", "recall", "f1"),
    [("Yes", "1, 3 and 4.", 0.75, 0.6), ("no", "[1, 3, 4, 4]", 0.75, 0), ("yes", "None", 0, 0)],
)
def test_a_summary_earns_its_fluency_times_the_f1_of_points_and_sentences(
    summarise, fluent, covered, recall, f1
):
    findings, prefix = summarise(fluent, covered), "Overlap.infbench_sum.reader"
    scores = [
        findings.metrics[f"{prefix}.summary_{name}_uncalibrated"] for name in ("recall", "precision", "f1")
    ]
    assert [each.value for each in scores] == pytest.approx([recall, 0.5, f1])
    assert findings.metrics[f"{prefix}.judge_tokens_reported_mean"].value == 3 * 73
    assert findings.info["reader"]["official_score"] == {"infbench_sum": "summary_f1_uncalibrated"}
    assert any("this lane's own prompts" in line for line in findings.not_covered)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("yes", "1, 9"), "no usable grade on 1"),
        (("yes", "It covers 1 but not 2"), "no usable grade on 1"),
        (("perhaps", "1"), "no usable grade on 1"),
        (("yes", "1", None), "lack metadata.keypoints"),
    ],
)
def test_a_summary_that_cannot_be_graded_is_left_out_and_listed(summarise, arguments, reason):
    findings = summarise(*arguments)
    assert not [name for name in findings.metrics if "summary_" in name]
    assert any(reason in line for line in findings.not_covered)


def test_longmemeval_is_judged_by_the_rule_of_each_type_and_averaged_over_types(run, overlap, chat, write):
    types = {
        "plain": "multi-session",
        "plain_abs": "multi-session",
        "days": "temporal-reasoning",
        "update": "knowledge-update",
        "taste": "single-session-preference",
    }
    haystack = {
        "haystack_dates": ["2023-05-01"],
        "haystack_sessions": [[{"role": "user", "content": "A question of mine.", "has_answer": True}]],
    }
    records = [
        {"question_id": name, "question_type": kind, "question": f"{name}?", "answer": "gold", **haystack}
        for name, kind in types.items()
    ]
    reader, asked = chat(lambda prompt: "a guess")
    judge, graded = chat(lambda prompt: "yes" if re.search("plain_abs|days\\?", prompt) else "no")
    findings = run(overlap, data=[write(records)], reader=reader, judge=judge, oracle=False).findings

    references = dict(
        re.findall(r"<question>(.*)\?</question>\n<reference>(.*)</", "\n".join(prompts(graded)))
    )
    assert references["plain"] == "gold"
    assert references["plain_abs"].endswith("a correct answer says so. (gold)")
    assert "off by one" in references["days"]
    assert "earlier values" in references["update"]
    assert "need not meet all" in references["taste"]
    # People review each answer by the rule that the judge had.
    assert {each["reference"] for each in findings.info["judge"]["review_sample"]} == set(references.values())
    assert ["taste?" in prompt for prompt in prompts(asked) if "a few sentences" in prompt] == [True]

    def judged(part):
        return findings.metrics[f"Overlap.longmemeval.reader.{part}judged_correct_uncalibrated"].value

    assert judged("") == 2 / 5
    assert (judged("by_type.multi-session."), judged("by_type.abstention.")) == (0, 1)
    assert judged("by_official_type.multi-session.") == 1 / 2
    assert judged("task_averaged.") == (1 / 2 + 1 + 0 + 0) / 4
