"""Runs, models and explanations as a notebook shows them. Each is a fragment that styles only itself."""

from itertools import accumulate
from typing import Any

from matplotlib.figure import Figure

from linkwright.model.saved import Model
from linkwright.model.weights import weights
from linkwright.report import charts, figures
from linkwright.report.drawing import BLUE, GREY, INK, ORANGE, chart, panels
from linkwright.report.page import shown_levels, templates, threshold_lines
from linkwright.run.linkage import Linkage
from linkwright.run.results.explain import Explanation
from linkwright.run.results.summary import summary


def _fragment(name: str, *values: Any) -> str:
    return str(getattr(templates().get_template("notebook.html").module, name)(*values))


def run_html(linkage: Linkage) -> str:
    found = summary(linkage)
    drawn = charts.histogram(*figures.histogram(linkage), threshold_lines(linkage)) if linkage.pairs.height else ""
    return _fragment("of_run", found, found.get("pairs_in_clusters", found["links"]), drawn)


def model_html(model: Model) -> str:
    levels = weights(model)
    return _fragment("of_model", model, levels.to_dicts(), charts.weights(shown_levels(levels)))


def explanation_html(explanation: Explanation) -> str:
    return _fragment("of_explanation", explanation, _waterfall(explanation))


@chart
def _waterfall(explanation: Explanation) -> Figure:
    bits = [term.bits for term in explanation.terms]
    figure, (axes,) = panels(0.9 + 0.22 * len(bits))
    starts, lengths = [0, *accumulate(bits[:-1]), 0], [*bits, explanation.log2_odds]
    colours = [GREY, *(ORANGE if each < 0 else BLUE for each in lengths[1:])]
    axes.barh(range(len(lengths)), lengths, 0.7, starts, color=colours)
    axes.set_yticks(range(len(lengths)), [*(term.name for term in explanation.terms), "total"])
    axes.axvline(0, color=INK, linewidth=0.7)
    axes.set(xlabel="log2 of the odds", ylim=(len(lengths) - 0.5, -0.5))
    axes.use_sticky_edges = False
    return figure
