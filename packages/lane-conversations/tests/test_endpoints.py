"""The reader and the judge against the ways in which servers really answer."""

import json

import pytest

from core_lanes import UsageError
from lane_conversations._reader.chat import Chat, PromptRefusedError
from lane_conversations._settings import Endpoint


def completion(content, ending="stop", **fields):
    return 200, {"choices": [{"message": {"content": content, **fields}, "finish_reason": ending}]}


def error(status, message, **fields):
    return status, {"error": {"message": message, **fields}}


@pytest.fixture
def endpoint(serve):
    """Start a server that gives `answer(body)`, a status and its JSON; gives (its settings, its requests)."""

    def start(answer):
        requests = []

        def respond(request):
            requests.append(request)
            status, content = answer(request.body)
            request.reply(content, status, Content_Type="application/json", Location="/moved")

        return {"url": f"{serve(respond)}/v1", "model": "stub"}, requests

    return start


def ask(settings, **more):
    with Chat(Endpoint(**settings | more), "reader") as chat:
        return chat.ask("Where?", max_tokens=10).text


def openai_reasoning(text):
    def answer(body):
        if "max_tokens" in body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "temperature" in body:
            return error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
        return completion(text) if body["max_completion_tokens"] > 1000 else completion("", "length")

    return answer


def test_a_reasoning_model_reads_and_judges_by_default(run, overlap, endpoint):
    (reader, asked), (judge, _) = endpoint(openai_reasoning("Porto")), endpoint(openai_reasoning("Yes"))
    findings = run(overlap, reader=reader, judge=judge, oracle=False).findings
    assert findings.metrics["Overlap.custom.reader.answers"].value == 5
    assert findings.metrics["Overlap.custom.reader.judged_correct_uncalibrated"].value == 1
    assert len(asked) == 5 + 2 * 2  # It learns once in each conversation.
    assert sum("temperature" in line or "8,192 more" in line for line in findings.not_covered) == 4


@pytest.mark.parametrize(
    ("cut_off", "limits"),
    [
        (completion("It is in", "length"), [10, 266]),
        (completion("<think>Not mentioned", "length"), [10, 8202]),
        (completion("<think>Not mentioned"), [10, 8202]),
        (completion("It is", "length", reasoning_content="Hm"), [10, 8202]),
        (completion(None, "length"), [10, 8202]),
        (error(400, "Could not finish: max_tokens or model output limit was reached."), [10, 8202]),
    ],
)
def test_a_cut_off_reply_is_asked_for_again_with_room_and_never_scored(
    run, overlap, endpoint, cut_off, limits
):
    reader, requests = endpoint(lambda body: completion("Porto") if body["max_tokens"] > 10 else cut_off)
    assert (ask(reader), [request.body["max_tokens"] for request in requests]) == ("Porto", limits)
    with pytest.raises(PromptRefusedError, match=r"cut off; raise reader\.body\.max_tokens"):
        ask(reader, body={"max_tokens": 10})
    findings = run(overlap, reader=endpoint(lambda body: cut_off)[0], oracle=False).findings
    assert not [name for name in findings.metrics if ".reader." in name]
    assert any("5 of 5 prompts got no answer" in line for line in findings.not_covered)


def test_room_that_does_not_fit_the_window_gives_way_to_the_window(endpoint):
    def vllm(body):
        if body.get("max_tokens", 0) > 4096:
            return error(400, "This model's maximum context length is 4096 tokens.")
        return completion(None, "length") if "max_tokens" in body else completion("Porto")

    assert ask(endpoint(vllm)[0]) == "Porto"


@pytest.mark.parametrize(
    "content",
    [
        "<think>It is not mentioned. Oh, it is.</think>\nPorto",
        "Not mentioned?\n</think>\n\nPorto",
        [
            {"type": "thinking", "thinking": []},
            {"type": "text", "text": "Por"},
            {"type": "text", "text": "to"},
        ],
    ],
)
def test_only_the_answer_is_read(endpoint, content):
    assert ask(endpoint(lambda body: completion(content))[0]) == "Porto"


@pytest.mark.parametrize(
    "answer",
    [
        error(400, "Too many tokens.", code="context_length_exceeded"),
        error(400, "request (900 tokens) exceeds the available context size (512 tokens)"),
        error(400, "prompt is too long: 9 tokens > 8 maximum"),
        error(400, "Filtered.", code="content_filter"),
        error(413, "Payload Too Large"),
        completion("No information", "content_filter"),
        completion(None, refusal="I cannot help with that."),
    ],
)
def test_a_refusal_of_the_prompt_counts_as_one(endpoint, answer):
    with pytest.raises(PromptRefusedError):
        ask(endpoint(lambda body: answer)[0])


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (error(400, "Your credit balance is too low."), "Your credit balance is too low"),
        (error(400, "API key not valid."), "API key not valid"),
        (error(422, "Unknown field: seed"), "Unknown field"),
        (error(429, "You exceeded your quota.", code="insufficient_quota"), "insufficient_quota"),
        (error(200, "The provider is down."), "The provider is down"),
        (completion("Por", "error"), "broke off"),
        (error(307, "Moved."), "answered 307"),
    ],
)
def test_anything_else_stops_at_once_with_the_servers_words(endpoint, answer, message):
    reader, requests = endpoint(lambda body: answer)
    with pytest.raises(UsageError, match=message) as raised:
        ask(reader)
    assert (type(raised.value), len(requests)) == (UsageError, 1)


def test_a_run_that_ran_out_of_credit_resumes(cli, samples, tmp_path, endpoint):
    credit = [4]

    def answer(body):
        credit[0] -= 1
        return completion("Porto") if credit[0] >= 0 else error(400, "Your credit balance is too low.")

    reader, requests = endpoint(answer)
    settings = {"systems": "no-memory", "oracle": "false", "reader": json.dumps(reader)}
    command = ["run", "conversations", "--data", samples / "conversations-v1.jsonl", "--out", tmp_path]
    command += [f"--set=conversations.{key}={value}" for key, value in settings.items()]
    stopped = cli(*command)
    assert (stopped.exit_code, "credit balance" in " ".join((stopped.stdout + stopped.stderr).split())) == (
        2,
        True,
    )
    credit[0] = 99
    requests.clear()
    assert (cli(*command, "--resume").exit_code, len(requests)) == (0, 1)


@pytest.mark.parametrize(("user", "sent"), [("", None), ("me:pw@", "Basic bWU6cHc=")])
def test_nothing_from_the_environment_is_sent(endpoint, monkeypatch, user, sent):
    reader, requests = endpoint(lambda body: completion("Porto"))
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "CORE_LANES_JUDGE_KEY"):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: ambient\nAuthorization: Bearer ambient")
    ask(reader, url=reader["url"].replace("//", f"//{user}") + "?api-version=1")
    (request,) = requests
    assert ("ambient" in str(request.headers), request.headers["Authorization"]) == (False, sent)
    assert request.path == "/v1/chat/completions?api-version=1"
