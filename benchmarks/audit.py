"""How often an audit's 95% intervals hold the true errors, with the truth standing in for the reviewer."""

from pathlib import Path

import click
import numpy as np
import tasks

import linkwright as lw
from linkwright.quality.audit import BANDS, SIDES, Design, total
from linkwright.run.linkage import LINK
from linkwright.run.results.evaluate import entities, true_pairs
from linkwright.run.reviewed.audit import SIZE, random_keys


def cases(chance: np.ndarray, linked: np.ndarray, wrong: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The probabilities that the audit is planned from, and which decisions are wrong."""
    doubt = np.where(linked, 1 - chance, chance)

    def claiming(factor: float) -> np.ndarray:
        """The model's chances of error, scaled to add up to `factor` times the true errors."""
        scaled = doubt.copy()
        for side in (linked, ~linked):
            for _ in range(50):
                scaled[side] = np.minimum(scaled[side] * factor * wrong[side].sum() / max(scaled[side].sum(), 1e-9), 1)
        return np.where(linked, 1 - scaled, scaled)

    hidden, rng = wrong.copy(), np.random.default_rng(0)
    for side in (linked, ~linked):
        right = np.flatnonzero(side & ~wrong)
        hidden[rng.choice(right, min(wrong[side].sum(), len(right)), replace=False)] = True
    return {
        "as fitted": (chance, wrong),
        "claims half": (claiming(0.5), wrong),
        "claims double": (claiming(2), wrong),
        "errors doubled at random": (chance, hidden),
    }


@click.command()
@click.argument("names", nargs=-1)
@click.option("--data", type=Path, help="A folder of public sets, as for run.py.")
@click.option("--work", type=Path, default=Path(__file__).with_name("work"))
@click.option("--audits", default=200)
@click.option("--size", default=SIZE, help="The pairs in each audit.")
def main(names: tuple[str, ...], data: Path | None, work: Path, audits: int, size: int) -> None:
    """NAMES are sets to link, as for run.py. Default: 100k."""
    public = tasks.public(data) if data else {}
    print("| Set | Model | Errors | True | Model's | Audits' mean | Median interval | Covered |\n" + "|---" * 8 + "|")
    for name in names or ("100k",):
        task = public.get(name) or tasks.generated(name, work, 0, 1.0)
        linkage = (lw.link if len(task.files) == 2 else lw.dedupe)(*task.files, id="rid").linkage
        true = true_pairs(linkage, entities(linkage, task.files[0].with_name("truth.csv")))
        chance, linked = linkage.pairs["probability"].to_numpy(), linkage.pairs["status"].to_numpy() == LINK
        plans = {
            case: (Design.of(stated, linked), wrong)
            for case, (stated, wrong) in cases(chance, linked, true != linked).items()
        }
        found: dict[tuple[str, int], list] = {}
        for seed in range(audits):
            keys = random_keys(linkage, seed=seed)
            for case, (design, wrong) in plans.items():
                drawn = design.draw(keys, size)
                seen, errors = (np.bincount(design.stratum[drawn], each, 2 * BANDS) for each in (None, wrong[drawn]))
                for at, side in enumerate(SIDES):
                    found.setdefault((case, at), []).append(total(design.size[side], seen[side], errors[side]))
        for (case, at), intervals in found.items():
            design, wrong = plans[case]
            errors, (estimate, low, high) = wrong[linked != at].sum(), np.array(intervals, float).T
            cells = [name, case, ("false", "missed")[at], f"{errors:,}", f"{design.expected[SIDES[at]].sum():,.0f}"]
            cells += [f"{estimate.mean():,.0f}", f"{np.median(low):,.0f} to {np.median(high):,.0f}"]
            print(f"| {' | '.join(cells)} | {((low <= errors) & (errors <= high)).mean():.1%} |")


if __name__ == "__main__":
    main()
