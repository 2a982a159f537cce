"""The scoreboard's fit learns, and learns nothing from the answers of the set that it leaves out."""

import gzip
from pathlib import Path

import numpy as np
from benchmarks.scoreboard.__main__ import main
from benchmarks.scoreboard.network import Example, Table, fit
from click.testing import CliRunner

from core_ledger._ranking.ranker import Ranker

SAMPLE = Path(__file__).parents[1] / "packages/lane-conversations/src/lane_conversations/sample.jsonl"


def examples(name, choose_gold):
    for signal in np.random.default_rng(0).random((20, 12), np.float32):
        gold = np.eye(12, dtype=np.float32)[choose_gold(signal)]
        yield Example(name, {"signal": signal}, np.zeros(12), np.full(12, 400.0), gold)


def test_the_answers_of_the_set_left_out_do_not_reach_the_fit():
    agreeing, opposed = (
        Table([*examples("seen", np.argmax), *examples("new", choice)]) for choice in (np.argmax, np.argmin)
    )
    fitted = fit(opposed, "new")
    assert fitted == fit(agreeing, "new") != fit(opposed, None)
    low, high = Ranker.from_json(fitted)({"signal": np.array([0.1, 0.9])})
    assert high > low + 1


def test_one_command_prints_each_set_and_the_mean(tmp_path):
    for name in ("qmsum", "rhelm"):
        (tmp_path / f"{name}.jsonl.gz").write_bytes(gzip.compress(SAMPLE.read_bytes()))
    options = ["--data", tmp_path, "--work", tmp_path / "work", "--set", "qmsum", "--set", "rhelm"]
    result = CliRunner().invoke(main, list(map(str, options)), catch_exceptions=False)
    lines = [line.split() for line in result.output.splitlines()[:6]]
    assert [line[0] for line in lines] == ["256", "ledger", "1000", "ledger", "4000", "ledger"]
    assert all(one == twin and abs(float(one) - float(mean)) < 0.1 for _, one, twin, _, mean in lines[1::2])
    means = [float(line[-1]) for line in lines[1::2]]
    assert 50 < means[0] <= means[1] <= means[2] <= 100
