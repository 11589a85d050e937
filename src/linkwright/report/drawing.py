"""Matplotlib set up for the report, and figures as SVG to put inline. It touches no global setting."""

import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

Arguments = ParamSpec("Arguments")
BLUE, ORANGE, GREY, AMBER, INK = "#1f6fb2", "#c8551b", "#9aa5b1", "#e6a92e", "#1c2530"
WIDTH = 9.6  # inches
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "linkwright",
    "text.parse_math": False,  # users' headers may hold dollar signs
    "text.usetex": False,
    "font.size": 9.5,
    "text.color": INK,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.edgecolor": GREY,
    "axes.labelcolor": "#46525f",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eaedf1",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": "#46525f",
    "ytick.labelcolor": "#46525f",
    "xtick.minor.size": 0,
    "ytick.minor.size": 0,
    "legend.frameon": False,
    "lines.markersize": 5,
}


def chart(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Markup]:
    @wraps(draw)
    def drawn(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Markup:
        text = io.StringIO()
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with its own fonts
            draw(*args, **kwargs).savefig(
                text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
            )
        return Markup(f"<svg{text.getvalue().partition('<svg')[2]}")

    return drawn


def panels(height: float, columns: int = 1, **settings: Any) -> tuple[Figure, Any]:
    figure = Figure((WIDTH, height), layout="constrained")
    return figure, figure.subplots(1, columns, squeeze=False, **settings)[0]


def counts(axis: Any) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(value, 12):,.12g}"))
    axis.set_minor_formatter(NullFormatter())


def percents(axis: Any) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:.5g}%"))


def rows(axes: Any, groups: list[str], labels: list[str]) -> None:
    """Name a row for each label, from the top, with each group's name at its first row and every other group shaded."""
    starts = [at for at, group in enumerate(groups) if not at or group != groups[at - 1]]
    beside = {"xycoords": axes[0].get_yaxis_transform(), "textcoords": "offset points", "ha": "right", "va": "center"}
    indent = 14 + 5.2 * min(max(map(len, labels)), 38)
    for at, label in enumerate(labels):  # not as ticks, which take far longer to draw
        axes[0].annotate(_short(label, 38), (0, at), (-5, 0), color="#46525f", **beside)
    for at in starts:
        axes[0].annotate(_short(groups[at], 22), (0, at), (-indent, 0), weight="bold", **beside)
    for each in axes:
        each.set(yticks=[], ylim=(len(labels) - 0.5, -0.5))
        for start, stop in list(zip(starts, [*starts[1:], len(labels)], strict=True))[::2]:
            each.axhspan(start - 0.5, stop - 0.5, color="#f4f6f8", zorder=0, linewidth=0)


def _short(text: str, most: int) -> str:
    text = "".join(c if c.isprintable() else " " for c in text)
    return text if len(text) <= most else f"{text[: most - 1]}…"
