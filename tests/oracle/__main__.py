"""Runs seeded random programs through Sinter, and holds the results to NumPy's. docs/testing.md has the method."""

import argparse
import importlib.metadata
import math
import os
import sys
import time
import warnings

SKIPPED = 77  # Meson's status

# A campaign in which less than this is tightly bounded proves too little, and fails.
LEAST_TIGHT_ELEMENTS = 0.8
LEAST_TELLING_PROGRAMS = 0.75
# The fewest programs to judge each by. One huge program outweighs the elements of a thousand others.
FEWEST_FOR_ELEMENTS = 20_000
FEWEST_FOR_PROGRAMS = 500


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tests.oracle", description=__doc__)
    parser.add_argument("library", help="the path of libsinter.so")
    parser.add_argument("--count", type=int, default=2000, help="how many random programs")
    parser.add_argument("--seed", type=int, default=0, help="the first program's; from 0, the kept programs run too")
    parser.add_argument("--targets", default="avx512,avx2,portable", help="SIMD levels, or cuda")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes share the programs")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no program after this long")
    parser.add_argument("--shrink-seconds", type=float, default=10, help="the most time to shrink one failure")
    parser.add_argument("--most-failures", type=int, default=10, help="stop after this many")
    return parser.parse_args()


def has_numpy_2() -> bool:
    try:
        return int(importlib.metadata.version("numpy").split(".")[0]) >= 2
    except importlib.metadata.PackageNotFoundError:
        return False


def summarise(counts: dict[str, int], targets: list[str]) -> bool:
    """Prints the counts, and says whether enough was checked."""
    share = {name: counts[name] / max(counts["elements"], 1) for name in ("tight", "exact", "nan")}
    telling = counts["telling"] / max(counts["programs"] - counts["mistakes"], 1)
    print(
        f"{counts['programs']:,} programs on {', '.join(targets)}: {counts['failures']} failed\n"
        f"{counts['mistakes']:,} had to be refused; of the others, {telling:.1%} wrote mostly tightly bounded numbers\n"
        f"{counts['elements']:,} elements on each: {share['tight']:.1%} tightly bounded, "
        f"{share['exact']:.1%} to one value, {share['nan']:.1%} to NaN"
    )
    enough_elements = share["tight"] >= LEAST_TIGHT_ELEMENTS or counts["programs"] < FEWEST_FOR_ELEMENTS
    return enough_elements and (telling >= LEAST_TELLING_PROGRAMS or counts["programs"] < FEWEST_FOR_PROGRAMS)


def main() -> int:
    options = parse_arguments()
    if not has_numpy_2():
        print("skipped: formulas follow NumPy 2")
        return SKIPPED
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # read as NumPy loads
    import numpy as np

    from .campaign import Campaign, usable_targets
    from .kept import KEPT
    from .library import Library

    np.seterr(all="ignore")
    warnings.simplefilter("ignore")
    library = Library(options.library)
    targets = usable_targets(library, options.targets.split(","))
    if not targets:
        print(f"skipped: this machine lacks {options.targets}")
        return SKIPPED
    campaign = Campaign(
        library, targets, options.shrink_seconds, options.most_failures, time.monotonic() + options.seconds
    )
    counts = campaign.run(range(options.seed or -len(KEPT), options.seed + options.count), options.jobs)
    if not summarise(counts, targets):
        print("too little was checked")
        return 1
    return 1 if counts["failures"] else 0


if __name__ == "__main__":
    sys.exit(main())
