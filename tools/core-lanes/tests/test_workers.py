import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

COMMAND = (
    "import sys, toy_plugin; from core_lanes import cli; from core_lanes._setup import plugins; "
    "sys.exit(cli.invoke(plugins.discover({'toy': toy_plugin}), sys.argv[1:]))"
)


def reused(result):
    return result.card["provenance"]["cache"]["cases_reused"]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_jobs_give_the_serial_digest_and_a_timed_case_runs_alone(cli):
    flags = ["--set=echo.streams=1,2,3,4,5", "--set=echo.timed=3"]
    serial = cli("run", "all", *flags).card
    parallel = cli("run", "all", *flags, "--jobs", "2", "--set=echo.pause=0.1").card
    runs = parallel["lanes"]["echo"]["info"]["runs"]
    assert parallel["digest"] == serial["digest"]
    assert len({run["pid"] for run in runs.values()}) == 2
    start, end = runs.pop("notebook/s3")["span"]
    assert all(run["span"][1] <= start or end <= run["span"][0] for run in runs.values())


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_run_resumes_to_the_same_digest(cli, project, stop, status):
    log = project / "log"
    flags = ["run", "all", "--set=echo.pause=0.4", f"--set=echo.log={log}"]
    command = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler); {COMMAND}"
    process = subprocess.Popen([sys.executable, "-c", command, *flags], stderr=subprocess.PIPE)
    wait_for(lambda: log.exists() and "s2" in log.read_text())
    process.send_signal(stop)
    process.communicate(timeout=60)  # The pipe ends only once the worker has gone too.
    assert process.returncode == status
    assert not Path("core-lanes-out/scorecard.json").exists()
    resumed = cli(*flags, "--resume")
    assert reused(resumed) in (1, 2)
    assert log.read_text().count("s1") == 1
    assert resumed.card["provenance"]["cache"]["state"] == "warm"
    assert resumed.card["digest"] == cli("run", "all", "--out", "fresh").card["digest"]


@pytest.mark.usefixtures("inline")
def test_resume_reuses_nothing_whose_settings_seed_data_or_lane_changed(cli, project):
    data = project / "talk.txt"

    def resume(*flags):
        return reused(cli("run", "all", "--resume", "--data", data, *flags))

    data.write_text("one")
    assert [resume(), resume(), resume("--seed=1"), resume("--seed=1", "--set=echo.label=x")] == [0, 3, 0, 0]
    resume()
    data.write_text("two")
    assert resume() == 0
    with (project / "toy_plugin.py").open("a") as source:
        source.write("# changed\n")
    assert [resume(), resume()] == [0, 3]
    assert reused(cli("run", "all", "--data", data)) == 0


def test_resume_notices_a_change_in_code_that_only_the_adapter_imports(cli, project):
    flags = ["run", "all", "--resume", "--set=echo.systems=toy_adapters:Sound"]
    assert cli(*flags).status == 0
    (project / "toy_library.py").write_text("def keep(texts):\n    return []\n")
    result = cli(*flags)
    assert (result.status, reused(result)) == (1, 0)


@pytest.mark.usefixtures("inline")
def test_resume_runs_a_damaged_record_again(cli):
    digest = cli("run", "all").card["digest"]
    cut, altered, _ = sorted(Path("core-lanes-out/.cases/echo").iterdir())
    cut.write_text(cut.read_text()[:40])
    altered.write_text(altered.read_text().replace('["w', '["x'))
    result = cli("run", "all", "--resume")
    assert (reused(result), result.card["digest"]) == (1, digest)


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_serial_digest(cli, project, tmp_path):
    """The workers start in an empty folder: they have the lane installed, and are sent the adapter."""
    distributed = pytest.importorskip("distributed")
    installed, log = tmp_path / "installed", tmp_path / "log"
    installed.mkdir()
    (installed / "toy_plugin.py").write_bytes((project / "toy_plugin.py").read_bytes())
    flags = ["run", "all", "--system=toy_adapters:Sound", "--set=echo.timed=2"]
    serial = cli(*flags).card["digest"]
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(n_workers=0, **local) as cluster, distributed.Client(cluster) as client:
        start = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        start += ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
        workers = [subprocess.Popen(start, cwd=installed) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            flags += ["--scheduler", cluster.scheduler_address, "--set=echo.pause=1", f"--set=echo.log={log}"]
            run = subprocess.Popen([sys.executable, "-c", COMMAND, *flags, "--out=cluster"])
            wait_for(lambda: log.exists() and log.read_text().endswith("\n"))
            lost_case, busy_worker = log.read_text().split()[:2]
            assert int(busy_worker) in [worker.pid for worker in workers]
            os.kill(int(busy_worker), signal.SIGKILL)
            assert run.wait(timeout=240) == 0
            assert log.read_text().split().count(lost_case) == 2
            assert serial in Path("cluster/scorecard.json").read_text()

            (installed / "toy_plugin.py").write_text("# another version")
            result = cli(*flags)
            assert (result.status, "has other code for it" in result.output) == (2, True)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_resume_notices_a_rebuilt_extension(cli, project):
    (project / "compiled").mkdir()
    (project / "compiled" / "__init__.py").write_text("from toy_adapters import Sound")
    flags = ["run", "all", "--resume", "--set=echo.systems=compiled:Sound"]
    (project / "compiled" / "kernel.so").write_text("one")
    assert cli(*flags).status == 0
    (project / "compiled" / "kernel.so").write_text("two")
    assert reused(cli(*flags)) == 0
