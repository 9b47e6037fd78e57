"""Runs benchmarks, prints their figures as Markdown, and fails if one misses its target.

A benchmark is a module with `measure(runs, folder)`, which yields Figures. The folder is its own, and is removed.
"""

import argparse
import importlib
import os
import pathlib
import sys
import tempfile

from bench.figures import HEADER, Figure

BENCHMARKS = ("previews", "scale", "limit", "create", "upgrade", "check", "status")


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m bench", description="See docs/reference/performance.md. Needs root."
    )
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS, help="by default all")
    parser.add_argument("--runs", type=int, default=3, help="how many a median is taken of; by default 3")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    os.environ["SLIPWAY_OFFLINE"] = "1"
    figures: list[Figure] = []
    try:
        for name in options.only:
            print(f"==> {name}", file=sys.stderr, flush=True)
            with tempfile.TemporaryDirectory(prefix="slipway-bench-") as folder:
                figures.extend(importlib.import_module(f"bench.{name}").measure(options.runs, pathlib.Path(folder)))
    finally:
        print(HEADER, *(figure.row for figure in figures), sep="\n")
    return 0 if all(figure.met for figure in figures) else 1


sys.exit(main())
