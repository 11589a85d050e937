import itertools

import numpy as np
import polars as pl
import pytest
from rapidfuzz.distance import OSA, DamerauLevenshtein, Jaro, JaroWinkler, Levenshtein

from linkwright.block import scan as scanning
from linkwright.block.keys import key_of
from linkwright.block.scan import Scope, scan
from linkwright.compare.cells import BINS, DISAGREE, EXACT, PARTIAL
from linkwright.compare.comparer import Comparer, Comparison
from linkwright.errors import SpecError
from linkwright.model.screen import screen
from linkwright.spec.types import Field
from linkwright.work import working


def shared_share(x, y):
    x, y = set(x.split()), set(y.split())
    return 2 * sum(map(len, x & y)) / (sum(map(len, x)) + sum(map(len, y)))


PLAIN = {
    "typo:1": lambda x, y: OSA.distance(x, y) <= 1 and max(len(x), len(y)) >= 3,
    "typo:2": lambda x, y: OSA.distance(x, y) <= 2 and max(len(x), len(y)) >= 6,
    "levenshtein:2": lambda x, y: Levenshtein.distance(x, y) <= 2,
    "damerau:1": lambda x, y: DamerauLevenshtein.distance(x, y) <= 1,
    "similar:0.6": lambda x, y: OSA.normalized_similarity(x, y) >= 0.6 - 1e-9,
    "similar:0.8": lambda x, y: OSA.normalized_similarity(x, y) >= 0.8 - 1e-9,
    "jaro:0.8": lambda x, y: Jaro.similarity(*sorted((x, y))) >= 0.8 - 1e-9,
    "jaro_winkler:0.84": lambda x, y: JaroWinkler.similarity(*sorted((x, y))) >= 0.84 - 1e-9,
    "prefix": lambda x, y: min(len(x), len(y)) > 1 and (x.startswith(y) or y.startswith(x)),
    "initial": lambda x, y: x == y[0] or y == x[0],
    "words": lambda x, y: set(x.split()) <= set(y.split()) or set(y.split()) <= set(x.split()),
    "overlap:0.5": lambda x, y: shared_share(x, y) >= 0.5 - 1e-9,
}


@pytest.mark.parametrize("letters", ["AB", "ABCDE", "0123456789", "AEЖЯ李明", "".join(map(chr, range(0x410, 0x450)))])
@pytest.mark.parametrize("seed", range(4))
def test_sketches_never_rule_out_a_level_that_the_plain_metric_gives(letters, seed):
    rng = np.random.default_rng(seed)
    words = ["".join(rng.choice(list(letters), rng.integers(1, 9))) for _ in range(25)]
    near = [word[:at] + rng.choice(list(letters)) + word[at + rng.integers(2) :] for word in words for at in (1, 3)]
    texts = sorted({*words, *near, *(" ".join(rng.choice(words[:6], rng.integers(2, 4))) for _ in range(15))})
    levels = tuple(rng.permutation(list(PLAIN))[:6].tolist())
    comparer = Comparer(
        [Comparison.of(Field("x", "text", levels=levels), pl.Series(texts), np.zeros(len(texts), int), 0)]
    )
    codes = np.arange(len(texts), dtype=np.int32)[:, None]
    i, j = np.divmod(np.arange(len(texts) ** 2), len(texts))
    expected = [
        EXACT if x == y else next((n for n, name in enumerate(levels, PARTIAL) if PLAIN[name](x, y)), DISAGREE)
        for x, y in itertools.product(texts, texts)
    ]
    assert (comparer.cells(codes, codes, i, j)[:, 0] // BINS).tolist() == expected


def all_pairs_twin(scope, rules, comparer, mixture, floor):
    i, j = np.divmod(np.arange(len(scope.a) * len(scope.b)), len(scope.b))
    first = np.full(len(i), -1)
    for r, rule in reversed(list(enumerate(rules))):
        allowed = np.ones(len(i), bool)
        for key in (key_of(text, comparer) for text in rule):
            x, y = (np.append(key.words, 0)[rows[:, key.field]] for rows in (scope.a[i], scope.b[j]))
            allowed &= (x == y) & (x != 0)
        first[allowed] = r
    wanted = (first >= 0) & ((i < j) | (not scope.within))
    i, j, first = i[wanted], j[wanted], first[wanted]
    cells = comparer.cells(scope.a, scope.b, i, j)
    kept = mixture.log_odds(cells) >= floor
    return sorted(zip(i[kept], j[kept], first[kept], map(bytes, cells[kept]), strict=True)), len(i)


@pytest.mark.parametrize("seed", range(12))
def test_the_scan_keeps_exactly_the_edges_of_a_plain_pass_over_all_pairs(linked, seed):
    rng, records, model = np.random.default_rng(seed), linked.linkage.kept.records, linked.model
    comparer = Comparer.of(records)
    pairs = linked.linkage.pairs.sample(150, seed=seed)
    a, b = (codes[pairs[side].to_numpy()] for codes, side in zip(records.codes, "ab", strict=True))
    both = np.concatenate([a, b])
    scope = [Scope(a, b), Scope(a[:20], both), Scope(both, both, True), Scope(both[:90], both, True)][seed % 4]
    keys = ["sex", "city", "dob:year", "surname:initial", "first_name:phonetic", "postcode:prefix:3", "middle_initial"]
    rules = [tuple(rng.choice(keys, rng.integers(1, 3), replace=False).tolist()) for _ in range(3)] + [()] * (
        seed % 3 == 0
    )
    floor = rng.uniform(-22, 3)
    with working(threads=1 + seed % 2):
        edges, compared = scan(scope, rules, comparer, screen(model.mixture, comparer, floor))
    expected, count = all_pairs_twin(scope, rules, comparer, model.mixture, floor)
    assert expected and sum(compared) == count
    assert sorted(zip(edges.a, edges.b, edges.rule, map(bytes, edges.cells), strict=True)) == expected


def test_a_rule_past_the_limit_is_refused_by_name(linked, monkeypatch):
    monkeypatch.setattr(scanning, "MAX_RULE_PAIRS", 1000)
    records = linked.linkage.kept.records
    comparer = Comparer.of(records)
    with pytest.raises(SpecError, match="rule sex makes"):
        scan(Scope(*records.codes), [("sex",)], comparer, screen(linked.model.mixture, comparer, 0))
