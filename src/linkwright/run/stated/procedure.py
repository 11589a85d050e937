"""A whole link as its spec states it: earlier links, the model or the passes, and the decision."""

from dataclasses import replace
from typing import Any, Unpack

from linkwright.model.saved import Model
from linkwright.run.inputs import Inputs
from linkwright.run.link import link
from linkwright.run.linkage import Linkage
from linkwright.run.stated.decision import Settings, decided, with_settings
from linkwright.run.stated.match_update import without_linked


def link_as_stated(inputs: Inputs, saved: Model | None, linked: Any = None, **settings: Unpack[Settings]) -> Linkage:
    """`linked` and `settings` override the spec."""
    inputs = replace(inputs, plan=replace(inputs.plan, spec=with_settings(inputs.spec, **settings)))
    linked, earlier = inputs.spec.linked if linked is None else linked, None
    if linked is not None:
        inputs, earlier = without_linked(inputs, linked)
    if inputs.spec.passes:
        from linkwright.run.stated.passes import link_in_passes

        return decided(replace(link_in_passes(inputs, saved), earlier=earlier))
    return decided(replace(link(inputs, saved), earlier=earlier))
