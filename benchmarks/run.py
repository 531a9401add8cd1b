"""Time every feature, beside release 0.1.0 and other packages. Prints Markdown. Nothing else should be running."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from features import benchmark_features
from latent import benchmark_baseline, benchmark_latent
from marginal import benchmark_hard_inputs, benchmark_large_corpus
from peers import benchmark_peers
from reading import benchmark_reading
from real_corpora import benchmark_all_words, benchmark_default_fits, benchmark_reports
from recovery import benchmark_recovery
from session import REAL_CORPORA, Session
from start_up import benchmark_start_up
from timing import format_seconds

TABLES = {
    "peers": benchmark_peers,
    "hard": benchmark_hard_inputs,
    "large": benchmark_large_corpus,
    "start-up": benchmark_start_up,
    "latent": benchmark_latent,
    "baseline": benchmark_baseline,
    "recovery": benchmark_recovery,
    "features": benchmark_features,
    "reading": benchmark_reading,
    "default-fits": benchmark_default_fits,
    "reports": benchmark_reports,
    "all-words": benchmark_all_words,
}
_REAL_DATA_TABLES = {"default-fits", "reports", "all-words"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", choices=TABLES, help="default: all but all-words, which takes hours")
    parser.add_argument("--rows", default="", metavar="REGEX", help="run only the rows whose first cell matches")
    parser.add_argument("--data", type=Path, help=f"a directory with any of {', '.join(REAL_CORPORA)}")
    parser.add_argument("--release", type=Path, help="a virtual environment with 0.1.0; default: install it in build/")
    parser.add_argument("--smoke-test", action="store_true", help="use tiny inputs, whose times mean nothing")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        session = Session(Path(directory), arguments.data, arguments.release, arguments.rows, arguments.smoke_test)
        if not session.real_corpora and (arguments.data or _REAL_DATA_TABLES & set(arguments.tables)):
            parser.error(f"--data must be a directory with any of {', '.join(REAL_CORPORA)}")
        for name in arguments.tables or [name for name in TABLES if name != "all-words"]:
            start_time = time.perf_counter()
            TABLES[name](session)
            print(f"The table {name} took {format_seconds(time.perf_counter() - start_time)}.", file=sys.stderr)
    return 1 if session.failure_count else 0


if __name__ == "__main__":
    sys.exit(main())
