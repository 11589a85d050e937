"""The default estimator: one-to-one EM, with a class of housemates where they would be taken for matches.

One-to-one keeps a housemate out only when the record's own match is there to compete with it.
"""

from dataclasses import replace

from linkwright.errors import ModelError
from linkwright.model.classic.coding import AGREE, unit
from linkwright.model.classic.estimators import Outcome, Problem, one_to_one
from linkwright.model.classic.table import table_of

_MATTERS = 0.03  # of the matches


def allowed_for(problem: Problem) -> Outcome:
    """The third class stays if it lowers the matches, and has not drifted to pairs that agree on the person."""
    method, shape, two = problem.method, problem.shape, one_to_one(problem)
    person = [each for each in shape.fields if each.role == "person"]
    chosen = method.classes or method.interactions or any(each.setting.fix for each in shape.fields) or method.fix
    if chosen or not 0 < len(person) < len(shape.fields):
        return two
    try:
        three = one_to_one(replace(problem, shape=replace(shape, terms=[*shape.terms, shape.terms[-1]])))
    except ModelError:  # too few fields to identify it
        return two
    mixture, before = three.fit.mixture, two.fit.mixture.matches
    m, u, housemates = (
        sum(unit(table_of(mixture, k, each).margin(each)[: each.gap])[AGREE] for each in person) for k in range(3)
    )
    if mixture.matches > (1 - _MATTERS) * before - 3 or housemates - u > (m - u) / 3:
        return two
    note = (
        f"Two classes took housemates or neighbours for matches, and found {before:,.0f}. A third class holds them "
        "here; classes = 2 leaves it out."
    )
    return replace(three, notes=(note,))
