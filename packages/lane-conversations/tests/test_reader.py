import itertools
import socket
import sys

import pytest

from core_lanes import System, UsageError
from lane_conversations import Question
from lane_conversations._reader import chat as chat_module
from lane_conversations._reader.scores import answer_scores, stemmer


def reads(prompt):
    return "Porto." if "moved to Porto" in prompt else "No information available"


def test_answers_are_scored_and_tokens_are_counted_apart(run, overlap, chat):
    reader, requests = chat(reads)
    metrics = run(overlap, "no-memory", reader=reader, oracle=False).findings.metrics
    assert metrics["Overlap.custom.reader.exact_match"].value == 2 / 5  # Porto, and the abstention.
    assert metrics["Overlap.custom.reader.exact_match"].interval[0] == pytest.approx(0.00375, abs=1e-5)
    assert metrics["no-memory.custom.reader.f1"].value == 1 / 5
    assert metrics["no-memory.custom.reader.f1_answerable"].value == 0
    assert metrics["Overlap.custom.reader.f1_answerable"].value == 1 / 4
    assert metrics["Overlap.custom.reader.prompt_tokens_reported_mean"].value == 70
    assert metrics["Overlap.custom.source_tokens_estimated"].value == 51
    assert metrics["no-memory.custom.at1000.retrieval_tokens_estimated_mean"].value == 0
    assert {request.path for request in requests} == {"/v1/chat/completions"}


def test_the_reader_changes_no_gate_digest_or_held_metric(run, overlap, chat):
    def held(result):
        return {name: metric for name, metric in result.findings.metrics.items() if metric.better}

    system = System("mine", "memory", overlap, reproducible=True)
    plain, read = run(system), run(system, reader=chat(reads)[0], judge=chat(lambda prompt: "yes")[0])
    assert (read.digest, read.findings.gates, held(read)) == (plain.digest, plain.findings.gates, held(plain))


def test_a_conversation_with_only_an_abstention_is_stored_for_the_reader_alone(run, samples, overlap, chat):
    system, data = System("mine", "memory", overlap, reproducible=True), [samples / "longmemeval.json"]
    plain, read = run(system, data=data), run(system, data=data, reader=chat(reads)[0])
    assert [
        each.findings.timings["mine.longmemeval.ingestion_total_s"].samples for each in (plain, read)
    ] == [1, 2]
    assert read.findings.metrics["mine.longmemeval.reader.by_type.abstention.f1"].value == 1
    assert plain.digest == read.digest


def test_every_system_gets_the_same_prompts_and_sample(run, overlap, chat):
    reader, requests = chat(reads)
    run(
        System("one", "memory", overlap),
        System("two", "memory", overlap),
        reader={**reader, "questions": 2},
        oracle=False,
    )
    prompts = sorted(request.body["messages"][0]["content"] for request in requests)
    assert len(prompts) == 6
    assert prompts[::2] == prompts[1::2]


def test_repeats_give_the_spread(run, overlap, chat):
    replies = itertools.cycle(["Porto", "Lisbon"])
    reader = {**chat(lambda prompt: next(replies))[0], "repeats": 2}
    metrics = run(overlap, reader=reader, oracle=False).findings.metrics
    assert metrics["Overlap.custom.reader.exact_match_sd_over_repeats"].value == pytest.approx(0.2 / 2**0.5)


def test_the_key_and_the_body_reach_the_endpoint_but_not_the_scorecard(run, overlap, chat, monkeypatch):
    monkeypatch.setenv("CORE_LANES_READER_KEY", "sk-test")
    reader, requests = chat(reads)
    result = run(overlap, reader={**reader, "body": {"max_tokens": None, "max_completion_tokens": 900}})
    assert requests[0].headers["Authorization"] == "Bearer sk-test"
    assert requests[0].body.keys() == {"model", "messages", "temperature", "max_completion_tokens"}
    assert "sk-test" not in repr([result.findings, result.results, result.plan.settings.comparable()])


def test_factconsolidation_replies_are_held_to_ten_tokens(run, samples, overlap, chat):
    reader, requests = chat(lambda prompt: "It is Tintagel")
    metrics = run(overlap, data=[samples / "memoryagentbench.json"], reader=reader).findings.metrics
    assert metrics["Overlap.factconsolidation_sh.reader.substring_match"].value == 0.5
    assert {request.body["max_tokens"] for request in requests} == {10}


def test_a_busy_endpoint_is_asked_again_and_a_refused_prompt_is_listed(run, overlap, serve):
    statuses = iter([429, 400])

    def respond(request):
        status = next(statuses, 200)
        answer = {"choices": [{"message": {"content": "Porto"}}]}
        request.reply(
            answer if status == 200 else {"error": {"code": "context_length_exceeded"}}, status, Retry_After=0
        )

    result = run(overlap, reader={"url": serve(respond), "model": "stub"}, oracle=False)
    assert result.passed
    assert result.findings.metrics["Overlap.custom.reader.answers"].value == 4
    assert any("1 of 5 prompts got no answer" in line for line in result.findings.not_covered)


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (401, "Put its API key in CORE_LANES_READER_KEY"),
        (404, "Check reader.url"),
        (503, "answered 503"),
        (200, "did not reply with a chat completion"),
    ],
)
def test_an_unusable_endpoint_is_an_error_with_a_remedy(run, overlap, serve, monkeypatch, status, message):
    monkeypatch.setattr(chat_module, "RETRY_WAITS", (0, 0))
    url = serve(lambda request: request.reply(b"<html>", status))
    with pytest.raises(UsageError, match=message):
        run(overlap, reader={"url": url, "model": "stub"})


def test_an_endpoint_that_is_not_listening_is_named(run, overlap, serve):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        with pytest.raises(UsageError, match=r"cannot reach the reader at http://127\.0\.0\.1"):
            run(overlap, reader={"url": f"http://me:secret@127.0.0.1:{held.getsockname()[1]}", "model": "m"})


def test_locomo_without_the_stemmer_names_the_install_command(run, samples, overlap, chat, monkeypatch):
    monkeypatch.setitem(sys.modules, "nltk.stem.porter", None)
    stemmer.cache_clear()
    reader, requests = chat(reads)
    with pytest.raises(UsageError, match=r"lane-conversations\[reader\]"):
        run(overlap, data=[samples / "locomo.json"], reader=reader)
    assert not requests


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "gold", "reply", "exact_match", "f1"),
    [
        ("single-hop", "The paintings and a vase", "vases, painting", 0, 1),
        ("temporal", "7 May 2023", "May 7, 2023", 1, 1),
        ("temporal", "7 May 2023", "2023", 0, 0.5),
        ("multi-hop", "swimming, running, chess", "runs, swims", 0, 2 / 3),
        ("open-domain", "Likely no; she is busy", "likely no", 1, 1),
        ("adversarial", None, "That is Not Mentioned.", 1, 1),
        ("adversarial", None, "the café", 0, 0),
    ],
)
def test_locomo_rules(kind, gold, reply, exact_match, f1):
    question = Question("q", "?", kind, answers=(gold,) if gold else (), unanswerable=not gold)
    assert answer_scores("locomo", question, reply) == {"exact_match": exact_match, "f1": pytest.approx(f1)}
