import json
from pathlib import Path

import pytest

from core_lanes import Findings, LaneSettings, Metric, Plan, Timing
from core_lanes._checking.changes import changes, movement
from core_lanes._execution.lane_run import LaneRun
from core_lanes._scorecard.format import MetricEntry, lane_entry
from core_lanes._setup.config import CheckSettings

pytestmark = pytest.mark.usefixtures("inline")

RECORDED = Path("recorded.json")


@pytest.fixture
def record(cli):
    """Records a scorecard, passing it through `edit` first."""

    def run(edit=lambda card, lane: None):
        card = cli("run", "all", "--out", "first").card
        edit(card, card["lanes"]["echo"])
        RECORDED.write_text(json.dumps(card))

    return run


def check(cli, *flags):
    return cli("run", "all", "--check", RECORDED, *flags)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_equal_run_passes_and_leaves_the_file_alone(cli, record, encoding):
    record()
    RECORDED.write_text(RECORDED.read_text(), encoding=encoding)
    before = RECORDED.read_bytes()
    assert check(cli, "--check-digest").status == 0
    assert RECORDED.read_bytes() == before


def test_a_worse_metric_fails_though_every_gate_holds(cli, record, monkeypatch):
    record()
    monkeypatch.setenv("TOY_FORGETS", "1")
    result = check(cli)
    assert (result.status, result.card["passed"], result.card["lanes"]["echo"]["passed"]) == (1, False, False)
    assert result.card["check"]["regressions"] == ["echo: notebook.recall: 1.0 -> 0.75 (worse)"]
    assert "echo: words that notebook gave back 100.0% 75.0% -25.0 points, worse" in result.words


def test_a_better_metric_and_a_new_digest_pass_unless_the_digest_is_demanded(cli, record, monkeypatch):
    monkeypatch.setenv("TOY_FORGETS", "1")
    record()
    monkeypatch.delenv("TOY_FORGETS")
    result = check(cli)
    assert result.status == 0
    assert "75.0% 100.0% +25.0 points, better" in result.words
    assert "the digest changed; first at case notebook/s1" in result.words
    assert check(cli, "--check-digest").status == 1


def test_a_gate_that_failed_when_recorded_still_fails(cli, record, monkeypatch):
    monkeypatch.setenv("TOY_FORGETS", "4")
    record()
    assert check(cli).status == 1


def test_a_gate_or_metric_that_is_gone_fails(cli, record):
    def add(card, lane):
        lane["gates"].append({"name": "notebook.extra", "passed": True, "detail": ""})
        lane["metrics"]["extra"] = {"value": 1, "better": "higher", "tolerance": 0}

    record(add)
    assert check(cli).card["check"]["regressions"] == [
        "echo: gate notebook.extra: passed -> not covered",
        "echo: extra is no longer reported",
    ]


def test_timings_set_the_status_only_on_request(cli, record, monkeypatch):
    record()
    monkeypatch.setenv("TOY_LATENCY", "3")
    assert [check(cli, *flags).status for flags in ([], ["--check-timings=4"], ["--check-timings=2"])] == [
        0,
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda card, lane: card.clear(), "not a scorecard"),
        (lambda card, lane: card.update(schema=4), "Upgrade core-lanes"),
        (lambda card, lane: card.update(lanes={}), "no entry for lane 'echo'"),
        (lambda card, lane: card["lanes"].update(other=lane), "'other', which is not installed"),
        (lambda card, lane: lane.pop("gates"), "lanes.echo.gates: Field required"),
        (lambda card, lane: lane.update(settings={}), "0 of 6 settings"),
        (lambda card, lane: lane.update(gates=[]), "0 of 2 gates"),
        (lambda card, lane: lane.update(metrics={}), "0 of 1 metrics"),
        (lambda card, lane: lane["metrics"]["notebook.recall"].pop("better"), "better: Field required"),
        (lambda card, lane: lane["metrics"]["notebook.recall"].update(value=float("nan")), "it holds NaN"),
        (lambda card, lane: lane["cases"].popitem(), "2 of 3 cases"),
        (lambda card, lane: lane["cases"].update(extra=None), "case 'extra' is missing from this run"),
        (lambda card, lane: lane.update(error="oops"), "it broke in that run"),
        (lambda card, lane: lane.update(method=2), "method was 2 and is now 1"),
        (lambda card, lane: lane.update(seed=4), "seed was 4"),
        (lambda card, lane: lane["settings"].update(label="x"), "setting label was 'x'"),
        (lambda card, lane: lane.update(inputs=["0" * 64]), "the data differs"),
    ],
)
def test_a_scorecard_that_cannot_gate_is_refused(cli, record, edit, message):
    record(edit)
    result = check(cli)
    assert result.status == 2
    assert message in result.output


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "is empty"), ("{", "not valid JSON"), ("[" * 10**5, "not valid JSON"), ("[]", "not a scorecard")],
    ids=["empty", "cut", "deep", "list"],
)
def test_a_file_that_is_no_scorecard_is_refused(cli, text, message):
    RECORDED.write_text(text)
    result = check(cli)
    assert (result.status, message in result.output) == (2, True)


def test_a_scorecard_from_before_a_setting_existed_gates_while_that_is_at_its_default(cli, record):
    def older(card, lane):
        del lane["settings"]["label"]
        lane["counts"]["settings"] -= 1

    record(older)
    assert [check(cli).status, check(cli, "--set=echo.label=x").status] == [0, 2]


def test_one_lane_can_be_checked_against_a_scorecard_of_many(cli, record):
    record(lambda card, lane: card["lanes"].update(other=lane))
    assert cli("run", "echo", "--check", RECORDED).status == 0


@pytest.mark.parametrize("checked", ["first/scorecard.json", "first", "link.json"])
def test_the_checked_file_is_never_the_one_written(cli, record, checked):
    record()
    Path("link.json").symlink_to("first/scorecard.json")
    before = Path("first/scorecard.json").read_bytes()
    result = cli("run", "all", "--out", "first", "--check", checked)
    assert (result.status, "would overwrite" in result.output) == (2, True)
    assert Path("first/scorecard.json").read_bytes() == before


@pytest.mark.parametrize(
    ("old", "better", "tolerance", "new", "expected"),
    [
        (0.8, "higher", 0.1, 0.7, "changed"),
        (0.8, "higher", 0.1, 0.69, "worse"),
        (10, "lower", 0, 11, "worse"),
        (10, "lower", 0, 9, "better"),
        (10, "same", 0, 9, "worse"),
        (10, None, 0, 0, "changed"),
        (True, "higher", 0, False, "worse"),
        ("exact", "same", 0, "approximate", "worse"),
        (0.8, "higher", 0, None, "worse"),
        (None, "higher", 0, 0.8, "changed"),
        (None, "same", 0, 3, "worse"),
    ],
)
def test_movement(old, better, tolerance, new, expected):
    assert movement(MetricEntry(value=old, better=better, tolerance=tolerance), new, tolerance) == expected


def test_compare_shows_flipped_gates_paired_intervals_and_the_first_case(cli, monkeypatch):
    cli("run", "all", "--out", "old")
    monkeypatch.setenv("TOY_FORGETS", "3")
    cli("run", "all", "--out", "new")
    result = cli("compare", "old", "new/scorecard.json")
    words = " ".join(result.output.split())
    assert result.status == 1
    assert "notebook.recall passed failed" in words
    assert "notebook.recall 1.0 0.25 -0.75 -0.75 to -0.75 worse" in words
    assert "first at case notebook/s1" in words
    assert cli("compare", "new", "old").status == 0
    assert "the digests are equal" in cli("compare", "old", "old").output


def test_compare_says_when_runs_were_not_set_up_alike(cli):
    cli("run", "all", "--out", "old")
    cli("run", "all", "--out", "new", "--seed", "2")
    assert "not set up alike: the seed was 0 and is now 2" in cli("compare", "old", "new").output


def configure(text):
    Path("pyproject.toml").write_text(f"[tool.core-lanes.check]\n{text}")


@pytest.mark.parametrize(
    ("table", "status"),
    [
        ('tolerances = { "echo.*.recall" = 0.25 }', 0),
        ("tolerances.echo.notebook.recall = 0.25", 0),
        ('tolerances = { "*" = 0.5, "*.recall" = 0.2 }', 1),
        ('known_failures = ["echo.notebook.recall"]', 0),
        ('tolerances = { "*" = -1 }', 2),
        ("tolerance = 1", 2),
    ],
)
def test_the_project_sets_tolerances_by_pattern(cli, record, monkeypatch, table, status):
    record()
    monkeypatch.setenv("TOY_FORGETS", "1")
    configure(table)
    assert check(cli).status == status


def test_a_known_failure_is_shown_and_hides_no_other(cli, monkeypatch):
    configure('known_failures = ["echo.notebook/leaky.*", "echo.typo"]')
    result = cli("run", "all", "--system=notebook/leaky")
    assert (result.status, result.gates()["notebook/leaky.recall"]["known"]) == (0, True)
    assert "Passed: 3 of 4 gates hold, 1 known failure" in result.output
    assert "'echo.typo' in [tool.core-lanes.check] matches no" in result.words
    monkeypatch.setenv("TOY_FORGETS", "3")
    assert cli("run", "all", "--system=notebook/leaky").status == 1


def test_check_digest_holds_a_factory_that_declares_itself_reproducible_and_refuses_another(
    cli, project, monkeypatch
):
    (project / "declared.py").write_text(
        "from toy_plugin import Notebook\nclass Exact(Notebook): reproducible = True"
    )
    refused, exact = "--set=echo.systems=toy_plugin:Notebook", "--set=echo.systems=declared:Exact"
    cli("run", "all", refused, "--out", "loose")
    result = cli("run", "all", refused, "--check", "loose", "--check-digest")
    assert (result.status, "set `reproducible = True`" in result.words) == (2, True)
    monkeypatch.setenv("TOY_FORGETS", "1")
    cli("run", "all", exact, "--out", "exact")
    assert cli("run", "all", exact, "--check", "exact", "--check-digest").status == 0
    monkeypatch.delenv("TOY_FORGETS")
    assert cli("run", "all", exact, "--check", "exact", "--check-digest").status == 1


def verdict(toy, old, new):
    """Of a lane that holds one figure."""

    def entry(figure):
        part = "timings" if isinstance(figure, Timing) else "metrics"
        return lane_entry(
            LaneRun(toy.Echo(), Plan(LaneSettings()), findings=Findings(**{part: {"it": figure}}))
        )

    return [change.way for change in changes("echo", entry(old), entry(new), CheckSettings())]


@pytest.mark.parametrize(
    ("lost", "won", "spread", "way"),
    [
        (9, 0, None, "worse"),
        (8, 0, None, "changed"),
        (30, 18, None, "changed"),
        (45, 18, None, "worse"),
        (0, 9, None, "better"),
        (1, 0, 0, "worse"),
        (12, 0, 0.02, "changed"),
        (20, 0, 0.02, "worse"),
    ],
)
def test_a_loss_must_exceed_chance_by_the_paired_test_or_the_recorded_spread(toy, lost, won, spread, way):
    def metric(found):
        scores = {str(number): float(number in found) for number in range(200)}
        return Metric(len(found) / 200, "higher", scores=scores, spread=spread)

    assert verdict(toy, metric(range(100)), metric(range(lost, 100 + won))) == [way]


@pytest.mark.parametrize(("slope", "interval", "ways"), [(1.9, (1.8, 2.0), ["worse"]), (1.9, (1.4, 2.4), [])])
def test_a_timing_with_a_tolerance_is_held_by_its_interval(toy, slope, interval, ways):
    old = Timing(1.1, 9, "lower", (1.0, 1.2), tolerance=0.3)
    assert verdict(toy, old, Timing(slope, 9, "lower", interval, tolerance=0.3)) == ways
