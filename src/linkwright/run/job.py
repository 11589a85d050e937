"""The steps that linking and deduplicating share: encode the records, settle the model, and scan."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

import numpy as np
from msgspec import structs

from linkwright.arrays import Ints
from linkwright.block.scan import Edges, Scope, check_rules, scan
from linkwright.compare.comparer import CHUNK, Comparer, comparisons
from linkwright.compare.defaults import with_levels
from linkwright.compare.encode import Records, encode
from linkwright.errors import ModelError
from linkwright.memory import reserve
from linkwright.model import saved
from linkwright.model.saved import Model
from linkwright.model.screen import screen
from linkwright.model.thin import thin
from linkwright.run.fit import Job, fit, refit_sizes
from linkwright.run.inputs import Inputs
from linkwright.run.linkage import NO_RULE
from linkwright.run.repeats import Repeats, repeats
from linkwright.spec.types import Field, Spec
from linkwright.work import both, spread, stage, stretches

ModelSource = Model | str | PathLike[str] | None


def model_of(source: ModelSource) -> Model | None:
    if source is None or isinstance(source, Model):
        return source
    if not isinstance(source, str | PathLike):
        raise ModelError(
            f"model is of type {type(source).__name__}. Pass a run's .model, or the path of its model.json."
        )
    return saved.load(source)


def encoded(inputs: Inputs, model: Model | None) -> Records:
    """With every field's levels written out: the saved model's, if there is one."""
    stage("Cleaning the values")
    cells = sum(table.height for table in inputs.tables) * len(inputs.spec.fields)
    reserve(12 * cells + min(100 * cells, 2e8) + 1e8, "Fitting the model", "compare fewer fields")
    records = encode(_as_fitted(inputs.spec.fields, model) if model else inputs.spec.fields, inputs.tables)
    return replace(records, fields=with_levels(records))


def prepared(inputs: Inputs, model: Model | None) -> tuple[Repeats, Comparer]:
    records = encoded(inputs, model)
    unbinned, known = both(lambda: comparisons(records), lambda: repeats(inputs, records))
    return known, Comparer.of(known.records, model.lowest if model else None, unbinned)


def _as_fitted(fields: Sequence[Field], model: Model) -> list[Field]:
    by_name = {field.name.casefold(): field for field in fields}
    found = []
    for fitted in model.fields:
        field = by_name.get(fitted.name.casefold())
        if field is None:
            raise ModelError(
                f'The model weighs "{fitted.name}", and the fields here are {", ".join(f.name for f in fields)}. '
                "Pass the model's spec.toml to --spec, with its columns changed to these files', or fit a new model."
            )
        if field.levels not in (None, fitted.levels):
            raise ModelError(f'The spec and the model have different levels for "{field.name}". Fit a new model.')
        settings = {
            name: getattr(fitted, name) for name in ("name", "kind", "role", "levels", "frequency", "given", "without")
        }
        found.append(structs.replace(field, **settings))
    names = [field.name for field in found]
    return [field if field.swap in names else structs.replace(field, swap=None) for field in found]


def settled(job: Job, model: Model | None, inputs: Inputs | None = None) -> Model:
    """The saved `model` for these records, or else one fitted as the spec of the `inputs` says."""
    if inputs and job.rules and not inputs.spec.model:
        check_rules(job.scope, job.rules, job.comparer)
    if model and model.method:
        from linkwright.run.estimation.by_method import refit_by_method

        return refit_by_method(job, model)
    if not model and inputs and inputs.spec.model:
        from linkwright.run.estimation.by_method import fit_by_method

        return fit_by_method(
            replace(job, known=inputs.known), inputs.spec.model, inputs.ids, filtered=any(inputs.filtered)
        )
    if any(map(len, job.spare)):
        sides = (np.delete(codes, rows, axis=0) for codes, rows in zip(job.records.codes, job.spare, strict=True))
        job = replace(job, scope=Scope(next(sides), next(sides)))
    return refit_sizes(job, model) if model else fit(replace(job, known=inputs.known if inputs else None))


def scanned(job: Job, model: Model) -> tuple[Edges, list[int]]:
    edges, compared = scan(
        job.scope,
        model.rules,
        job.comparer,
        screen(model.mixture, job.comparer, model.floor),
        "Comparing pairs",
        job.reached,
    )
    return without_stubs(edges, model), compared


def without_stubs(edges: Edges, model: Model) -> Edges:
    if model.method:
        return edges
    stubs = np.concatenate(spread(lambda part: thin(model.fields, edges.cells[part]), stretches(len(edges.a), CHUNK)))
    return edges.take(~stubs) if stubs.any() else edges


def further(job: Job, model: Model, a: Ints, b: Ints) -> Edges:
    """Pairs that no rule brought up, compared all the same."""
    cells = job.comparer.cells(job.scope.a, job.scope.b, a, b)
    rule = np.full(len(a), NO_RULE, np.uint8)
    return Edges(a.astype(np.int32), b.astype(np.int32), cells, rule, model.mixture.log_odds(cells))


def as_run(spec: Spec, records: Records, model: Model) -> Spec:
    """The spec with everything that the run settled, so that it gives the same result again."""
    fields = tuple(
        structs.replace(field, given=fitted.given) for field, fitted in zip(records.fields, model.fields, strict=True)
    )
    return structs.replace(spec, fields=fields, blocking=model.rules)
