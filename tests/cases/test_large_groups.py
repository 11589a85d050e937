"""One person on 5,000 rows, and 5,000 rows of which each is like the next."""

from random import Random

import pytest
from invented import groups, slip, worlds

ROWS = 5000


def others(world, among):
    rows = [row for side in world.rows() for row in side] if among else []
    return rows, {frozenset((f"A{n}", f"B{n}")) for n in range(round(0.6 * world.size) * among)}


@worlds("russian-400", sizes=(400, 2500))
@pytest.mark.parametrize("among", [False, True])
@pytest.mark.parametrize("slips", [0, 2])
def test_a_cluster_of_thousands(world, slips, among):
    rng, crowd = Random(1), []
    her = world.people(1, 77)[0] | {"given": "Marguerite", "surname": "Quillfeather"}
    for n in range(ROWS):
        crowd.append(her | {"ref": f"h{n}"})
        for name in rng.sample(["given", "surname", "street", "town"], rng.randint(0, slips)):
            crowd[-1][name] = slip(her[name], rng)
    rows, expected = others(world, among)
    husband = her | {"ref": "husband", "given": "Osric", "sex": "M", "born": "1948-11-02"}
    run = world.dedupe([*crowd, *rows, husband] if among else crowd)
    found = groups(run)
    assert frozenset(row["ref"] for row in crowd) in found
    assert len(found ^ expected) - 1 <= world.size / 100
    assert run.summary["pairs_kept"] < 2 * ROWS + 5 * len(rows)


@worlds("german-400", sizes=(400,))
def test_a_chain_of_thousands_is_not_one_person(world):
    """Each row takes one new value, so rows a few steps apart share nothing."""
    names, people = list(world.headers), world.people(ROWS, 5)
    chain = [people[0] | {"ref": "h0"}]
    for n in range(1, ROWS):
        name = names[n % len(names)]
        chain.append(chain[-1] | {name: people[n][name], "ref": f"h{n}"})
    rows, expected = others(world, True)
    found = groups(world.dedupe(chain + rows))
    assert max(map(len, found)) < ROWS / 100
    assert len(expected - found) <= world.size / 20
    assert max(map(len, groups(world.dedupe(chain, clustering="components")))) > ROWS / 2
