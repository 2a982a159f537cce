import csv
import json
import shutil

import pytest

from core_lanes import UsageError
from lane_conversations import DataError
from lane_conversations._reader.review import Item, Labelled, read_labels, stratified_sample, write_review


def grades(prompt):
    return "Yes." if "<reference>Porto" in prompt else "No, it is not."


@pytest.fixture
def reader(chat):
    return chat(lambda prompt: "Porto</answer>")[0]


def test_the_judge_is_blind_and_uncalibrated(run, overlap, chat, reader):
    judge, requests = chat(grades)
    findings = run(overlap, reader=reader, judge=judge).findings
    assert findings.metrics["Overlap.custom.reader.judged_correct_uncalibrated"].value == 1 / 5
    assert findings.info["judge"]["status"] == "uncalibrated"
    prompts = [request.body["messages"][0]["content"] for request in requests]
    shown = repr([prompts, findings.info["judge"]["review_sample"]])
    assert not any(giveaway in shown for giveaway in ("Overlap", "oracle", "last spring"))
    assert all(prompt.count("</answer>") == 1 for prompt in prompts)


def test_a_reply_that_is_no_verdict_is_left_out_and_listed(run, overlap, chat, reader):
    findings = run(overlap, reader=reader, judge=chat(lambda prompt: "Nobody knows")[0]).findings
    assert not [name for name in findings.metrics if "judged_correct" in name]
    assert any("no yes or no on 5 answers" in line for line in findings.not_covered)


@pytest.mark.parametrize(("copies", "status"), [(1, "uncalibrated"), (2, "calibrated")])
def test_enough_labels_calibrate_it(run, overlap, chat, reader, write, copies, status):
    # The judge says yes to the first five; the labels agree on four of those and on four of the rest.
    rows = ["Porto,a,yes"] * 4 + ["Porto,a,no", "Faro,a,yes"] + ["Faro,a,no"] * 4
    lines = ["question,reference,answer,correct", *(f"q{n},{row}" for n, row in enumerate(rows * copies))]
    judge = {**chat(grades)[0], "labels": write("\n".join(lines).encode(), "labels.csv")}
    findings = run(overlap, reader=reader, judge=judge).findings
    assert findings.info["judge"]["status"] == status
    assert findings.metrics["judge.labels"].value == 10 * copies
    assert findings.metrics["judge.agreement"].value == 0.8
    assert findings.metrics["judge.kappa"].value == pytest.approx(0.6)
    assert ("Overlap.custom.reader.judged_correct" in findings.metrics) == (status == "calibrated")


def test_labels_that_get_no_verdict_calibrate_nothing(run, overlap, chat, reader, write):
    lines = ["question,reference,answer,correct", *(f"q{n},Porto,a,yes" for n in range(20))]
    judge = {**chat(lambda prompt: "<think>Yes")[0], "labels": write("\n".join(lines).encode(), "labels.csv")}
    findings = run(overlap, reader=reader, judge=judge).findings
    assert (findings.info["judge"]["status"], "judge.kappa" in findings.metrics) == ("uncalibrated", False)
    assert any("20 labelled answers" in line for line in findings.not_covered)


def test_labels_in_another_code_page_are_read_as_written(write):
    item = Item("Gdzie mieszka Małgorzata?", "W Łodzi, przy ulicy Źródłowej", "Mieszka w Łodzi od września")
    text = "question;reference;answer;correct\n" + ";".join([*item, "yes"])
    assert read_labels(write(text.encode("cp1250"))) == (Labelled(item, True),)


@pytest.mark.parametrize(
    "said", ["Café?", "Gdzie mieszka Małgorzata?", "Где живёт Анна?", "彼はどこに住んでいますか"]
)
def test_labels_with_a_stray_byte_are_refused_and_not_garbled(write, said):
    text = f"question,reference,answer,correct\n{said},r,a,yes\n"
    with pytest.raises(DataError, match="line 3: is not text in utf-8"):
        read_labels(write(text.encode() + b"it\x92s,r,a,no\n"))


def test_a_judge_needs_a_reader(run, overlap, reader):
    with pytest.raises(UsageError, match=r"set reader\.url"):
        run(overlap, judge=reader)


def test_the_sample_reaches_every_stratum():
    strata = {"common": [Item(f"q{n}", "r", "a") for n in range(100)], "rare": [Item("rare", "r", "a")]}
    sample = stratified_sample(strata, 5, seed=0)
    assert len(set(sample)) == 5
    assert strata["rare"][0] in sample
    assert sample == stratified_sample(strata, 5, seed=0) != stratified_sample(strata, 5, seed=1)


def test_the_review_command_writes_the_sample_and_never_over_labels(cli, tmp_path, samples, chat, reader):
    settings = {"systems": "no-memory", "reader": json.dumps(reader), "judge": json.dumps(chat(grades)[0])}
    flags = [f"--set=conversations.{key}={value}" for key, value in settings.items()]
    data, out, sheet = str(samples / "conversations-v1.jsonl"), str(tmp_path), tmp_path / "review.csv"
    assert cli("run", "conversations", "--data", data, "--out", out, *flags).exit_code == 0
    assert cli("review", out, str(sheet)).exit_code == 0
    rows = list(csv.reader(sheet.read_text("utf-8-sig").splitlines()))
    assert len(rows) == 6
    assert ["Who moved where?", "Porto", "Porto</answer>", ""] in rows
    again = cli("review", out, str(sheet))
    assert (again.exit_code, "may hold labels" in again.stderr) == (2, True)
    other = cli("review", data, str(tmp_path / "other.csv"))
    assert (other.exit_code, "holds no review sample" in other.stderr) == (2, True)


def test_an_answer_cannot_become_a_formula(tmp_path):
    write_review([Item("q", "-5", "=1+1")], tmp_path / "sheet.csv")
    assert (tmp_path / "sheet.csv").read_text("utf-8-sig").splitlines()[1] == "q,'-5,'=1+1,"


def test_the_stored_sample_of_labels_opens(samples, tmp_path):
    assert read_labels(shutil.copy(samples / "labels-v1.csv", tmp_path / "labels.csv")) == (
        Labelled(Item("Where does Ana live?", "Porto", "In Porto, Portugal"), True),
        Labelled(Item("How cold was it?", "-5 °C", "=5"), False),
        Labelled(Item("Which café?", "Zoë's", 'The "blue" one'), False),
    )


@pytest.mark.parametrize(("delimiter", "encoding"), [(";", "cp1252"), ("\t", "utf-16"), (",", "utf-8")])
def test_labels_as_spreadsheets_save_them(write, delimiter, encoding):
    text = "My review\r\n\r\nCorrect|Notes|Question|Reference|Answer\r\nTRUE|ok|Café?|r|a\r\n||||\r\n"
    path = write(text.replace("|", delimiter).encode(encoding))
    assert read_labels(path) == (Labelled(Item("Café?", "r", "a"), True),)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"question,reference,answer,correct\nq,r,a,maybe", "row 2: `correct` is 'maybe'"),
        (b"question,reference,answer,correct\nq,r,a,", "has no labels"),
        (b"question,reference,answer,correct\n,r,a,yes", "needs its question"),
        (b"question,answer\nq,a", "needs the columns"),
        (b"PK\x03\x04", "save the sheet as CSV"),
    ],
)
def test_unusable_labels_are_refused(write, content, message):
    with pytest.raises(DataError, match=message):
        read_labels(write(content))
