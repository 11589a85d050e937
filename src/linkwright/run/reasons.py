"""What a stated procedure did with one pair, in words."""

from typing import Any

from linkwright.run.linkage import Linkage


def reasons(linkage: Linkage, pair: dict[str, Any]) -> list[str]:
    """`pair` is a row of `linkage.pairs`."""
    found = []
    for at, rule in enumerate(linkage.spec.rules):
        if pair.get("_broken", 0) >> at & 1:
            effect = "vetoes it" if rule.action == "veto" else "holds it for review"
            found.append(f'It breaks the rule "{rule.name}" ({rule.when}), which {effect}.')
    stated = linkage.facts.get("decision", {})
    settings = [f"{key} = {value}" for key, value in stated.items() if isinstance(value, str | int | float)]
    return found + [f"The run's decision has {', '.join(settings)}."] * bool(settings)
