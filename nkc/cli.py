"""The ``nkc`` command. Heavy libraries load only once the arguments are understood."""

import argparse
import sys
from collections.abc import Sequence
from functools import partial

import nkc


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        return options.command(options)
    except (ValueError, OSError, ImportError) as error:
        print(f"nkc: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("nkc: interrupted; finished runs are kept.", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="nkc", description="Neural-kernelized conditional density estimation."
    )
    parser.add_argument("--version", action="version", version=f"nkc {nkc.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    reproduce = commands.add_parser(
        "reproduce",
        help="retrain one of the book's experiments",
        description="Retrain an experiment and write one row per run to DIR/NAME.csv. "
        "The same command resumes it after an interruption.",
        allow_abbrev=False,
    )
    reproduce.set_defaults(command=_reproduce)
    add = reproduce.add_argument
    add("name", metavar="NAME", help="table1, audit or speed")
    add(
        "--profile",
        choices=("quick", "paper"),
        default="quick",
        help="quick (the default) takes minutes, on generated data; paper takes hours",
    )
    add("--datasets", metavar="A,B", help="only these data sets")
    add("--methods", metavar="A,B", help="only these methods")
    add("--runs", metavar="N", type=int, help="runs 0 to N-1 (default: the profile's number)")
    add("--out", metavar="DIR", default="_runs", help="folder for the rows (default: _runs)")
    add("--publish", action="store_true", help="copy the rows to the package's stored runs")
    where = reproduce.add_mutually_exclusive_group().add_argument
    where("--jobs", metavar="N", type=int, help="processes (default: one per core)")
    where("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    return parser


def _reproduce(options: argparse.Namespace) -> int:
    from nkc.experiments import runner, spec, store, summaries

    experiment = spec.find_experiment(options.name)
    plan = experiment.plan(options.profile, options.datasets, options.methods, options.runs)
    log = partial(print, flush=True)
    outcome = runner.reproduce(experiment, plan, options.out, options.jobs, options.scheduler, log)
    if len(outcome.rows):
        stored = store.STORED / f"{experiment.name}.csv"
        log(summaries.against_stored(outcome.rows, runner.rows_of(plan, store.read_rows(stored))))
        if options.publish:
            store.add_rows(stored, outcome.rows)
            log(f"Published {len(outcome.rows)} rows to {stored}")
    if outcome.failures:
        print(f"nkc: {outcome.describe_failures()}", file=sys.stderr)
    return 1 if outcome.failures else 0
