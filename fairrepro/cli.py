"""The ``fairrepro`` command. Large libraries are imported only after the arguments are parsed."""

import argparse
import gc
import sys
from collections.abc import Sequence
from pathlib import Path

from fairrepro import __version__
from fairrepro.auditing import command as audit_command
from fairrepro.book.chapters import CHAPTERS

NOTEBOOK_OPTIONS = {
    "folds": (int, "cross-validation folds (default: 5)"),
    "seed": (int, "seeds the folds and the models (default: 0)"),
    "epochs": (int, "training epochs (default: 50)"),
    "gamma": (float, "the weight of FairIndvCox's fairness term (default: 1)"),
    "k": (int, "the length of FNDCG's lists (default: 10)"),
    "max_rows": (int, "sample at most this many people from each dataset, for a quick trial"),
}


def run_process() -> int:
    """Run :func:`main` as the whole process, with less garbage collection.

    The libraries allocate many objects on import. Traversing those repeatedly, and again at exit,
    would add an eighth to a small audit's run time.
    """
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    args = _build_parser().parse_args(arguments)
    args.arguments = sys.argv[1:] if arguments is None else arguments
    try:
        args.run(args)
    except (ValueError, OSError) as error:
        print(f"fairrepro {args.command}: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"\nfairrepro {args.command}: interrupted", file=sys.stderr)
        return 130
    return 0


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fairrepro", description="Individual and group fairness for censored survival data."
    )
    parser.add_argument("--version", action="version", version=f"fairrepro {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    reproduce = commands.add_parser(
        "reproduce",
        help="write the book's tables and figures to a directory",
        description="Write the book's tables and figures to a directory. The defaults are those of "
        "the book's\nreference run; its page 'Our choices' lists where they depart from the paper.",
        epilog="chapters:" + "".join(f"\n  {name:<17}{topic}" for name, topic in CHAPTERS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    _add_reproduce_arguments(reproduce)
    reproduce.set_defaults(run=_run_reproduce)

    audit = commands.add_parser(
        "audit",
        help="report on the fairness of a score or of survival models, in your own table",
        description="Report on the fairness of a score or of survival models, in your own table.",
        allow_abbrev=False,
    )
    audit_command.add_arguments(audit)
    audit.set_defaults(run=audit_command.run_audit)
    return parser


def _add_reproduce_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="gets a directory for each chapter"
    )
    parser.add_argument(
        "--dataset",
        dest="datasets",
        action="extend",
        type=lambda text: [name.strip() for name in text.split(",")],
        metavar="NAME",
        help="rossi, compas, kkbox, support (default: these four), compas-2y, kkbox-simulated or "
        "support-clinical; may be repeated",
    )
    parser.add_argument(
        "--chapter",
        dest="chapters",
        action="append",
        choices=CHAPTERS,
        default=None,
        metavar="NAME",
        help="one of the chapters below (default: all); may be repeated",
    )
    for name, (value_type, text) in NOTEBOOK_OPTIONS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=value_type, metavar="N", help=text)
    parser.add_argument(
        "--kkbox-rows",
        type=_parse_row_count,
        metavar="N",
        help="a sample of KKBox, or 'all' (default: 10000)",
    )


def _parse_row_count(text: str) -> int | None:
    if text == "all":
        return None
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number or 'all', not {text!r}")
    return int(text)


def _run_reproduce(args: argparse.Namespace) -> None:
    from fairrepro.book.reproduce import reproduce_chapters

    names = ["kkbox_rows", *NOTEBOOK_OPTIONS]
    parameters = {name: getattr(args, name) for name in names if name in args}
    if "datasets" in args:
        parameters["datasets"] = ",".join(dict.fromkeys(args.datasets)).lower()
    reproduce_chapters(args.chapters, parameters, args.out)
    print(f"Wrote {args.out}; each chapter's directory starts at contents.md.")
