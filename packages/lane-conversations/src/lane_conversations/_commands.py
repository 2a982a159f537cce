"""The commands that this lane adds to `core-lanes`."""

import json
import re
from dataclasses import replace
from pathlib import Path

import click

from core_lanes import file_digest
from lane_conversations._downloads import DOWNLOADS, Download, fetch
from lane_conversations._model import DataError
from lane_conversations._reader.review import Item, write_review


@click.group()
def data() -> None:
    """List and download the public conversation benchmarks."""


@data.command("list")
def list_downloads() -> None:
    """Show the files that `fetch` knows, with their licences."""
    for name, download in DOWNLOADS.items():
        click.echo(f"{name}\n  {download.credit}. Licence: {download.licence}\n  {download.url}")


@data.command("fetch")
@click.argument("name", type=click.Choice(list(DOWNLOADS)), metavar="NAME")
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), default=".", help="The folder to save it in."
)
@click.option("--url", help="Download from this mirror instead. The hash is still checked.")
@click.option("--sha256", help="Demand this hash instead of the one on record.")
@click.option("--force", is_flag=True, help="Replace a file of the same name.")
def fetch_download(name: str, out: Path, url: str | None, sha256: str | None, force: bool) -> None:
    """Download the official file NAME, show its licence and check its hash. Prints the file's path."""
    official = DOWNLOADS[name]
    if sha256 is not None and not re.fullmatch("[0-9a-fA-F]{64}", sha256):
        raise click.BadParameter("a SHA-256 is 64 hexadecimal digits", param_hint="--sha256")
    download = replace(
        official, url=url or official.url, sha256=sha256.lower() if sha256 else official.sha256
    )
    target = out / official.file_name
    click.echo(f"{download.credit}. Licence: {download.licence}", err=True)
    if target.exists() and not force:
        if not target.is_file() or file_digest(target) != download.sha256:
            reason = "has another hash" if download.sha256 else "cannot be checked, as no hash is on record"
            raise DataError(f"{target} exists and {reason}; pass --force to replace it")
        click.echo("It is there already, and its SHA-256 matches.", err=True)
    else:
        found = _fetch_with_progress(download, target)
        verdict = "matches" if download.sha256 else "is unchecked: none is on record. Pin it with --sha256"
        click.echo(f"Its SHA-256, {found}, {verdict}.", err=True)
    click.echo(target)


def _fetch_with_progress(download: Download, target: Path) -> str:
    # Every worker imports this module, and none of them draws.
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

    console = Console(stderr=True)
    columns = (BarColumn(), DownloadColumn(), TransferSpeedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("download", total=None)
        return fetch(download, target, lambda done, total: progress.update(task, completed=done, total=total))


@click.command()
@click.argument("scorecard", type=click.Path(exists=True, path_type=Path))
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def review(scorecard: Path, file: Path) -> None:
    """Write the judge's review sample from SCORECARD to FILE, as CSV for people to label."""
    path = scorecard / "scorecard.json" if scorecard.is_dir() else scorecard
    try:
        sample = json.loads(path.read_bytes())["lanes"]["conversations"]["info"]["judge"]["review_sample"]
        items = [Item(*(str(row[field]) for field in Item._fields)) for row in sample]
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise DataError(
            f"{path} holds no review sample; give the scorecard of a conversations run that had a judge"
        ) from error
    write_review(items, file)
    click.echo(
        f"Wrote {len(items)} answers to {file}. Write yes or no under `correct`, then run again with "
        f"--set conversations.judge.labels={file}"
    )
