"""What a stated procedure did with one pair, in words."""

from typing import Any

import numpy as np

from linkwright.block.scan import rule_text
from linkwright.run.linkage import Linkage
from linkwright.run.stated.conditions import in_passes
from linkwright.spec.procedure import pass_names

_ACTS = ("was stopped from linking it", "made it a possible link", "linked it")


def blocks(linkage: Linkage, a: int, b: int) -> str:
    names = np.array(pass_names(linkage.spec.passes))[in_passes(linkage, np.array([a]), np.array([b]))[0]]
    return f"In the block of pass {', '.join(names)}." if len(names) else "Never compared: it is in no pass's block."


def reasons(linkage: Linkage, pair: dict[str, Any]) -> list[str]:
    """`pair` is a row of `linkage.pairs`."""
    found = [f"Clerical review settled it ({pair['review']})."] if pair.get("review") else []
    if linkage.spec.passes and pair.get("pass") is None:
        found.append("No pass linked it. The terms below are on the scale that all passes share.")
    elif linkage.spec.passes:
        report = next(each for each in linkage.facts["passes"] if each["name"] == pair["pass"])
        act = "released its link" if pair["_released"] else _ACTS[pair["_made"]]
        found.append(
            f'Pass "{pair["pass"]}", which blocks on {rule_text(report["blocking"])}, {act} at a weight of '
            f"{pair['pass_weight']:.2f} within that block. The terms below are on the scale that all passes share."
        )
    for at, rule in enumerate(linkage.spec.rules):
        if pair.get("_broken", 0) >> at & 1:
            effect = "vetoes it" if rule.action == "veto" else "holds it for review"
            found.append(f'It breaks the rule "{rule.name}" ({rule.when}), which {effect}.')
    stated = linkage.facts.get("decision", {})
    settings = [f"{key} = {value}" for key, value in stated.items() if isinstance(value, str | int | float)]
    return found + [f"The run's decision has {', '.join(settings)}."] * bool(settings)
