"""Time each feature through each interface, and print a Markdown table for each group.

    python benchmarks/run.py [GROUP ...] [--scale 1] [--seed 0] [--chart FILE]

The data are grown from the real spectra in the folder that DASKSOM_TEST_DATA names, or else from
made-up ones. Unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE, which would slow the references down.
"""

import argparse
import tempfile
from pathlib import Path

import cases
import chart
import files
import interfaces
import online
import processes
import workloads
from bench import Bench

GROUPS = {
    group.__name__: group
    for group in (
        cases.fits,
        cases.hard,
        cases.features,
        cases.stability,
        online.online,
        files.readers,
        files.tables,
        files.writers,
        interfaces.small,
        interfaces.large,
        processes.startup,
        processes.cluster,
        processes.beyond_memory,
    )
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument(
        "--scale", type=float, default=1, help="share of the usual number of spectra"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--epochs", type=int, default=50)
    parser.add_argument(
        "--at-least", type=float, default=2, help="seconds to repeat quick cases for"
    )
    parser.add_argument("--chart", type=Path, help="draw the group 'fits' into this file")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(unknown)}")

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.scale, options.seed, options.epochs, options.at_least)
        bench.som(grid=(2, 2), epochs=1, robust=True).fit(workloads.made_up(20, 5))  # compiles
        for name in options.groups or GROUPS:
            print(f"\n### {name}\n\n{GROUPS[name].__doc__}\n")
            rows = []
            for row in GROUPS[name](bench):
                print(row if rows else f"{row.HEADER}\n{row}", flush=True)
                rows.append(row)
            if name == "fits" and options.chart:
                chart.draw(rows, options.chart)


if __name__ == "__main__":
    main()
