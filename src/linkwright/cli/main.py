"""The `linkwright` command. A subcommand's module loads only when it is needed."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import Any

import click

from linkwright import __version__
from linkwright.errors import LinkwrightError
from linkwright.memory import keep_freed
from linkwright.text import no_values

# Each command, and the module of cli that defines it under that name.
COMMANDS = {
    "link": "link",
    "dedupe": "link",
    "plan": "plan",
    "estimate": "estimate",
    "decide": "decide",
    "explain": "results",
    "evaluate": "results",
    "review": "review",
    "report": "report",
    "table1": "study",
    "table2": "study",
    "export": "results",
    **dict.fromkeys(("update", "history", "lookup", "release", "purge"), "keep"),
    "synth": "synth",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return (
            getattr(import_module(f"linkwright.cli.{COMMANDS[cmd_name]}"), cmd_name) if cmd_name in COMMANDS else None
        )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _without_values() if ctx.params["no_values"] else nullcontext():
                return super().invoke(ctx)
        except LinkwrightError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(2)


@contextmanager
def _without_values() -> Iterator[None]:
    """The message of a fault that nobody foresaw can hold anything, so only its place is shown."""
    try:
        with no_values():
            yield
    except (LinkwrightError, click.ClickException, click.Abort, click.exceptions.Exit):
        raise
    except Exception as error:
        import traceback

        click.echo(f"{''.join(traceback.format_tb(error.__traceback__))}{type(error).__name__}", err=True)
        sys.exit(1)


def printable(text: str) -> str:
    """Users' text may hold control codes, which a terminal would obey."""
    return "".join(c if c == "\n" or c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in text)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
@click.option(
    "--no-values", is_flag=True, envvar="LINKWRIGHT_NO_VALUES", help="Quote no record's value or id in any message."
)
def cli(no_values: bool) -> None:
    """Find the records in two files that belong to one person, and say how many errors that made."""


def tune_process() -> None:
    """Settings for the whole process, which only a command may choose. They come before the libraries load."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # no step here uses BLAS enough to gain from its threads
    # By default Polars reads 300 MB ahead of a parse, and touching new memory costs more than the reads do.
    os.environ.setdefault("POLARS_CSV_CHUNK_SIZE", str(1 << 20))
    keep_freed()
    # Imports make many objects and no garbage. Searching them, then and at exit, is a tenth of a small job's time.
    gc.set_threshold(300_000)
    atexit.register(gc.freeze)


def main() -> None:
    tune_process()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that drafts are removed
    cli()
