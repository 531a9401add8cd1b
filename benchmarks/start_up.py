"""Commands whose time is mostly that of importing and compiling, beside release 0.1.0."""

import tempfile
from collections.abc import Callable
from functools import partial

from session import Session, format_options
from timing import CHECKOUT, Environment, Measurement


def benchmark_start_up(session: Session) -> None:
    def time_help(environment: Environment) -> Measurement:
        return min(environment.time_command("--help") for _ in range(3))

    def time_warm_fit(environment: Environment) -> Measurement:
        """The first of the two runs fills the cache."""
        return min(
            environment.time_command("fit", session.simulate_file(60, 500), "--method", "marginal") for _ in range(2)
        )

    def time_cold_demo(environment: Environment) -> Measurement:
        directory = tempfile.mkdtemp(dir=session.directory)
        environment = environment.add_variables(
            NUMBA_CACHE_DIR=f"{directory}/numba", PYTENSOR_FLAGS=f"base_compiledir={directory}/pytensor"
        )
        word_count, day_count = session.scale_shape(8, 730)
        options = {"out": f"{directory}/report", "words": word_count, "days": day_count} | session.sampling_options
        return environment.time_command("demo", *format_options(options))

    def compare_versions(measure: Callable[[Environment], Measurement], target: object) -> list[object]:
        current, released = measure(CHECKOUT), measure(session.release)
        return [current, released, f"{released.seconds / current.seconds:.1f}", target]

    rows = {
        "`--help`": partial(compare_versions, time_help, ""),
        "Warm `fit --method marginal`, 60 x 500": partial(compare_versions, time_warm_fit, 2.5),
        "Cold `demo`": partial(compare_versions, time_cold_demo, 2.5),
    }
    session.print_table(["Command", "Now", "0.1.0", "Times faster", "Target"], rows)
