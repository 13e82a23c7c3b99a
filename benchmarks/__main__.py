"""Time fairrepro, and record each section's results as a CSV file. Use an idle machine."""

import argparse
import multiprocessing
import sys
from importlib import import_module
from pathlib import Path

import pandas as pd

from benchmarks import ROOT
from benchmarks.cases import SECTIONS, find_mismatches
from benchmarks.record import ResultLog


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument(
        "--quick", action="store_true", help="use small inputs, and write to build/benchmarks"
    )
    parser.add_argument(
        "--only",
        action="append",
        metavar="TEXT",
        help="rerun the jobs whose names contain TEXT, and keep the other rows; may be repeated",
    )
    parser.add_argument("--list", action="store_true", help="list the jobs without running them")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: book/benchmarks")
    return parser


def main() -> None:
    parser = build_parser()
    args = parser.parse_intermixed_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"unknown section {unknown.pop()!r}; choose from {', '.join(SECTIONS)}")
    if sys.platform != "linux":
        parser.error("the benchmark reads peak memory from Linux's /proc")
    output_directory = args.out or ROOT / ("build" if args.quick else "book") / "benchmarks"
    jobs = [
        (section, name, job)
        for section in args.sections or SECTIONS
        for name, job in import_module(f"benchmarks.{section}").build_jobs(quick=args.quick).items()
        if not args.only or any(text in name for text in args.only)
    ]
    if not jobs:
        parser.error("--only matches no job; --list shows their names")

    failures = []
    started_sections = set()
    for section, name, job in jobs:
        print(f"{section}: {name}", flush=True)
        if args.list:
            continue
        log = ResultLog(output_directory / f"{section}.csv")
        if not args.only and section not in started_sections:
            log.path.unlink(missing_ok=True)
        started_sections.add(section)
        # A new process, so that no job inherits another's memory, threads or caches.
        process = multiprocessing.get_context("spawn").Process(target=job, args=(log,))
        process.start()
        process.join()
        if process.exitcode:
            failures.append(f"{section}: {name} failed.")
    peers_path = output_directory / "peers.csv"
    if "peers" in started_sections and peers_path.exists():
        mismatches = find_mismatches(pd.read_csv(peers_path))
        failures += [f"{case}: the answers differ." for case in mismatches]
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
