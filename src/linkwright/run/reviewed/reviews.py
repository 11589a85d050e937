"""A run with its review decisions applied. It keeps what they replace, so they can be applied again, or undone."""

from dataclasses import replace
from math import hypot
from typing import Any

import numpy as np
import polars as pl

from linkwright.model.weights import BITS
from linkwright.quality.audit import Interval, total
from linkwright.run.linkage import BEFORE, LINK, NO_RULE, NON_LINK, Linkage, unreviewed
from linkwright.run.reviewed.audit import Audit, rounded
from linkwright.run.reviewed.corrections import CONFLICT, GROUP, Grouped, corrected_clusters, corrected_links, places
from linkwright.run.reviewed.ledger import DISPUTED, Ledger, Pair
from linkwright.run.reviewed.log import MATCH, NON_MATCH, UNSURE, Log


def with_log(linkage: Linkage, log: Log) -> Linkage:
    return reviewed(Ledger(unreviewed(linkage), log))


def reviewed(ledger: Ledger, audit: Audit | None = None) -> Linkage:
    base, verdicts, standing = ledger.linkage, ledger.newest_first(), ledger.standing()
    if not ledger.last:
        return base
    groups = {
        pair: Grouped(last.verdict == MATCH, (last.matches or 0) / (last.sampled or 1))
        for pair, (*_, last) in ledger.grouped.items()
    }
    start = replace(base, pairs=_remembering(base.pairs, ("status", "probability")))
    start = _with_pairs(start, [pair for pair, verdict in verdicts.items() if verdict == MATCH])
    if base.task == "link":
        result = corrected_links(start, verdicts, groups)
    else:
        assert base.people is not None
        people = _remembering(base.people, tuple(base.people.columns))
        result = corrected_clusters(replace(start, people=people), verdicts, groups)

    pairs, counts = result.pairs, list(verdicts.values())
    was, now = pairs[f"{BEFORE}status"].fill_null(NON_LINK) == LINK, pairs["status"] == LINK
    found: dict[str, Any] = {"decisions": len(standing), "reviewers": len({entry.reviewer for entry in standing})}
    found |= {"matches": counts.count(MATCH), "non_matches": counts.count(NON_MATCH), "unsure": counts.count(UNSURE)}
    found |= {"disputed": counts.count(DISPUTED), "conflicts": int((pairs["review"] == CONFLICT).sum())}
    found |= {"links_added": int((now & ~was).sum()), "links_removed": int((was & ~now).sum())}
    found["no_longer_apply"] = sum(not ledger.pairs(entry) for entry in standing)
    found["groups"] = _groups(ledger, result)
    if design := ledger.log.settings().get("audit"):
        audit = audit if audit and (audit.size, audit.seed) == tuple(design) else Audit(base, *design)
        if any(answers := audit.answers(ledger)):
            found["audit"] = audit.described(answers, _shifts(pairs, found["groups"]))
    found["last_entry"] = ledger.last
    before = {name: value for name, value in base.facts.items() if result.facts[name] != value}
    facts = result.facts | {"review": found, "unreviewed": before | {"warnings": base.facts["warnings"]}}
    return replace(result, facts=facts | {"warnings": [*base.facts["warnings"], *_warnings(found)]})


def _remembering(frame: pl.DataFrame, names: tuple[str, ...]) -> pl.DataFrame:
    return frame.with_columns(pl.col(*names).name.prefix(BEFORE))


def _with_pairs(linkage: Linkage, wanted: list[Pair]) -> Linkage:
    """A reviewer can confirm a match that the run did not keep."""
    a, b = np.array(wanted, np.int32).reshape(-1, 2)[places(linkage, wanted) < 0].T
    if not len(a):
        return linkage
    model, count = linkage.model, len(a)
    rows = np.concatenate([a, b + (linkage.kept.sizes[0] if linkage.task == "link" else 0)])
    comparer, local = linkage.kept.few(model, linkage.codes(rows))
    cells = comparer.cells(local, local, np.arange(count), count + np.arange(count))
    weight = (model.mixture.log_odds(cells) - model.mixture.prior_log_odds) * BITS
    columns = {"a": a, "b": b, "weight": weight, "cells": pl.Series(cells.ravel()).reshape(cells.shape)}
    hidden = [name for name in linkage.pairs.columns if name.startswith("_") and not name.startswith(BEFORE)]
    more = pl.DataFrame(columns).with_columns(
        probability=0.0, rule=NO_RULE, status=NON_LINK, **dict.fromkeys(hidden, 0)
    )
    more = more.cast({name: linkage.pairs.schema[name] for name in more.columns})
    return replace(linkage, pairs=pl.concat([linkage.pairs, more], how="diagonal").sort("a", "b"))


def _groups(ledger: Ledger, result: Linkage) -> list[dict[str, Any]]:
    """Each decided group's pairs that nobody read, and the errors that its sample implies among them."""
    found, by_group = [], (result.pairs["review"] == GROUP).fill_null(False).to_numpy()
    moved = (_step(result.pairs) != 0).to_numpy()
    for entry in ledger.standing():
        own = [pair for pair in ledger.pairs(entry) if ledger.grouped[pair][-1] is entry] if entry.pattern else []
        if own and entry.sampled and entry.matches is not None:
            at = places(result, own)
            unread = int(by_group[at[at >= 0]].sum())
            changed = int((by_group & moved)[at[at >= 0]].sum())
            wrong = entry.sampled - entry.matches if entry.verdict == MATCH else entry.matches
            errors: Interval = total(np.array([unread + entry.sampled]), np.array([entry.sampled]), np.array([wrong]))
            found.append(
                {"pattern": entry.pattern, "verdict": entry.verdict, "unread": unread, "sampled": entry.sampled}
                | {"matches": entry.matches, "changed": changed, "errors": rounded(errors.shifted(-wrong))}
            )
    return found


def _step(pairs: pl.DataFrame) -> pl.Series:
    """1 for a pair that review linked, -1 for one that it unlinked, and otherwise 0, as for one that it added."""
    now, was = ((pairs[name] == LINK).cast(pl.Int8) for name in ("status", f"{BEFORE}status"))
    return (now - was).fill_null(0)


def _shifts(pairs: pl.DataFrame, groups: list[dict[str, Any]]) -> dict[str, tuple[float, float]]:
    """What review did to the errors that an audit measures. Only pairs changed unread add to the margin."""
    step, chance = _step(pairs), pairs["probability"]
    false, missed = float((step * (1 - chance)).sum()), -float((step * chance).sum())
    parts = [(group["errors"], group["changed"] / max(group["unread"], 1)) for group in groups]
    margin = hypot(*(share * max(e["high"] - e["estimate"], e["estimate"] - e["low"]) for e, share in parts))
    return {"false_links": (false, margin), "missed_links": (missed, margin)}


def _warnings(found: dict[str, Any]) -> list[str]:
    warnings = []
    if count := found["no_longer_apply"]:
        warnings.append(
            f"{count:,} review decision(s) were not applied, because a record has changed or is not in this run."
        )
    if count := found["disputed"] + found["conflicts"]:
        warnings.append(
            f"Review decisions contradict each other on {count:,} pair(s). Settle them with `linkwright review`."
        )
    return warnings
