"""The match update (Elections Canada 3.1): records that are already linked take no part, and their links are kept."""

from dataclasses import replace
from os import PathLike, fspath
from typing import Any

import numpy as np
import polars as pl
from msgspec import structs

from linkwright.decide.three_way import leaving, overall
from linkwright.errors import InputError, RunError
from linkwright.records.ids import find_column
from linkwright.records.read import read
from linkwright.run.inputs import Inputs
from linkwright.run.linkage import LINK, Linkage


def without_linked(inputs: Inputs, source: Any) -> tuple[Inputs, pl.DataFrame]:
    """The rows that are left to link, and the pairs of ids in `source`."""
    path = fspath(source) if isinstance(source, str | PathLike) else None
    table = read(source, name=None if path else "the linked pairs")
    earlier = pl.DataFrame({name: table.text(find_column(table, name)) for name in ("id_a", "id_b")})
    if len(blank := earlier.select(pl.any_horizontal(pl.all().fill_null("") == "")).to_series().arg_true()):
        raise InputError(f"{table.name}: an id is blank on row {blank[0] + 1}. List only pairs that are linked.")
    earlier, tables, ids, notes = earlier.unique(maintain_order=True), [], [], []
    leaves = leaving(overall(inputs.spec))
    for own, known, listed, leave in zip(inputs.tables, inputs.ids, earlier, leaves, strict=True):
        linked = known.is_in(listed.implode())
        if len(listed) and len(known) and not linked.any():
            raise InputError(
                f'{table.name}: no {listed.name}, such as "{listed[0]}", is an id of {own.name}. Check --id, and that '
                "id_a belongs to the first file."
            )
        absent = listed.n_unique() - int(linked.sum())
        notes.append(
            f"{own.name}: {linked.sum():,} records were already linked{', and take no part' if leave else ''}."
            + (f" {absent:,} linked ids are not among its records; their links are kept." if absent else "")
        )
        tables.append(own.take(np.flatnonzero(~linked.to_numpy())) if leave else own)
        ids.append(known.filter(~linked) if leave else known)
    spec = structs.replace(inputs.spec, linked=path and str(path))
    plan = replace(inputs.plan, spec=spec, notes=(*inputs.plan.notes, *notes))
    return replace(inputs, plan=plan, tables=tuple(tables), ids=tuple(ids)), earlier


def merged(linkage: Linkage) -> pl.DataFrame:
    """The earlier links and then the new ones, which `new` marks."""
    if linkage.earlier is None:
        raise RunError("This run was given no earlier links to merge with. Pass them with --linked.")
    new = linkage.with_status(LINK).join(linkage.earlier, on=["id_a", "id_b"], how="anti", maintain_order="left")
    both = pl.concat([linkage.earlier, new], how="diagonal")
    return both.with_columns(new=pl.int_range(both.height) >= linkage.earlier.height)
