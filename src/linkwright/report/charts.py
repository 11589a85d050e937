"""The report's charts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from linkwright.arrays import Floats, Ints
from linkwright.model.em import Step
from linkwright.report.drawing import AMBER, BLUE, GREY, INK, ORANGE, chart, counts, panels, percents, rows
from linkwright.report.figures import THRESHOLDS

Curve = Mapping[str, Floats]
_ROW = 0.2  # inches


@chart
def weights(levels: pl.DataFrame) -> Figure:
    figure, (bits, m, u) = panels(0.8 + _ROW * levels.height, 3, sharey=True, width_ratios=(2, 1, 1.1))
    at, weight = np.arange(levels.height), levels["weight"].to_numpy()
    bits.barh(at, weight, 0.68, color=np.where(weight < 0, ORANGE, BLUE))
    spread = np.flatnonzero((levels["rare"] - levels["common"]).abs() > 0.1)
    if len(spread):
        bits.hlines(spread, levels["common"][spread], levels["rare"][spread], INK, linewidth=1)
        bits.plot(np.append(levels["common"][spread], levels["rare"][spread]), np.tile(spread, 2), "|", color=INK)
    bits.axvline(0, color=INK, linewidth=0.7)
    m.barh(at, levels["m"], 0.68, color=GREY)
    for row, share in enumerate(levels["m"]):
        side: Any = {"x": share - 0.03, "ha": "right", "color": "white"} if share > 0.6 else {"x": share + 0.03}
        m.text(y=row, s=f"{share:.3f}", va="center", size=8, **side)
    u.plot(np.log10(np.maximum(levels["u"], 1e-12)), at, "o", color="#5b6775", markersize=4)
    u.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    u.xaxis.set_major_formatter(FuncFormatter(lambda power, _: f"1e{power:.0f}" if power < -2 else f"{10**power:.2g}"))
    bits.set(title="Match weight", xlabel="bits")
    m.set(title="m", xlabel="of matches", xlim=(0, 1), xticks=(0, 0.5, 1))
    u.set(title="u", xlabel="of non-matches")
    rows((bits, m, u), levels["field"].to_list(), levels["level"].to_list())
    return figure


@chart
def histogram(edges: Floats, pairs: Ints, lines: Mapping[str, float]) -> Figure:
    figure, (axes,) = panels(3.1)
    for status, name, colour in ((0, "not linked", GREY), (2, "linked", BLUE), (1, "possible", AMBER)):
        if pairs[status].any():
            axes.stairs(
                pairs[status], edges, fill=True, color=colour, alpha=0.55, label=f"{name} ({pairs[status].sum():,})"
            )
    for at, (name, weight) in enumerate(lines.items()):
        axes.axvline(
            weight, color=INK, linewidth=1, linestyle=("--", ":", "-.")[at], label=f"{name}: {weight:.1f} bits"
        )
    axes.set(
        yscale="log", ylim=(0.7, max(pairs.max() * 2, 12)), xlabel="match weight, in bits", ylabel="pairs (log scale)"
    )
    counts(axes.yaxis)
    figure.legend(loc="outside upper left", ncols=3 if len(lines) > 1 else 4)
    return figure


@chart
def trade_off(model: Curve, truth: Curve | None, run: tuple[float, float]) -> Figure:
    figure, (left, right) = panels(3.8, 2)
    odds = np.log(THRESHOLDS / (1 - THRESHOLDS))
    for curve, style, name in ((model, "-", "model"), (truth, "--", "truth")):
        if curve is not None:
            left.plot(odds, curve["false"], style, color=ORANGE, label=f"false, {name}" if truth else "false")
            left.plot(odds, curve["missed"], style, color=BLUE, label=f"missed, {name}" if truth else "missed")
            right.plot(curve["false"], curve["missed"], style, color=INK, label=name)
    right.plot(*run, "o", color=ORANGE, markersize=7, label="this run, by the model", clip_on=False)
    for mark in (0.1, 0.9, 0.99):
        at = int(np.searchsorted(THRESHOLDS, mark))
        if (point := (model["false"][at], model["missed"][at]))[0] + point[1] > 1.1 * sum(run) > 10:
            right.plot(*point, "o", color=INK, markersize=3.5)
            right.annotate(f"at {mark:g}", point, (6, 4), textcoords="offset points", size=8.5)
    marks = np.array([0.01, 0.1, 0.5, 0.9, 0.99, 0.999])
    left.set_xticks(np.log(marks / (1 - marks)), [f"{mark:g}" for mark in marks])
    top = max(4 * max(run), 2 * float(truth["missed"][len(odds) // 2]) if truth else 0, 1)
    left.set(
        xlim=(-5, 7.2),
        ylim=(0, top),
        xlabel="threshold on probability",
        ylabel="links",
        title="Errors at each threshold",
    )
    right.set(xlim=(0, top), ylim=(0, top), xlabel="false links", ylabel="missed links", title="One against the other")
    for axis in (left.yaxis, right.xaxis, right.yaxis):
        counts(axis)
    for axes in (left, right):
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)
    right.xaxis.set_major_locator(MaxNLocator(5))
    return figure


@chart
def trace(steps: Sequence[Step]) -> Figure:
    figure, panel = panels(2.3, 3)
    series = {
        "Log-likelihood, less the last": [step.log_likelihood - steps[-1].log_likelihood for step in steps],
        "Expected matches": [step.matches for step in steps],
        "Largest change": [max(step.change, 1e-12) for step in steps],
    }
    panel[2].set_yscale("log")
    for axes, (name, values) in zip(panel, series.items(), strict=True):
        axes.plot(range(1, len(steps) + 1), values, ".-", color=BLUE)
        axes.set(title=name, xlabel="iteration")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        counts(axes.yaxis)
    return figure


@chart
def subgroups(rates: pl.DataFrame, names: Sequence[str], missed: str) -> Figure:
    keys = rates.select("variable", "subgroup").unique(maintain_order=True).with_row_index("first")
    last = pl.col("subgroup").is_in(["missing", "all others"])
    keys = keys.sort(pl.col("first").min().over("variable"), last, "subgroup").with_row_index("row")
    figure, (linked, lost) = panels(1.1 + _ROW * keys.height, 2, sharey=True)
    for side, (name, colour, marker) in enumerate(zip(names, (BLUE, ORANGE), "oD", strict=False)):
        own = rates.filter(pl.col("side") == side).join(keys, ["variable", "subgroup"])
        style = {"color": colour, "markersize": 5 - side, "clip_on": False, "in_layout": False}
        large, small = (own.filter(each) for each in (pl.col("records") >= 100, pl.col("records") < 100))
        for part, face, label in ((large, colour, name), (small, "white", None)):
            linked.plot(part["linked"], part["row"], marker, label=label, markerfacecolor=face, **style)
            lost.plot(part["missed"].to_numpy(), part["row"], marker, markerfacecolor=face, **style)
    linked.set(title="Records with a link", xlim=(0, 1))
    lost.set(title=missed, xlim=(0, 1.1 * np.nanmax([0.001, *rates["missed"].to_numpy()])))
    lost.xaxis.set_major_locator(MaxNLocator(5, steps=(1, 2, 5, 10)))
    percents(linked.xaxis)
    percents(lost.xaxis)
    rows((linked, lost), keys["variable"].to_list(), keys["subgroup"].to_list())
    if len(names) > 1:
        figure.legend(loc="outside lower center", ncols=2)
    return figure


@chart
def cluster_sizes(sizes: Mapping[str, int]) -> Figure:
    figure, (axes,) = panels(0.65 + 0.24 * len(sizes))
    axes.bar_label(
        axes.barh(list(sizes), list(sizes.values()), 0.68, color=BLUE), [f"{n:,}" for n in sizes.values()], padding=4
    )
    axes.set(xlabel="entities", ylabel="records", xlim=(0, 1.12 * max(*sizes.values(), 1)))
    axes.invert_yaxis()
    axes.grid(axis="y", visible=False)
    counts(axes.xaxis)
    return figure


@chart
def against_truth(curve: Curve, run: tuple[float, float], bands: Mapping[str, Floats]) -> Figure:
    """`run` is the recall and precision of the run's own decision."""
    figure, (left, right) = panels(3.6, 2)
    left.plot(curve["recall"], curve["precision"], color=BLUE, label="each threshold")
    left.plot(*run, "o", color=ORANGE, markersize=7, label="this run", clip_on=False)
    least = max(1 - 6 * max(1 - min(run), 0.001), 0)
    left.set(
        title="Precision and recall",
        xlabel="recall",
        ylabel="precision",
        xlim=(least, 1),
        ylim=(least, 1 + (1 - least) / 50),
    )
    percents(left.xaxis)
    percents(left.yaxis)
    left.legend(loc="lower left")
    right.plot((0, 1), (0, 1), "--", color=GREY, linewidth=1)
    right.vlines(bands["stated"], bands["low"], bands["high"], BLUE, linewidth=1)
    right.plot(bands["stated"], bands["share"], "o", color=BLUE, markersize=4)
    right.set(title="Calibration", xlabel="the model's probability", ylabel="share that are matches")
    return figure
