import pytest

pytestmark = pytest.mark.usefixtures("inline")


def settings(result):
    return result.card["lanes"]["echo"]["settings"]


@pytest.mark.parametrize(
    ("assignment", "key", "value"),
    [
        ("streams=5,6", "streams", [5, 6]),
        ("streams=[5, 6]", "streams", [5, 6]),
        ("streams=5", "streams", [5]),
        ("systems=notebook, modelled", "systems", ["notebook", "modelled"]),
        ("label=12", "label", "12"),
        ("label=a=b,c", "label", "a=b,c"),
        ("options.notebook.forgets=1", "options", {"notebook": {"forgets": 1}}),
    ],
)
def test_set_reads_a_value_by_the_settings_type(cli, assignment, key, value):
    assert settings(cli("run", "echo", "--set", f"echo.{assignment}"))[key] == value


def test_flags_beat_pyproject_which_beats_the_profile(cli, project):
    (project / "pyproject.toml").write_text(
        '[tool.core-lanes]\nprofile = "full"\nseed = 5\n'
        '[tool.core-lanes.echo]\nlabel = "file"\nmin_recall = 0.25\n'
    )
    result = cli("run", "all", "--seed", "0", "--set", "echo.label=flag")
    assert [settings(result)[key] for key in ("streams", "min_recall", "label")] == [
        [1, 2, 3, 4],
        0.25,
        "flag",
    ]
    assert result.card["provenance"]["seed"] == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_pyproject_is_found_above_and_its_paths_are_relative_to_it(cli, project, monkeypatch, encoding):
    (project / "talk.txt").write_text("hello")
    (project / "pyproject.toml").write_text('[tool.core-lanes]\r\ndata = "talk.txt"\r\n', encoding=encoding)
    (project / "deep").mkdir()
    monkeypatch.chdir(project / "deep")
    assert len(cli("run", "all").card["lanes"]["echo"]["inputs"]) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ecko"], "unknown lane 'ecko'. Did you mean 'echo'?"),
        (["all", "--set", "nope.x=1"], "unknown lane 'nope'"),
        (["all", "--set", "echo.stream=1"], "unknown setting 'echo.stream'. Did you mean 'echo.streams'?"),
        (["all", "--set", "echo.streams=1,x"], "echo.streams.1: Input should be a valid integer"),
        (["all", "--set", "echo.min_recall=NaN"], "echo.min_recall"),
        (["all", "--set", "echo.options.ghost.x=1"], "unknown system 'ghost'"),
        (["all", "--set", "echo.systems="], "no system to measure"),
        (["all", "--set", "streams"], "LANE.KEY=VALUE"),
        (["all", "--system", "ghost"], "unknown system 'ghost'"),
        (["all", "--system", "notebook/ghost"], "no variant 'ghost'"),
        (["all", "--system", "absent"], "pip install somewhere"),
        (["all", "--system", "store"], "is a vector-store, which no chosen lane measures"),
        (["all", "--data", "missing.json"], "cannot read data file missing.json"),
        (["all", "--data", "."], "is a folder"),
        (["all", "--out", "pyproject.toml"], "Choose another folder"),
        (["all", "--check-digest"], "need --check"),
        (["all", "--profile", "slow"], "slow"),
        ([], "Missing argument"),
    ],
)
def test_bad_usage_is_named_before_anything_runs(cli, project, arguments, message):
    result = cli("run", *arguments)
    assert result.status == 2
    assert message in result.output
    assert not (project / "core-lanes-out").exists()


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[tool.core-lanes]\nsead = 1", "tool.core-lanes.sead"),
        ("[tool.core-lanes.ecko]\nlabel = 'x'", "[tool.core-lanes.ecko]"),
        ("[tool.core-lanes.echo]\nlable = 'x'", "unknown setting 'echo.lable'"),
        ("[tool]\ncore-lanes = 3", "must be tables"),
        ("[tool.core-lanes", "not valid TOML"),
    ],
)
def test_a_bad_pyproject_is_named(cli, project, toml, message):
    (project / "pyproject.toml").write_text(toml)
    result = cli("run", "all")
    assert (result.status, message in result.output) == (2, True)
