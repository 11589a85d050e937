"""What a run says of itself: summary.json."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl

from linkwright.block.scan import rule_text
from linkwright.compare.encode import Records
from linkwright.model.saved import Model
from linkwright.model.weights import weights
from linkwright.run.history.masking import masked_facts
from linkwright.run.inputs import Inputs
from linkwright.run.linkage import LINK, NON_LINK, POSSIBLE, Linkage
from linkwright.text import hiding

FEW_MATCHES = 30


def facts(inputs: Inputs, records: Records, model: Model, compared: Sequence[int], **more: Any) -> dict[str, Any]:
    """`compared` is the pairs that each rule added to the earlier ones'."""
    warnings = [*records.notes, *model.warnings, *more.pop("warnings", ())]
    if not model.converged:
        warnings.append(f"EM did not converge in {len(model.trace)} iterations, so the estimates are less sure.")
    if len(model.fields) == 1:
        warnings.append(
            f'Only "{model.fields[0].name}" was compared. One field shows little, and the result rests on priors.'
        )
    if any(inputs.filtered) or all(table.height for table in inputs.tables):
        for rule, count in zip(model.rules, compared, strict=False):
            if not count and inputs.spec.blocking is not None:
                warnings.append(f"The blocking rule {rule_text(rule)} added no pair. Check its keys, or remove it.")
    return {
        "files": [
            {"name": table.name, "records": table.height, "filtered_out": filtered}
            for table, filtered in zip(inputs.tables, inputs.filtered, strict=True)
        ],
        "left_out": [each._asdict() for each in inputs.plan.left_out],
        "notes": _without_folders([*inputs.plan.notes, *records.repeats, *more.pop("notes", ())], inputs),
        "warnings": _without_folders(warnings, inputs),
        "compared": list(compared),
        "unseen": model.unseen + model.outside,
    } | more


def _without_folders(sentences: list[str], inputs: Inputs) -> list[str]:
    """A file goes by its name alone, unless another has the same."""
    short = {table.name: PurePath(table.name).name for table in inputs.tables}
    for path in sorted(short, key=len, reverse=True):
        if short[path] and list(short.values()).count(short[path]) == 1:
            sentences = [sentence.replace(path, short[path]) for sentence in sentences]
    return sentences


def summary(linkage: Linkage) -> dict[str, Any]:
    """Expected false links are the sum of 1 - P over links. Expected missed links are the sum of P over the other
    pairs that were kept, plus the matches expected among those that were not."""
    pairs, model, known = linkage.pairs, linkage.model, masked_facts(linkage) if hiding() else dict(linkage.facts)
    status, chance = pairs["status"].to_numpy(), pairs["probability"].to_numpy()
    count, expected = np.bincount(status, minlength=3), np.bincount(status, chance, 3)
    known.pop("unreviewed", None)
    unseen, compared = known.pop("unseen"), known.pop("compared")
    found = np.bincount(pairs["rule"].to_numpy()[status == LINK], minlength=len(model.rules))
    result = {
        "task": linkage.task,
        "links": int(count[LINK]),
        "possible_links": int(count[POSSIBLE]),
        "estimated_false_links": round(float(count[LINK] - expected[LINK]), 2),
        "estimated_missed_links": round(float(expected[NON_LINK] + expected[POSSIBLE] + unseen), 2),
        "estimated_matches_in_possible": round(float(expected[POSSIBLE]), 2),
        "estimated_never_compared": round(unseen, 2),
        **known,
        "converged": model.converged,
        "iterations": len(model.trace),
        "pairs_compared": sum(compared),
        "pairs_kept": pairs.height,
        "rules": [
            {"keys": list(rule), "pairs": added, "links": int(links)}
            for rule, added, links in zip(model.rules, compared, found, strict=False)
        ],
        "classes": {each.name: round(each.size, 1) for each in model.mixture.classes},
        "weights": weights(model)
        .with_columns(pl.col("weight", "common", "rare").round(2), pl.col("m", "u").round_sig_figs(4))
        .to_dicts(),
    }
    if errors := result.pop("cluster_errors", None):
        result |= _of_clusters(linkage, **errors)
    elif linkage.people is not None:
        result["people"] = _of_people(linkage, unseen)
    return result | {
        "warnings": [
            *known["warnings"],
            *known.get("decision", {}).get("warnings", ()),
            *on_size(linkage, result["links"]),
        ]
    }


def _of_clusters(linkage: Linkage, false: float, missed: float, unseen: float) -> dict[str, Any]:
    """A deduplication's errors are counted over all the pairs that share a cluster, compared or not."""
    assert linkage.people is not None
    person = linkage.people["person"].to_numpy()
    sizes = np.bincount(person)
    return {
        "clusters": int(np.count_nonzero(sizes)),
        "doubtful_clusters": int(linkage.people["doubtful"].to_numpy()[sizes.nonzero()].sum()),
        "pairs_in_clusters": int((sizes * (sizes - 1) // 2).sum()),
        "estimated_false_links": round(false, 2),
        "estimated_missed_links": round(missed + unseen, 2),
        "estimated_never_compared": round(unseen, 2),
    }


def _of_people(linkage: Linkage, unseen: float) -> dict[str, Any]:
    """The same estimates for pairs of people, in files that repeat them."""
    assert linkage.people is not None
    pairs, person = linkage.pairs, linkage.people["person"].to_numpy()
    repeated, further = np.zeros(len(person), bool), np.flatnonzero(person != np.arange(len(person), dtype=np.int32))
    repeated[further] = repeated[person[further]] = True
    a, b = pairs["a"].to_numpy(), pairs["b"].to_numpy() + linkage.kept.sizes[0]
    several, rows = repeated[a] | repeated[b], pairs.select("status", "probability")
    grouped = rows.filter(several).with_columns(a=person[a[several]], b=person[b[several]]).group_by("a", "b").max()
    people = pl.concat([rows.filter(~several), grouped.select(rows.columns)])
    linked, chance = (people["status"] == LINK).to_numpy(), people["probability"].to_numpy()
    for_each_row = chance.sum() / max(pairs["probability"].sum(), 1e-9)
    return {
        "links": int(linked.sum()),
        "estimated_false_links": round(float((1 - chance[linked]).sum()), 2),
        "estimated_missed_links": round(float(chance[~linked].sum() + unseen * for_each_row), 2),
    }


def on_size(linkage: Linkage, links: int) -> list[str]:
    sizes, matches = linkage.kept.sizes, linkage.model.mixture.matches
    nobody = "The files seem to have nobody in common" if linkage.task == "link" else "Nobody seems to be repeated"
    if not links and not (all(sizes) if linkage.task == "link" else any(sizes)):
        return ["No links were found. A file has no records, or none that pass its filter."]
    if not links:
        held_back = (linkage.pairs["probability"] > 0.5).any()
        return [f"No links were found. {'The stated decision lets no pair through' if held_back else nobody}."]
    if linkage.task == "link" and min(sizes) >= 2000 and matches < min(sizes) / 200:
        return [f"{nobody}, or almost nobody. The few links may be look-alikes: review them before use."]
    if matches < FEW_MATCHES:
        return ["There are too few matches to estimate the weights from, so stated priors were used."]
    return []
