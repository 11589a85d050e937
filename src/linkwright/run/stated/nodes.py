"""The graph that a link is decided on. Its nodes are people, so that all the rows of one person link together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linkwright.arrays import Floats, Ints
from linkwright.block.sample import content_hashes
from linkwright.decide.assign import Graph
from linkwright.model.groups import Members
from linkwright.run.linkage import Linkage
from linkwright.run.stated.conditions import pair_keys

_LOW = np.uint64(0xFFFFFFFF)


@dataclass(frozen=True)
class Nodes:
    """A person is known by one of their rows in their own table."""

    linkage: Linkage

    @cached_property
    def person(self) -> tuple[Ints, Ints]:
        """For each row of A, and of B."""
        people, (size_a, size_b) = self.linkage.people, self.linkage.kept.sizes
        if people is None:
            return np.arange(size_a, dtype=np.int32), np.arange(size_b, dtype=np.int32)
        person = people["person"].to_numpy().astype(np.int32)
        return person[:size_a], person[size_a:] - np.int32(size_a)

    @cached_property
    def _keys(self) -> list[Ints]:
        """Ties go by the records' content, and between identical records by their ids."""
        found, kept = [], self.linkage.kept
        for t, person in enumerate(self.person):
            keys = content_hashes(kept.records.codes[t]) & ~_LOW | kept.ids(t).hash().to_numpy() & _LOW
            if self.linkage.people is not None:
                np.minimum.at(keys, person, keys.copy())
            found.append(keys)
        return found

    def graph(self, a: Ints, b: Ints, weight: Floats) -> tuple[Graph, Ints]:
        """An edge for each pair of people, with the weight of their best pair of rows, and each pair of rows' edge."""
        edge = np.arange(len(a))
        if self.linkage.people is not None:
            keys, edge = np.unique(pair_keys(self.person[0][a], self.person[1][b]), return_inverse=True)
            a, b, weight = (keys >> 32).astype(np.int32), keys.astype(np.int32), largest(weight, edge, len(keys))
        return Graph(a, b, weight, self._keys[0][a], self._keys[1][b]), edge

    @staticmethod
    def rows(person: Ints, people: Ints) -> tuple[Ints, Ints]:
        """All the rows of some `people`, and which of those each row belongs to."""
        members = Members.of(person, np.arange(len(person)))
        sizes = members.sizes[people]
        which = np.repeat(np.arange(len(people)), sizes)
        return members.rows[np.arange(len(which)) + (members.starts[people] - np.cumsum(sizes) + sizes)[which]], which


def largest(values: Floats, group: Ints, groups: int) -> Floats:
    found = np.zeros(groups, values.dtype)
    found[group] = values
    if groups < len(group):
        np.maximum.at(found, group, values)
    return found
