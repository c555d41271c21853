"""Run the driver through seeded schedules of faults, crashes and decisions.

It fails if a schedule breaks a guarantee or, given 2,000 schedules or more, if an outcome, a cell
of a table or a fault was never reached.
"""

import argparse
import os
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor

from tests.simulation import coverage
from tests.simulation.schedule import simulate

BATCH = 250
ENOUGH_FOR_COVERAGE = 2000


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--schedules", type=positive, default=100_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--processes", type=positive, default=os.cpu_count())
    options = parser.parse_args()

    seeds = range(options.first, options.first + options.schedules)
    batches = (seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH))
    seen: Counter[tuple[str, str]] = Counter()
    broken: dict[str, list[int]] = defaultdict(list)
    began = time.perf_counter()
    with ProcessPoolExecutor(options.processes) as pool:
        for reached, failures in pool.map(simulate, batches):
            seen += reached
            for failure in failures:
                if failure.guarantee not in broken:
                    print(failure.account, end="\n\n", flush=True)
                broken[failure.guarantee].append(failure.seed)
    seconds, times = time.perf_counter() - began, os.times()

    print(coverage.report(seen))
    missed = coverage.never_reached(seen) if len(seeds) >= ENOUGH_FOR_COVERAGE else []
    for name in missed:
        print(f"Never reached: {name}")
    for guarantee, failed in broken.items():
        print(f"Broken: {guarantee}, in {len(failed)} schedules. First seeds: {failed[:10]}")
    cpu = times.children_user + times.children_system
    print(f"{len(seeds):,} schedules in {seconds:.0f} s ({cpu:.0f} s of CPU)")
    return 1 if broken or missed else 0


if __name__ == "__main__":
    sys.exit(main())
