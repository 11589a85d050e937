"""Table 5.2 of Samuels (2012): textbook EM on all 72,000,000 pairs of `synth census`, each tool as a whole process.

Splink gets the same start and tolerance, with its starting u worked out beforehand, and counts patterns once.
recordlinkage has a start of its own, and needs over 10 GB at full size, so it runs only when it is named.
"""

import json
import statistics
import subprocess
import sys
import sysconfig
from importlib.metadata import version
from pathlib import Path

import click
import polars as pl
from abs_tables import INITIALS, markdown

from linkwright.synth.census import census

HERE = Path(__file__).resolve().parent
PEERS = ("splink", "recordlinkage")


def measured(command: list, repeat: int) -> tuple[float, float, dict]:
    """Median seconds and peak bytes, and the JSON that the command printed among its messages."""
    costs = []
    for _ in range(repeat):
        done = subprocess.run([sys.executable, HERE / "measure.py", *command], capture_output=True, text=True)
        costs.append(json.loads(done.stdout))
        if costs[-1]["status"]:
            raise click.ClickException(f"{command[0]} failed:\n{done.stderr}")
    text = f"\n{done.stderr}"
    found = json.JSONDecoder().raw_decode(text[text.index("\n{") + 1 :])[0]
    return *(statistics.median(cost[key] for cost in costs) for key in ("seconds", "peak")), found


def global_u(a: pl.DataFrame, b: pl.DataFrame, name: str) -> float:
    both = a[name].value_counts(normalize=True).join(b[name].value_counts(normalize=True), on=name)
    return (both["proportion"] * both["proportion_right"]).sum()


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("peers", nargs=-1, type=click.Choice(PEERS))
@click.option("--a", "size", type=click.IntRange(1), default=3000, help="Records in A. B has 8 times as many.")
@click.option("--repeat", type=click.IntRange(1), default=1, help="Report the median of this many runs.")
@click.option("--work", type=click.Path(file_okay=False, path_type=Path), default=HERE / "work", help="For the files.")
def main(peers: tuple[str, ...], size: int, repeat: int, work: Path) -> None:
    made, folder = census(size, 8 * size), work / f"census-{size}"
    made.write(folder, overwrite=True)
    files, start = [folder / "a.csv", folder / "b.csv"], {name: global_u(made.a, made.b, name) for name in INITIALS}
    ours = [Path(sysconfig.get_path("scripts"), "linkwright"), "estimate", *files, "--id", "rid", "--json"]
    ours += ["--method", "textbook", "--fields", ",".join(INITIALS)]
    measured(ours, 1)  # the first run after an install compiles
    results = {"linkwright": measured(ours, repeat)}
    for peer in peers or PEERS[:1]:
        results[peer] = measured([sys.executable, HERE / "textbook_peers.py", peer, *files, json.dumps(start)], repeat)

    seconds, _, reference = results["linkwright"]
    rows = [
        [
            f"{tool} {version(tool)}",
            f"{taken:.1f}",
            f"{seconds / taken:.2f}",
            f"{peak / 1e9:.2f}",
            f"{found['p']:.4g}",
            str(found["iterations"]),
            f"{max(abs(found['fields'][name]['m'] - reference['fields'][name]['m']) for name in INITIALS):.4f}",
        ]
        for tool, (taken, peak, found) in results.items()
    ]
    click.echo(markdown(["Tool", "Seconds", "Linkwright's share", "GB", "p", "Iterations", "Largest gap in m"], rows))
    click.echo(f"{reference['pairs']:,} pairs; median of {repeat}.")


if __name__ == "__main__":
    main()
