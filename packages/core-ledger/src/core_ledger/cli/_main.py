"""The command group, and how errors become messages and exit statuses."""

import gc
import io
import sys
from typing import Any

import click

from core_ledger import ConflictError, FormatError, InvalidInputError, LedgerError, NotFoundError
from core_ledger.cli import _agents, _browsing, _facts, _import, _reading, _serving, _upkeep, _writing
from core_ledger.cli._terminal import warn

_BAD_INPUT = (InvalidInputError, NotFoundError, FormatError, ConflictError)
_TAKE_TEXT = ("remember", "replace", "recall", "correct")


class _Commands(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        """On Windows click would expand `~`, `$NAME` and wildcards in text too, and not only in paths."""
        options["windows_expand_args"] = False
        return super().main(*args, **options)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except click.NoSuchOption as error:
            if ctx.invoked_subcommand in _TAKE_TEXT and not error.possibilities:
                remedy = "Text that starts with a dash goes last, after a lone --."
                raise click.UsageError(f"{error.message} {remedy}", error.ctx) from None
            raise
        except LedgerError as error:
            warn(f"Error: {error}")
            ctx.exit(2 if isinstance(error, _BAD_INPUT) else 1)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except OSError as error:
            warn(f"Error: {error}")
            ctx.exit(1)


@click.group(
    cls=_Commands,
    commands=[
        _import.import_,
        *_writing.COMMANDS,
        *_reading.COMMANDS,
        *_browsing.COMMANDS,
        *_facts.COMMANDS,
        *_upkeep.COMMANDS,
        *_agents.COMMANDS,
        *_serving.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="core-lanes-ledger")
def main() -> None:
    """Long-term memory in one SQLite file.

    \b
    core-ledger import memory.db chatgpt-export.zip
    core-ledger recall memory.db "Where does Ana live?"
    """
    # Scanning all that was imported for garbage would be a tenth of the time of a cold recall.
    gc.freeze()
