"""Why one pair scored as it did."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.block.keys import Blocker
from linkwright.block.scan import rule_text
from linkwright.compare.cells import BINS, EXACT, MISSING
from linkwright.errors import InputError
from linkwright.model import default, households
from linkwright.model.mixture import probability
from linkwright.model.thin import thin
from linkwright.model.weights import BITS, terms
from linkwright.run.linkage import BEFORE, NO_RULE, Linkage
from linkwright.run.stated.reasons import blocks, reasons

DECISIONS = ("not linked", "possible link", "linked")
_CLASSES = {
    default.HOUSEMATES: "they could be two people who live together, so surname and address say less",
    default.FORMER_HOUSEMATES: "they could be two people who once lived together, so the surname says less",
}


class Term(NamedTuple):
    """`bits` is what it adds to log2 of the odds. A field's term has the two values, as they were compared."""

    name: str
    detail: str
    bits: float
    a: str | None = None
    b: str | None = None


@dataclass(frozen=True)
class Explanation:
    """The terms add up to `log2_odds`, which gives `probability`.

    Without the prior and the last term, for rivals or clusters, they add up to `weight`.
    """

    id_a: str
    id_b: str
    decision: str
    weight: float
    probability: float
    log2_odds: float
    compared: str
    terms: tuple[Term, ...]

    @property
    def table(self) -> pl.DataFrame:
        schema = {"term": pl.String, "detail": pl.String, "bits": pl.Float64, "a": pl.String, "b": pl.String}
        return pl.DataFrame(self.terms, schema, orient="row").select("term", "a", "b", "detail", "bits")

    def __str__(self) -> str:
        rows = [("term", "A", "B", "bits", "")]
        rows += [(term.name, term.a or "", term.b or "", f"{term.bits:+.2f}", term.detail) for term in self.terms]
        rows += [("total", "", "", f"{self.log2_odds:+.2f}", "log2 of the odds")]
        widths = [max(len(row[at]) for row in rows) for at in range(4)]
        lines = [
            "  ".join([*map(str.ljust, row[:3], widths), row[3].rjust(widths[3]), row[4]]).rstrip() for row in rows
        ]
        score = f"Weight {self.weight:.2f}, probability {self.probability:.6f}."
        head = f"{self.id_a} and {self.id_b}: {self.decision}. {score}"
        return "\n".join([head, self.compared, "", *lines])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from linkwright.report.notebook import explanation_html

        return explanation_html(self)


def explain(linkage: Linkage, id_a: object, id_b: object) -> Explanation:
    """In a dedupe of several files, an id that more than one holds is written "FILE:ID"."""
    return explain_rows(linkage, *rows_of(linkage, id_a, id_b))


def rows_of(linkage: Linkage, id_a: object, id_b: object) -> tuple[int, int]:
    if linkage.task == "link":
        return linkage.kept.row(0, id_a), linkage.kept.row(1, id_b)
    a, b = row_of(linkage, id_a), row_of(linkage, id_b)
    if a == b:
        raise InputError(f'"{id_a}" was given twice. Name two different records.')
    return min(a, b), max(a, b)


def row_of(linkage: Linkage, id: object) -> int:
    """A dedupe's row number for an id."""
    rows, names = (linkage.ids("a") == str(id)).arg_true(), linkage.kept.names
    if len(rows) > 1:
        raise InputError(f'Several files have the id "{id}". Write it with its file, as in "{names[0]}:{id}".')
    if len(rows):
        return int(rows[0])
    t = next((t for t, name in enumerate(names) if str(id).startswith(f"{name}:")), 0)
    return int(linkage.starts[t]) + linkage.kept.row(t, str(id).removeprefix(f"{names[t]}:"))


def explain_rows(linkage: Linkage, a: int, b: int) -> Explanation:
    """`a` and `b` are row numbers, as in `Linkage.pairs`."""
    first, last = (int(linkage.pairs["a"].search_sorted(a, side)) for side in ("left", "right"))
    found = linkage.pairs[first:last].filter(pl.col("b") == b).to_dicts()
    pair = found[0] if found else {}
    model, purged = linkage.model, linkage.kept.purged and bool(pair)  # a kept pair's levels outlast its values
    places = linkage.located("a", a), linkage.located("b", b)
    codes = (
        np.full((2, len(model.fields)), -1)
        if purged
        else np.stack([linkage.kept.records.codes[t][row] for t, row in places])
    )
    if pair.get("review"):  # the terms are the model's, whatever review made of them
        pair["probability"] = pair[f"{BEFORE}probability"] or 0.0
    cells, compared = (
        (np.array(pair["cells"], np.uint8), _found_by(linkage, pair["rule"])) if pair else _unkept(linkage, codes)
    )

    prior = model.mixture.prior_log_odds * BITS
    bits, weight, match, other = terms(model, cells)
    listed = [Term("prior", f"{model.mixture.matches:,.0f} matches in {model.mixture.sizes.sum():,.0f} pairs", prior)]
    for f, field in enumerate(model.fields):
        values = [None if code < 0 else linkage.kept.records.values[f][int(code)] for code in codes[:, f]]
        listed.append(Term(field.name, _detail(linkage, f, cells, None in values), float(bits[f]), *values))
    if len(model.mixture.classes) > 2:
        reason = _CLASSES.get(
            other.name, f"the fields' terms are for {match.name} against strangers; this allows for the rest"
        )
        listed.append(Term("classes", reason, weight - float(bits.sum())))
    if abs(pair.get("weight", weight) - weight) > 1e-6:
        name, detail = "context", linkage.facts.get("context", "evidence beyond these two rows")
        if pair.get("_household"):
            name, detail = "household", households.STATES[pair["_household"]]
        listed.append(Term(name, detail, pair["weight"] - weight))
        weight = pair["weight"]
    log2_odds = prior + weight
    if pair:
        listed.append(_rivals(linkage, pair["probability"], log2_odds))
        log2_odds += listed[-1].bits
    chance = pair.get("probability", float(probability(np.array(log2_odds / BITS))))
    compared = " ".join(
        [blocks(linkage, a, b) if linkage.spec.passes and not purged else compared, *reasons(linkage, pair)]
    )
    decision = DECISIONS[pair.get("status", 0)]
    if (
        not pair
        and linkage.task == "dedupe"
        and linkage.people is not None
        and linkage.people["person"][[a, b]].n_unique() == 1
    ):
        decision = "in one cluster, through other records"
    return Explanation(
        linkage.ids("a")[a], linkage.ids("b")[b], decision, weight, chance, log2_odds, compared, tuple(listed)
    )


def _rivals(linkage: Linkage, chance: float, log2_odds: float) -> Term:
    """Where the probability has rounded to 0 or 1 the odds cannot be read back from it, and only a bound is known."""
    alone = log2_odds + linkage.facts.get("log_scarcity", 0.0) * BITS
    final = float(np.log2(max(chance, 1e-300) / max(1 - chance, 1e-12)))
    final = max(final, alone) if 1 - chance < 1e-9 else final
    if linkage.task == "dedupe":
        return Term("clusters", "the evidence of the other records in their clusters", final - log2_odds)
    detail = "other candidates compete for these records"
    if final > log2_odds:
        detail = "few records are left without a match" + (f", though {detail}" if final < alone - 0.1 else "")
    return Term("one-to-one", detail if abs(final - log2_odds) > 0.1 else "no effect", final - log2_odds)


def _detail(linkage: Linkage, f: int, cells: Ints, gap: bool) -> str:
    fields = linkage.model.fields
    level, frequency_bin = divmod(int(cells[f]), BINS)
    if level == MISSING:
        return "missing" if gap else "counted with the field that it is swapped with"
    detail = fields[f].labels[level]
    if (
        level >= EXACT
        and fields[f].frequency
        and fields[f].kind != "sex"
        and not detail.startswith(("swapped", "found in"))
    ):
        which = "it" if level == EXACT else "the commoner"
        detail += f"; about 1 in {2 ** (fields[f].lowest + frequency_bin):,} have {which}"
    given = () if linkage.model.method else fields[f].given
    return detail + (f"; given {' and '.join(given)}" if given else "")


def _found_by(linkage: Linkage, rule: int) -> str:
    if rule == NO_RULE:
        return "Compared because other rows of the same people were."
    return f"Compared under the rule {rule_text(linkage.model.rules[rule])}."


def _unkept(linkage: Linkage, codes: Ints) -> tuple[Ints, str]:
    comparer, local = linkage.kept.few(linkage.model, codes)
    cells = comparer.cells(local, local, np.array([0]), np.array([1]))[0]
    blocks = Blocker(linkage.model.rules, comparer).blocks(local)
    allowing = np.flatnonzero((blocks[0] == blocks[1]) & (blocks[0] != 0))
    if len(allowing) and not linkage.model.method and thin(linkage.model.fields, cells[None])[0]:
        return cells, f"{_found_by(linkage, int(allowing[0]))} Too few fields are filled in both to identify anybody."
    if len(allowing):
        return cells, f"{_found_by(linkage, int(allowing[0]))} It scored too low to be kept."
    rules = "; ".join(map(rule_text, linkage.model.rules))
    return cells, f"Never compared: the two agree on no blocking rule ({rules}). This is what they would have scored."
