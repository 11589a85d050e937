"""Time `Run.lookup` against a run of a register and a tax file.

    python benchmarks/lookup.py                 # against 3,000,000 records
    python benchmarks/lookup.py --records 50000

The records that are looked up were kept out of the run, so they bring values that it has never seen.
"""

import argparse
import tempfile
import time

import numpy as np

import linkwright as lw
from linkwright.synth.register import register


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--records", type=int, default=3_000_000, help="in the file that is searched")
    parser.add_argument("--lookups", type=int, default=2_000)
    args = parser.parse_args()
    made = register(a=args.records // 3 + args.lookups, b=args.records)
    probes = made.a[: args.lookups]
    with tempfile.TemporaryDirectory() as work:
        lw.link(made.a[args.lookups :], made.b, id="rid").save(f"{work}/run")
        start = time.perf_counter()
        run = lw.load(f"{work}/run")
        run.lookup(made.a.row(-1, named=True))
        ready = time.perf_counter() - start
        times, best = [], []
        for record in probes.iter_rows(named=True):
            start, used = time.perf_counter(), time.process_time()
            found = run.lookup(record)
            times.append((time.perf_counter() - start, time.process_time() - used))
            best.append(found["id"][0] if found.height and found["probability"][0] > 0.5 else None)
    entity = dict(made.truth.iter_rows())
    present = {entity[rid] for rid in made.b["rid"]}
    pairs = [(entity[rid], entity.get(other)) for rid, other in zip(probes["rid"], best, strict=True)]
    right, wrong = sum(a == b for a, b in pairs), sum(b is not None and a != b for a, b in pairs)
    print(f"{args.lookups:,} lookups against {args.records:,} records, after {ready:.1f} s to load and index")
    for name, each in zip(("clock", "processor"), 1000 * np.array(times).T, strict=True):
        median, most, nearly_all = np.percentile(each, [50, 95, 99])
        print(f"{name}, ms: mean {each.mean():.1f}, median {median:.1f}, 95% {most:.1f}, 99% {nearly_all:.1f}")
    print(f"{right:,} of {sum(a in present for a, _ in pairs):,} matches came first, over 0.5; so did {wrong:,} others")


if __name__ == "__main__":
    main()
