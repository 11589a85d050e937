"""What a run would compare, and why, without running it."""

from dataclasses import dataclass
from typing import Any

from linkwright.errors import InputError
from linkwright.run.inputs import prepare
from linkwright.spec.infer import Plan
from linkwright.spec.profile import plan_text
from linkwright.work import stage


@dataclass(frozen=True)
class Proposal(Plan):
    """A plan with its `text`: commented TOML, which is also what it prints as."""

    text: str = ""

    def __str__(self) -> str:
        return self.text


def plan(*sources: Any, **options: Any) -> Proposal:
    """Infer the spec for one table or several. The options are those of `link` that say how to read the inputs."""
    if not sources:
        raise InputError("There is nothing to plan. Give at least one file or table.")
    inputs = prepare(sources, **options)
    stage("Profiling the fields")
    found = inputs.plan
    return Proposal(found.spec, found.notes, found.left_out, plan_text(found, inputs.tables, inputs.filtered))
