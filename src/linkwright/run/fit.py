"""Fitting the default model: rules, scan and EM in two rounds, on a sample when the job is large."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from linkwright.arrays import Flags, Ints
from linkwright.block.keys import Rule, candidate_keys
from linkwright.block.sample import Sample, background, content_hashes
from linkwright.block.scan import Edges, Scope
from linkwright.block.search import Costs, search
from linkwright.compare.cells import distinct, mixed
from linkwright.compare.comparer import Comparer
from linkwright.compare.encode import Records
from linkwright.model import default, em
from linkwright.model.dependence import with_parents
from linkwright.model.mixture import Mixture, probability
from linkwright.model.one_to_one import Graph, log_scarcity
from linkwright.model.priors import prior
from linkwright.model.saved import Compared, Model
from linkwright.model.screen import screen
from linkwright.model.simulate import Agreement, Examples, simulate
from linkwright.run.estimation.labels import Labels
from linkwright.sorting import argsort, equal_hashes
from linkwright.spec.types import Field
from linkwright.work import both, spread, stage

PROBES = 50_000
FEWEST_MATCHES = 3_000  # a sample with fewer grows, until it is the whole
FLOOR = float(np.log(1 / 500))  # on a pair's odds, once the scarcity of unmatched records is allowed for
TOLERANCE = 5e-4
_LOOK_ALIKES = (
    "The likeliest pairs disagree on names or birth dates more often than matches do. Few people may be in common, and "
    "many links may be look-alikes: review a sample before use."
)


@dataclass(frozen=True)
class Job:
    """`one_to_one` says that no record of the scope has two matches, but for the several rows of a person on a side
    that `repeats`. `rules` of None are searched for."""

    records: Records
    comparer: Comparer
    scope: Scope
    one_to_one: bool
    rules: tuple[Rule, ...] | None = None
    repeats: tuple[bool, ...] = (False, False)
    known: Labels | None = None
    reached: list[Flags] = field(default_factory=list)  # filled by the full scan
    spare: tuple[Ints, ...] = ()  # for each side, the rows of crowds that the default fit does without

    def sample(self, probes: int) -> Sample:
        return Sample.of(self.scope, probes)

    @property
    def digest(self) -> str:
        """The same for the same records in any order, and of no use for finding any of their values."""
        state = hashlib.sha256(repr((self.scope.pairs, self.one_to_one, self.repeats)).encode())
        for counts in self.records.counts:
            state.update(counts[:, :10_000].tobytes())
        return state.hexdigest()[:16]

    @property
    def budget(self) -> float:
        """The pairs that searched rules may make."""
        rows = len(self.scope.a) + len(self.scope.b)
        return min(100_000 + 25.0 * rows, 2_500_000) + 3.0 * rows


def fit(job: Job) -> Model:
    stage("Fitting the model")
    trial = Trial(job, PROBES)
    started, _ = both(trial.start, lambda: trial.costs)
    fields, mixture = started
    rough = trial.round(mixture, None, job.budget / 4, 20 * TOLERANCE)
    while trial.sample.growth > 1 and rough.fit.mixture.matches < FEWEST_MATCHES and len(trial.lead) < 16 * PROBES:
        trial = Trial(job, 4 * len(trial.lead))
        rough = trial.round(trial.start(fields)[1], None, job.budget / 4, 20 * TOLERANCE)
    final = trial.round(rough.fit.mixture, job.rules, job.budget, TOLERANCE, rough)
    return trial.model(compared(fields, job.comparer), final)


def refit_sizes(job: Job, model: Model) -> Model:
    """A saved model for other records: its weights stay, and only the class sizes are estimated again."""
    rules = model.rules if job.rules is None else job.rules
    if (model.fitted_to, model.rules) == (job.digest, rules):
        return model
    stage("Fitting the class sizes")
    trial = Trial(job, PROBES)
    sizes = model.mixture.sizes * trial.first_matches / max(model.mixture.matches, 1)
    mixture = trial.sizes(model.mixture.resized(np.minimum(sizes, trial.sample.scope.pairs / 4)), [])
    return trial.model(model.fields, trial.round(mixture, rules, job.budget, TOLERANCE))


def compared(fields: Sequence[Field], comparer: Comparer) -> tuple[Compared, ...]:
    return tuple(
        Compared(
            f.name,
            f.kind,
            f.role,
            f.levels or (),
            each.labels,
            f.frequency,
            each.lowest,
            f.given or (),
            f.without or (),
        )
        for f, each in zip(fields, comparer.comparisons, strict=True)
    )


@dataclass(frozen=True)
class Round:
    rules: tuple[Rule, ...]
    floor: float
    edges: Edges
    fit: em.Fit


class Trial:
    """A sample of the job, to fit on."""

    def __init__(self, job: Job, probes: int) -> None:
        self.job, self.sample = job, job.sample(probes)
        scope = self.sample.scope
        self.lead = scope.b if self.sample.b_leads else scope.a
        size = float(np.clip(len(job.scope.a) + len(job.scope.b), 30_000, 150_000))
        self.pools = self.sample.pools
        self.background, self.keys = both(
            lambda: background(self.sample, job.comparer, int(3 * size), int(size / 10)),
            lambda: candidate_keys(job.comparer),
        )
        self.first_matches = max(len(self.lead), 1) / 2
        # A row of A has one match at most unless B repeats people, and so the most matches that each side can have.
        self.single = job.one_to_one and not job.repeats[1], job.one_to_one and not job.repeats[0]
        self.room = [
            len(side) if single else 1e15 for side, single in zip((scope.a, scope.b), self.single, strict=True)
        ]
        self.sizes = default.Sizes(scope.pairs, min(*self.room, max(scope.pairs / 2, 0.5)))
        self._random = self._examples(
            self.background.a, self.background.b, self.background.cells, self.background.pattern
        )

    @cached_property
    def costs(self) -> Costs:
        return Costs(self.keys, self.sample, self.job.comparer, self.background)

    @staticmethod
    def _examples(a: Ints, b: Ints, cells: Ints, pattern: Ints) -> Examples:
        some = slice(None, None, max(len(a) // 60_000, 1))
        return Examples(a[some], b[some], cells.take(pattern[some], axis=0))

    def start(self, fields: Sequence[Field] | None = None) -> tuple[Sequence[Field], Mixture]:
        """The fields with their dependence settled, and the model that EM starts from."""
        records, comparisons = self.job.records, self.job.comparer.comparisons
        priors = spread(
            lambda f: prior(f, comparisons[f], records.counts[f], self.pools.within, self.background),
            range(len(comparisons)),
        )
        fields = fields or with_parents(records.fields, priors, self.background, self.first_matches)
        mixture = default.start(
            fields, priors, [each.lowest for each in comparisons], self.background, self.first_matches
        )
        return fields, self.sizes(mixture, [])

    def scarcity(self, matches: float) -> float:
        return min(log_scarcity(self.room[0], self.room[1], matches), float(np.log(300)))

    def round(
        self,
        mixture: Mixture,
        rules: tuple[Rule, ...] | None,
        budget: float,
        tolerance: float,
        earlier: Round | None = None,
    ) -> Round:
        comparer, agreement = self.job.comparer, self._agreement(mixture, earlier.edges if earlier else None)
        simulated, scarcity = agreement.simulated, self.scarcity(mixture.matches)
        if rules is None:
            # A match with too little evidence to be linked is hardly worth finding.
            worth = simulated.shares * probability(simulated.log_odds + scarcity + 2)
            worth *= max(mixture.matches, 0.02 * self.first_matches) * self.sample.growth
            rules = search(self.costs, np.stack(spread(agreement.key, self.keys), axis=1), worth, budget)
        floor = FLOOR - scarcity
        edges, lost = both(
            lambda: self.sample.edges(rules, comparer, screen(mixture, comparer, floor)),
            lambda: agreement.lost(rules, floor),
        )
        patterns = self._patterns(
            edges, simulated.cells[lost], simulated.shares[lost] / max(simulated.shares[~lost].sum(), 0.2)
        )
        fitted = em.fit(mixture, patterns, tolerance=tolerance, constrain=self.sizes, distance=default.largest_shift)
        return Round(rules, floor, edges, fitted)

    def _agreement(self, mixture: Mixture, edges: Edges | None) -> Agreement:
        def likely() -> list[Examples]:
            if not edges:
                return []
            found, scope = edges.take(mixture.log_odds(edges.cells) > 0), self.sample.scope
            order = argsort(content_hashes(scope.a.take(found.a, 0)) + content_hashes(scope.b.take(found.b, 0)))
            return [Examples(*found.take(order)[:3])]

        examples, simulated = both(likely, lambda: simulate(mixture, self.pools))
        return Agreement(simulated, self.job.comparer, self.sample.scope, [self._random, *examples])

    def _patterns(self, edges: Edges, lost: Ints, shares: Ints) -> em.Patterns:
        """Every pair of the sample, once: the edges, the background for the non-matches that were not kept, and
        simulated matches for the matches that were not."""
        others = self.background.counts(~self._among(edges))
        cells, which = distinct(np.concatenate([edges.cells, self.background.cells[others > 0], lost]))
        of_edges, of_others, of_lost = np.split(which, np.cumsum([len(edges.a), np.count_nonzero(others)]))
        yes, no = self._known(edges)
        matches, rejected = (np.bincount(of_edges[each], minlength=len(cells)) for each in (yes, no))
        if self.job.known:
            edges, of_edges = edges.take(~yes & ~no), of_edges[~yes & ~no]
        counts, rivals = np.bincount(of_edges, minlength=len(cells)).astype(float), None
        if any(self.single):
            sides = [
                rows if single else np.arange(len(rows)) for rows, single in zip(edges[:2], self.single, strict=True)
            ]
            graph = Graph.of(*sides[:: -1 if self.sample.b_leads else 1])
            counts, rivals = np.zeros(len(cells)), em.Rivals(graph, of_edges, *self.room)
        non_matches = np.bincount(of_others, others[others > 0], len(cells)) + rejected
        return em.Patterns(cells, counts, rivals, matches, non_matches, unseen=np.bincount(of_lost, shares, len(cells)))

    def _known(self, edges: Edges) -> tuple[Flags, Flags]:
        """Which edges review has shown to be matches, and non-matches: those rejected, and the matches' rivals."""
        if not self.job.known:
            return np.zeros(len(edges.a), bool), np.zeros(len(edges.a), bool)
        scope, codes = self.sample.scope, self.job.records.codes
        codes = (np.concatenate(codes),) if scope.within else codes
        yes, no = self.job.known.among(codes, scope.a[edges.a], scope.b[edges.b])
        for rows, single in zip(edges[:2], self.single, strict=True):
            no |= single & ~yes & np.isin(rows, rows[yes])
        return yes, no

    def _among(self, edges: Edges) -> Flags:
        """Which background pairs are edges."""
        keys = [mixed((each.a.astype(np.int64) << 32 | each.b).view(np.uint64)) for each in (edges, self.background)]
        rows, first = equal_hashes(np.concatenate(keys))
        found = np.zeros(len(keys[1]), bool)
        found[rows[first < len(edges.a)] - len(edges.a)] = True
        return found

    def model(self, fields: tuple[Compared, ...], final: Round) -> Model:
        fitted, growth = final.fit, self.sample.growth
        mixture = default.with_relatives(fitted.mixture.resized(fitted.mixture.sizes * growth)).frozen()
        agreement = self._agreement(fitted.mixture, final.edges)
        unseen = mixture.matches * float(agreement.simulated.shares[agreement.lost(final.rules, final.floor)].sum())
        unseen = min(unseen, max(min(self.room) - fitted.mass[mixture.is_match].sum() + fitted.unseen, 0) * growth)
        trace = tuple(replace(step, matches=step.matches * growth) for step in fitted.trace)
        strained = mixture.matches >= 10 and default.support(fitted.mixture, mixture.classes[-1]) < 0.7
        found = (float(unseen), fitted.converged, trace, self.job.digest, (_LOOK_ALIKES,) if strained else ())
        return Model(fields, mixture, final.rules, final.floor, *found)
