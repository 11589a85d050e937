"""`linkwright synth`: write synthetic files with known truth."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


@click.group()
def synth() -> None:
    """Write synthetic files with known truth. The id column is rid."""


def generator(function: Callable[..., None]) -> click.Command:
    """Make a subcommand with the folder and the options that every generator takes."""
    command = synth.command(context_settings={"show_default": True})(function)
    command.params += [
        click.Argument(["folder"], type=click.Path(file_okay=False, path_type=Path), metavar="DIR"),
        click.Option(["--seed"], default=0, help="The same seed gives the same files."),
        click.Option(["--noise"], default=1.0, help="Multiplies the rates of errors and gaps."),
        click.Option(["--overwrite"], is_flag=True, help="Replace files of the same names in DIR."),
    ]
    return command


def _report(rows: dict[Path, int]) -> None:
    for path, count in rows.items():
        click.echo(f"{path}: {count:,} rows")


@generator
@click.option("--a", default=10_000, help="People in the register, a.csv.")
@click.option("--b", default=20_000, help="People in the tax file, b.csv.")
@click.option("--overlap", default=0.6, help="Share of A that is also in B.")
@click.option("--duplicates", default=0.0, help="Share of B's people who get a second row, with errors of its own.")
def register(folder: Path, overwrite: bool, **options: Any) -> None:
    """An electoral register and a later tax file."""
    from linkwright.synth.register import register

    _report(register(**options).write(folder, overwrite=overwrite))


@generator
@click.option("--a", default=3_000, help="People in the survey, a.csv. All are in the census.")
@click.option("--b", default=24_000, help="People in the census, b.csv.")
def census(folder: Path, overwrite: bool, **options: Any) -> None:
    """A survey inside a census, as in the ABS study of EM."""
    from linkwright.synth.census import census

    _report(census(**options).write(folder, overwrite=overwrite))


@generator
@click.option("--patients", default=5_000, help="People admitted at least once.")
@click.option("--deaths", default=2_000, help="People in the death register.")
@click.option("--overlap", default=0.5, help="Share of the dead who were patients.")
def admissions(folder: Path, overwrite: bool, **options: Any) -> None:
    """Three monthly batches of hospital admissions, and a death register."""
    from linkwright.synth.admissions import admissions

    _report(admissions(**options).write(folder, overwrite=overwrite))
