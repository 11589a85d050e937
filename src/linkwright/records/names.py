"""People's names: titles and suffixes, the parts of a full name, and the roots of given names."""

from collections.abc import Sequence
from functools import cache

import polars as pl
from rapidfuzz.distance import LCSseq

from linkwright.records.clean import blank_to_null, mend, words

_TITLES = "MR|MRS|MS|MISS|MX|DR|PROF|REV|SIR|DAME|MME|MLLE|HERR|FRAU|SRA|SRTA|CAPT|SGT|HON"
_SUFFIXES = "JR|JNR|JUNIOR|SR|SNR|II|III|IV|2ND|3RD|ESQ|PHD"
_PARTICLES = "VAN|VON|DE|DER|DEN|DEL|DELLA|DI|DA|DOS|DU|LA|LE|LOS|TER|TEN|ST|MC|MAC|BIN|EL"
_GENERATIONS = {"JNR": "JR", "JUNIOR": "JR", "SNR": "SR", "2ND": "II", "3RD": "III"}
# A hyphen joins words into one part of a name. This letter stands in for it, since no folded text is lower case.
_JOIN = "j"
# The nickname table has no frequencies, and by it Bill is as likely Robert as William. These common full names,
# roughly commonest first, are always roots and are preferred as roots.
_USUAL = """JOHN WILLIAM JAMES MARY ELIZABETH ROBERT MICHAEL DAVID RICHARD THOMAS CHARLES JOSEPH MARGARET GEORGE EDWARD
HENRY DANIEL CHRISTOPHER PATRICIA JENNIFER SARAH SUSAN CATHERINE KATHERINE ANN MATTHEW ANTHONY ANDREW SAMUEL PAUL MARK
PETER STEPHEN STEVEN BENJAMIN ALEXANDER NICHOLAS FRANCIS FREDERICK ALBERT ARTHUR WALTER DONALD RONALD KENNETH TIMOTHY
PATRICK JOSHUA JACOB JONATHAN NATHANIEL PHILIP LAWRENCE RAYMOND GREGORY JEFFREY DOUGLAS GERALD DENNIS LEONARD THEODORE
VINCENT EUGENE HAROLD ALFRED LOUIS MARTIN ISAAC ABRAHAM ZACHARY BARBARA LINDA DOROTHY HELEN JESSICA REBECCA DEBORAH JANE
ANNA ANNE ALICE EMILY EMMA LAURA RACHEL VICTORIA VIRGINIA CHRISTINE CAROLINE CHARLOTTE ELEANOR FRANCES MARTHA JUDITH
JULIA TERESA CYNTHIA SANDRA PAMELA AMANDA MELISSA KIMBERLY STEPHANIE SAMANTHA ANGELA ABIGAIL JACQUELINE
JOSEPHINE RUTH"""

PARTS = ("given_name", "middle_name", "surname", "title", "generation")


@cache
def nickname_pairs() -> pl.DataFrame:
    """Columns `name` and `root`: LIZ is short for ELIZABETH."""
    from nicknames import name_triplets

    pairs = [(row.name2, row.name1) for row in name_triplets() if row.relationship == "has_nickname"]
    frame = pl.DataFrame(pairs, schema=["name", "root"], orient="row")
    return frame.select(name=words(frame["name"]), root=words(frame["root"])).drop_nulls().unique().sort("name", "root")


@cache
def given_names() -> pl.Series:
    pairs = nickname_pairs()
    return pl.concat([pairs["name"], pairs["root"]]).unique()


@cache
def _roots() -> dict[str, str]:
    """One root for each nickname: a usual name if it can stand for one, and of those the nearest in spelling."""
    pairs = nickname_pairs()
    usual = {name: -at for at, name in enumerate(_USUAL.split())}
    nicknames = dict(pairs["root"].value_counts().iter_rows())
    best = {"JACK": "JOHN"}
    for short, fuller in pairs.group_by("name").agg("root").iter_rows():
        own = (nicknames.get(short, 0), len(short))
        choices = [root for root in fuller if root in usual] or [r for r in fuller if (nicknames[r], len(r)) > own]
        if choices and short not in usual and short not in best:
            best[short] = max(
                choices,
                key=lambda root: (root.startswith(short[:3]), LCSseq.similarity(short, root), usual.get(root, 0), root),
            )
    for short, root in best.items():
        while root in best:
            root = best[root]
        best[short] = root
    return best


def roots(values: pl.Series, own: Sequence[Sequence[str]] = ()) -> pl.Series:
    """The root of each canonical name's first word. Each of the user's `own` groups starts with its root."""
    first = values.str.extract("^([^ ]+)")
    mine = own_roots(own)
    return first.replace(_roots() | {name: _roots().get(root, root) for name, root in mine.items()})


def own_roots(groups: Sequence[Sequence[str]]) -> dict[str, str]:
    cleaned = [words(pl.Series(group, dtype=pl.String)).drop_nulls().to_list() for group in groups]
    return {name: group[0] for group in cleaned for name in group[1:]}


def _bare(text: pl.Series) -> pl.Series:
    return text.str.replace(f"^(?:(?:{_TITLES}) )+", "").str.replace(f"(?: (?:{_SUFFIXES}))+$", "")


def name(values: pl.Series) -> pl.Series:
    """As `words`, without titles and suffixes. A lone word stays, since Dame and Junior are also names."""
    return mend(words(values), f"^(?:{_TITLES}) | (?:{_SUFFIXES})$", _bare)


def _in_order(values: pl.Series) -> pl.Series:
    """Bare words with the given name first. The words of a surname, where they can be told, are joined into one."""

    def joined(text: pl.Series) -> pl.Series:
        return text.str.replace_all(" ", _JOIN, literal=True)

    def hyphenated(text: pl.Series) -> pl.Series:
        marked = name(text.str.replace_all(r"(\pL)-(\pL)", "${1}0HYPHEN0$2"))
        return marked.str.replace_all("0HYPHEN0", _JOIN, literal=True)

    values = mend(values, ",", lambda s: s.str.replace(rf"(?i),\s*(?:{_SUFFIXES})\b\.?", ""))
    text = hyphenated(values)
    comma = values.str.contains(r"^[^,]*\pL[^,]*,[^,]*\pL").fill_null(False)
    if 2 * comma.sum() <= values.count():
        # Among names in the usual order, a comma after several words starts a description, not the given name.
        comma &= values.str.contains(r"^\s*[^\s,]+\s*,").fill_null(False)
        first, last = (text.filter(~comma).str.extract(end) for end in ("^([^ ]+) ", " ([^ ]+)$"))
        known = given_names().implode()
        if last.is_in(known).sum() > 2 * first.is_in(known).sum() + 2:
            text = text.str.replace(f"^((?:(?:{_PARTICLES}) )*[^ ]+) (.*)$", "$2 $1")
    if comma.any():
        halves = values.filter(comma).str.splitn(",", 2).struct.unnest()
        turned = hyphenated(halves[:, 1]) + " " + joined(name(halves[:, 0]))
        text = text.scatter(comma.arg_true(), turned)
    return text


def full_name(values: pl.Series) -> pl.Series:
    """As `name`, with the given name first even where it is written "Surname, Given"."""
    return _in_order(values).str.replace_all(_JOIN, " ", literal=True)


def part(which: str, values: pl.Series) -> pl.Series:
    """One of PARTS, from full names as written. A lone word is a surname."""
    if which == "title":
        return words(values).str.extract(f"^({_TITLES}) ")
    if which == "generation":
        return words(values).str.extract(" (JR|JNR|JUNIOR|SR|SNR|II|III|IV|2ND|3RD)(?: |$)").replace(_GENERATIONS)
    text = _in_order(values)
    rest = text.str.replace("^[^ ]+ ", "")
    surname = f"(?:^| )((?:(?:{_PARTICLES}) )*[^ ]+)$"
    if which == "given_name":
        found = text.str.extract("^([^ ]+) ")
    else:
        found = rest.str.extract(surname) if which == "surname" else rest.str.replace(surname, "")
    return blank_to_null(found.str.replace_all(_JOIN, " ", literal=True))
