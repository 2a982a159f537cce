import re

import pytest

from core_lanes import UsageError
from core_lanes._running.own_systems import describe


def test_a_factory_in_the_users_repo_runs_beside_the_defaults(cli):
    result = cli("run", "all", "--system", "toy_adapters:make")
    assert result.status == 0
    assert {"notebook.recall", "toy_adapters:make.recall"} <= result.gates().keys()


def test_adapters_that_raise_crash_or_babble_are_named_and_the_run_goes_on(cli):
    causes = {
        "Raises": "for the question 'words' raised KeyError: 'lost my index'",
        "Exits": "raised SystemExit",
        "Crashes": "ended its process (signal 9",
        "Babbles": "for the question 'words' gave 42; expected text",
        "Panics": "raised BaseException: index out of bounds",
        "Forks": "ended its process (exit status 7), in context() for the question 'words'",
        "Aborts": "ended its process (signal 6",
        "Half": "lacks context",
    }
    result = cli("run", "all", *(f"--system=toy_adapters:{name}" for name in [*causes, "Sound"]))
    gates = result.gates()
    assert result.status == 1
    assert gates["toy_adapters:Sound.recall"]["passed"]
    for name, cause in causes.items():
        assert not gates[f"toy_adapters:{name}.no_exception"]["passed"]
        assert cause in gates[f"toy_adapters:{name}.no_exception"]["detail"]
        assert f"toy_adapters:{name}.recall" not in gates
    for output in (result.output, result.text("report.html"), result.text("junit.xml")):
        assert "raise KeyError" in output
        assert re.search(
            r"Fatal Python error: Aborted.*?toy_adapters.py\S* line \d+ in context", output, re.S
        )


def test_an_adapter_that_hangs_costs_the_time_limit_once(cli):
    result = cli("run", "all", "--timeout", "5", "--set", "echo.systems=sleeper")
    assert result.status == 1
    assert "1 of 1 cases failed: sleeper hung" in result.gates()["sleeper.no_exception"]["detail"]
    assert "in context() for the question 'words'" in result.words
    assert re.search(r'toy_adapters.py", line \d+ in context', result.output)


@pytest.mark.usefixtures("inline")
def test_a_system_that_declines_every_case_is_not_covered_and_not_passed(cli):
    result = cli("run", "all", "--set", "echo.systems=toy_adapters:Declines")
    assert result.status == 1
    assert result.card["lanes"]["echo"]["not_covered"] == ["toy_adapters:Declines: needs a GPU"]


def test_a_factory_that_cannot_be_imported_is_bad_usage(cli):
    result = cli("run", "all", "--system", "toy_adapters:Ghost")
    assert (result.status, "cannot import system 'toy_adapters:Ghost'" in result.output) == (2, True)


@pytest.mark.parametrize(
    ("factory", "kind"),
    [("make", "memory"), ("connect", "memory"), ("Sound", "memory"), ("Store", "vector-store")],
)
def test_the_protocol_is_told_from_the_methods(project, factory, kind):
    assert describe("mine", f"toy_adapters:{factory}", {"memory", "vector-store"}).kind == kind


def test_an_object_of_no_protocol_is_refused_with_what_each_needs(project):
    with pytest.raises(UsageError, match="a memory has add and context"):
        describe("mine", "toy_adapters:Half", {"memory", "vector-store"})


@pytest.mark.usefixtures("inline")
def test_a_system_that_declines_every_case_does_not_pass_beside_one_that_does(cli):
    result = cli("run", "all", "--system=toy_adapters:Declines")
    assert (result.status, result.gates()["toy_adapters:Declines.has_evidence"]["passed"]) == (1, False)


@pytest.mark.usefixtures("inline")
def test_an_async_factory_and_async_methods_are_awaited(cli):
    assert cli("run", "all", "--system=toy_adapters:connect").status == 0


@pytest.mark.usefixtures("inline")
def test_an_option_that_the_factory_lacks_is_bad_usage(cli):
    result = cli("run", "all", "--set=echo.options.notebook.forgts=1")
    assert (result.status, "no option 'forgts'; its factory takes forgets" in result.output) == (2, True)


def test_an_instance_is_refused_as_a_factory(project):
    with pytest.raises(UsageError, match="name a class or a function"):
        describe("mine", "toy_adapters:ready_made", {"memory"})


def test_the_users_modules_do_not_hide_the_standard_library(cli, project):
    (project / "src").mkdir()
    (project / "src" / "queue.py").write_text("raise ImportError('the wrong queue')")
    (project / "src" / "nested_adapter.py").write_text("from toy_adapters import Sound")
    assert cli("run", "all", "--system=nested_adapter:Sound").status == 0


@pytest.mark.parametrize("flag", ["--timeout", "--check-timings"])
def test_nan_is_no_limit(cli, flag):
    result = cli("run", "all", flag, "nan")
    assert (result.status, "not a number" in result.output) == (2, True)
