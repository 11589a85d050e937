"""Fitting a run's model again, with reviewers' verdicts as pairs of known status."""

from dataclasses import replace

import numpy as np

from linkwright.errors import ModelError
from linkwright.run.dedupe import dedupe
from linkwright.run.estimation.labels import Labels
from linkwright.run.history.identity import with_inherited_ids
from linkwright.run.history.manifest import noted
from linkwright.run.inputs import Inputs
from linkwright.run.link import link
from linkwright.run.linkage import Linkage
from linkwright.run.reviewed.ledger import Ledger
from linkwright.run.reviewed.log import MATCH, NON_MATCH
from linkwright.run.stated.decision import decided
from linkwright.spec.infer import Plan


def refitted(ledger: Ledger, operator: str | None = None) -> Linkage:
    """From the records that the run kept. Pairs are chosen for review by what the model already sees, so the labels
    fix their own pairs' status in EM and need no sampling weights."""
    old, kept = ledger.linkage, ledger.linkage.kept
    sure = {pair: verdict == MATCH for pair, verdict in ledger.verdicts.items() if verdict in (MATCH, NON_MATCH)}
    if not sure:
        raise ModelError(
            "No pair has been called a match or a non-match, so there is nothing to refit from. Review some."
        )
    if old.spec.passes or (old.spec.model and old.spec.model.labels):
        raise ModelError(
            "This run has passes, or labels of its own. Write the verdicts with --labels, add them to the labels of "
            "the spec's model, and link again."
        )
    a, b = np.array(list(sure), np.int32).T
    tables = range(len(kept.sizes))
    inputs = Inputs(
        Plan(old.spec),
        tuple(map(kept.whole, tables)),
        tuple(map(kept.ids, tables)),
        tuple(file["filtered_out"] for file in old.facts["files"]),
        known=Labels(a, b, np.array(list(sure.values()))),
    )
    new = (link if old.task == "link" else dedupe)(inputs)
    facts = old.facts | new.facts | {name: old.facts[name] for name in ("files", "left_out", "notes")}
    new = replace(new, earlier=old.earlier, facts=facts | {"labels_in_fit": len(sure)}, trail=old.trail)
    return noted(old, decided(with_inherited_ids(new)), "refit", operator)
