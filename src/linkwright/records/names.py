"""People's names: titles and suffixes, the parts of a full name, and the roots of given names."""

from collections.abc import Sequence
from functools import cache

import polars as pl

from linkwright.records.clean import blank_to_null, mend, words

_TITLES = "MR|MRS|MS|MISS|MX|DR|PROF|REV|SIR|DAME|MME|MLLE|HERR|FRAU|SRA|SRTA|CAPT|SGT|HON"
_SUFFIXES = "JR|JNR|JUNIOR|SR|SNR|II|III|IV|2ND|3RD|ESQ|PHD"
_PARTICLES = "VAN|VON|DE|DER|DEN|DEL|DELLA|DI|DA|DOS|DU|LA|LE|LOS|TER|TEN|ST|MC|MAC|BIN|EL"
_GENERATIONS = {"JNR": "JR", "JUNIOR": "JR", "SNR": "SR", "2ND": "II", "3RD": "III"}
# A hyphen joins words into one part of a name. This letter stands in for it, since no folded text is lower case.
_JOIN = "j"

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
    """One root for each nickname: of the names that it can stand for, the one with the most nicknames."""
    pairs = nickname_pairs()
    forms = dict(pairs["root"].value_counts().iter_rows())
    best: dict[str, str] = {}
    for name, root in pairs.iter_rows():
        held = best.get(name, name)
        if (forms[root], len(root)) > (forms.get(held, 0), len(held)) and len(root) >= len(name):
            best[name] = root
    for name, root in best.items():
        while root in best:
            root = best[root]
        best[name] = root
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
