"""`linkwright estimate`."""

import tomllib
from typing import Any, get_args

import click

import linkwright as lw
from linkwright.cli import options, progress
from linkwright.cli.main import printable
from linkwright.spec.method import Method, Missing, Name, Source

_DEFAULTS = Method()


def _setting(name: str, text: str, **kind: Any) -> options.Decorator:
    """An option for one of `Method`'s settings. Left out, it leaves the spec's alone."""
    default = getattr(_DEFAULTS, name.replace("-", "_"))
    if isinstance(default, bool):
        kind["is_flag"] = True
    elif isinstance(default, str | int | float):
        text, kind = f"{text} Default: {default}.", {"type": type(default)} | kind
    return click.option(f"--{name}", default=None, help=text, **kind)


def _own_settings(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for text in given:
        target, equals, value = text.partition("=")
        field, _, key = target.strip().rpartition(".")
        if not (equals and field):
            raise click.BadParameter(f'"{text}" is not FIELD.KEY=VALUE, such as surname.u=0.1.')
        try:
            found.setdefault(field, {})[key] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            found[field] = found.get(field, {}) | {key: value.strip()}
    return found


@click.command()
@click.argument("a")
@click.argument("b", required=False)
@click.option("--block", metavar="F1,...", help="Use only the pairs that agree on these keys. Default: all pairs.")
@_setting("method", "The estimator.", type=click.Choice(get_args(Name)))
@_setting("missing", "How a gap is treated.", type=click.Choice(get_args(Missing)))
@click.option("--labels", metavar="FILE", help="id_a,id_b: all the matches. With a match column: some known pairs.")
@options.as_json
@options.reading()
@_setting("impute", "The agreement that --missing impute gives a gap.")
@_setting("classes", "The number of classes, with the matches. Default: 2, or 3 if housemates need one.", type=int)
@_setting("interactions", 'Log-linear models, matches first: "independent - (a,b,c,def)".', metavar="MODEL")
@_setting("frequency", "Weigh agreement by how common the value is.")
@_setting("m", "Every field's m, to start from or to hold.")
@_setting("p", "The share of the pairs that match. Default: the smaller file over the pairs.", type=float)
@_setting("matches", "The same, as a number of pairs.", type=float)
@_setting("u-from", "Where u comes from. Default: global for EM.", type=click.Choice(get_args(Source)))
@_setting("sample", "Count this many random pairs of the block, in place of all.", type=int)
@_setting("global-m", "Count m on all the labelled matches, in the block or not.")
@_setting("earlier", "An earlier estimate's JSON, to take m from and to compare with.", metavar="FILE")
@_setting("decay", "Lower m as if this share of the matches' values had changed.")
@_setting("fix", "Hold these at their starting values.", metavar="m,u,p")
@_setting("m-range", "The least and the most that any m may be.", type=(float, float))
@_setting("u-range", "The same for u.", type=(float, float))
@_setting("p-range", "The same for p.", type=(float, float))
@_setting("bound-p", "Keep p at most the smaller file over the pairs.")
@_setting("m-above-u", "Keep each m at least its u.")
@_setting("ordered", "Keep each level's weight at most that of a stronger level.")
@click.option("--set", "settings", multiple=True, callback=_own_settings, metavar="FIELD.KEY=VALUE",
              help="One field's setting, such as surname.u=0.1 or sex.missing=level.")  # fmt: skip
@_setting("starts", "Try this many starts.")
@_setting("rounds", "Rounds of refinement.")
@_setting("tolerance", "Stop when no parameter changes by more.")
@_setting("max-iterations", "Or after this many.")
@_setting("smoothing", "Pairs added to each class.")
@click.option("--sensitivity", is_flag=True, help="Show how the links change when m and u are off.")
@options.threads
def estimate(a: str, b: str | None, as_json: bool, **given: Any) -> None:
    """Estimate m, u and p by a method from the literature."""
    with progress.shown() as listener:
        found = lw.estimate(a, b, progress=listener, **options.merged(given))
    click.echo(found.to_json() if as_json else printable(str(found)))
    for kind, texts in (("Note", () if as_json else found.notes), ("Warning", found.warnings)):
        for text in texts:
            click.echo(f"{kind}: {printable(text)}", err=True)
