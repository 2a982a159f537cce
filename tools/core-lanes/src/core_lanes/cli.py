"""The `core-lanes` command."""

import io
import json
import math
import os
import shlex
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from core_lanes._base.errors import LanesError, UsageError
from core_lanes._base.files import prepare_folder, write_atomically
from core_lanes._base.secrets import Secrets, private_parts
from core_lanes._checking.check import Check
from core_lanes._checking.compare import compare
from core_lanes._checking.explain import explain
from core_lanes._model.lane import PROFILES
from core_lanes._report import OUTPUTS, changes, terminal, write_reports
from core_lanes._report.text import printable
from core_lanes._running.aggregate import Aggregator, Request, Status
from core_lanes._scorecard.format import read_scorecard, scorecard_path
from core_lanes._setup import listing as _listing
from core_lanes._setup.config import load_config
from core_lanes._setup.plugins import Catalog, discover
from core_lanes._setup.settings import parse_assignments

__all__ = ["main"]

_INTERRUPTED = 130
_ON_WINDOWS = sys.platform == "win32"
_PATH = click.Path(path_type=Path)


def _refuse_nan(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    """NaN lies in every range, and no timing is worse than it."""
    if value is not None and math.isnan(value):
        raise click.BadParameter("nan is not a number")
    return value


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with each lane's settings.")
@click.pass_obj
def _list(catalog: Catalog, as_json: bool) -> int:
    """Show the installed lanes and systems."""
    listed = _listing.listing(catalog)
    if as_json:
        click.echo(json.dumps(listed, indent=2))
    else:
        for table in _listing.tables(listed):
            terminal.print_view(terminal.make_console(), table)
    for error in listed["errors"]:
        _complain(error)
    return Status.BROKE if listed["errors"] else Status.PASSED


@click.command("run")
@click.argument("lanes", nargs=-1, required=True, metavar="all | LANE...")
@click.option("--profile", type=click.Choice(PROFILES), help="How much to run.  [default: quick]")
@click.option("--seed", type=int, metavar="N", help="Seed of all generated data.  [default: 0]")
@click.option("--out", type=_PATH, metavar="DIR", help="Folder for the results.  [default: core-lanes-out]")
@click.option("--data", type=_PATH, multiple=True, help="A data file, for the lanes that read one.")
@click.option(
    "--system",
    "systems",
    multiple=True,
    metavar="[LABEL=]NAME",
    help="Also measure NAME, module:factory, http://... or cmd:COMMAND, under LABEL if one is given.",
)
@click.option(
    "--set", "assignments", multiple=True, metavar="LANE.KEY=VALUE", help="Change a lane's setting."
)
@click.option("--check", type=_PATH, metavar="SCORECARD", help="Fail on a regression against SCORECARD.")
@click.option("--check-digest", is_flag=True, help="With --check, also demand equal digests.")
@click.option(
    "--check-timings",
    type=click.FloatRange(min=1, max=1e6),
    callback=_refuse_nan,
    metavar="FACTOR",
    help="With --check, also fail on a timing that is worse by more than FACTOR.",
)
@click.option(
    "--jobs", type=click.IntRange(1, 1024), metavar="N", help="Local worker processes.  [default: 1]"
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the cases on this Dask scheduler.")
@click.option("--resume", is_flag=True, help="Reuse the finished cases in DIR that are still valid.")
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    callback=_refuse_nan,
    metavar="SECONDS",
    help="A case that takes longer has hung.  [default: 600; 7200 in full]",
)
@click.pass_obj
def _run(
    catalog: Catalog,
    /,
    lanes: tuple[str, ...],
    assignments: tuple[str, ...],
    check: Path | None,
    check_digest: bool,
    check_timings: float | None,
    resume: bool,
    **flags: Any,
) -> int:
    """Run lanes, and write a scorecard and reports.

    Exit status: 0 all gates hold; 1 a gate failed or a figure regressed; 2 bad usage or input;
    3 a lane or plugin broke.
    """
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    config = load_config(Path.cwd()).model_copy(update=given)
    if check is None and (check_digest or check_timings):
        raise UsageError("--check-digest and --check-timings need --check SCORECARD")
    baseline = None
    if check:
        baseline = Check(
            scorecard_path(check), read_scorecard(check), check_digest, check_timings, config.check
        )
        _refuse_to_overwrite(baseline.path, config.out)
    request = Request(lanes, config, parse_assignments(assignments, catalog), baseline, resume)
    aggregator = Aggregator(catalog, request)
    aggregator.require_use_of(flags["systems"], flags["data"])
    prepare_folder(config.out)
    bars = terminal.ProgressBars(terminal.make_console(stderr=True))
    with bars.shown():
        run = aggregator.run(bars.begin)
    write_atomically(config.out / "scorecard.json", run.scorecard.to_json())
    console = terminal.make_console()
    try:
        terminal.print_run(
            console, run, printable(shlex.join(["core-lanes", "explain", str(check), str(config.out)]))
        )
    finally:  # Printing ends the process when a reader such as `head` has gone.
        write_reports(run, config.out)
    console.print(printable(f"Wrote {', '.join(OUTPUTS)} in {config.out}"), soft_wrap=True)
    return run.status


@click.command("compare")
@click.argument("old", type=_PATH)
@click.argument("new", type=_PATH)
def _compare(old: Path, new: Path) -> int:
    """Show what differs between two scorecards, or two runs' folders.

    Exit status 1 if a gate or a metric got worse.
    """
    views, worse = compare(read_scorecard(old), read_scorecard(new), load_config(Path.cwd()).check)
    for view in views:
        terminal.print_view(terminal.make_console(), view)
    return Status.FAILED if worse else Status.PASSED


@click.command("explain")
@click.argument("old", type=_PATH)
@click.argument("new", type=_PATH)
@click.option("--brief", is_flag=True, help="List every question that moved.")
@click.option("--full", is_flag=True, help="List every question, with its old and new context.")
@click.option("--question", metavar="ID", help="Show in full only the questions whose id ends so.")
def _explain(old: Path, new: Path, brief: bool, full: bool, question: str | None) -> int:
    """Group the losses between two scorecards by type and by session, and name the worst.

    Their gold and contexts come from the questions.jsonl beside each.
    """
    moved, notes = explain(old, new, load_config(Path.cwd()).check)
    console = terminal.make_console()
    if question and not (moved := [each for each in moved if each.id.endswith(question)]):
        raise UsageError(f"no question whose id ends in {question!r} moved; --brief lists those that did")
    full = full or bool(question)
    terminal.print_explanation(console, moved, every=brief or full, contexts=full and not brief)
    terminal.print_lines(console, "Notes", notes)
    console.print(f"{changes.tally(moved)}.")
    return Status.PASSED


class _ExpandedPath(click.Path):
    """On Windows click would expand `~` and `$NAME` in every argument. This does it for paths alone."""

    def __init__(self, path: click.Path) -> None:
        vars(self).update(vars(path))

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(str(Path(os.path.expandvars(value)).expanduser()), param, ctx)


def build_command(catalog: Catalog) -> click.Group:
    group = click.Group(
        "core-lanes",
        commands=[_list, _run, _compare, _explain, *catalog.commands.values()],
        help="Measure memory systems and vector stores, and gate them in CI.",
        context_settings={"help_option_names": ["-h", "--help"], "obj": catalog, "max_content_width": 110},
    )
    for parameter in (parameter for command in group.commands.values() for parameter in command.params):
        if _ON_WINDOWS and isinstance(parameter.type, click.Path):
            parameter.type = _ExpandedPath(parameter.type)
    return click.version_option(package_name="core-lanes")(group)


def invoke(catalog: Catalog, arguments: Sequence[str] | None) -> int:
    """Run a command line, and return its exit status."""
    # An error may quote an argument that it has no place for, such as an address given to --data.
    given = sys.argv[1:] if arguments is None else arguments
    addresses = [argument for argument in given if "://" in argument or "cmd:" in argument]
    try:
        status = build_command(catalog).main(
            arguments, prog_name="core-lanes", standalone_mode=False, windows_expand_args=False
        )
    except click.ClickException as error:
        error.show(shown := io.StringIO())
        click.echo(Secrets(addresses).from_error(shown.getvalue()), err=True, nl=False)
        return Status.BAD_USAGE
    except click.Abort:
        _complain("interrupted. `run` with --resume goes on from the cases that had finished.")
        return _INTERRUPTED
    except LanesError as error:
        _complain(Secrets(*map(private_parts, addresses)).from_data(str(error)))
        return Status.BAD_USAGE if isinstance(error, UsageError) else Status.BROKE
    except Exception:  # Python's own status would be 1, which here means a failed gate.
        _complain(traceback.format_exc())
        return Status.BROKE
    return int(status) if isinstance(status, int) else 0


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(invoke(discover(), None))


def _refuse_to_overwrite(checked: Path, out: Path) -> None:
    if any((out / name).exists() and (out / name).samefile(checked) for name in OUTPUTS):
        raise UsageError(
            f"this run would overwrite {checked}, which it checks. Move that file, or choose another --out."
        )


def _complain(message: str) -> None:
    click.echo(f"Error: {printable(message)}", err=True)
