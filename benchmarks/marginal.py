"""The marginal method on hard inputs, and on the largest corpus of the papers."""

import time
from functools import cache, partial
from typing import Any

from peers import DAY_COUNT, PEER_WORD_COUNT, WORD_COUNT, time_peer
from session import Session, format_beta
from timing import CHECKOUT, Measurement, format_seconds

HARD_INPUTS: dict[str, dict[str, Any]] = {
    "Beta 0.5": {},
    "Beta 0.03": {"beta": 0.03, "shock_sd": 0.02},
    "Beta 0.93": {"beta": 0.93},
    "IID noise": {"model": "iid"},
    "Means of 1 to 3": {"min_mean": 1, "max_mean": 3},
    "Bursts, beta 0.35": {"model": "rd-robust", "beta": 0.35},
}
"""The arguments of `bw.simulate`. The first entry is the reference."""


def benchmark_hard_inputs(session: Session) -> None:
    @cache
    def fit_input(label: str) -> dict[str, Any]:
        session.fill_cache(CHECKOUT, method="marginal")
        counts = session.simulate_file(150, 730, **HARD_INPUTS[label])
        return CHECKOUT.time_function(time_marginal_fit, counts, session.simulate_file(8, 120), None).parse_json()

    def format_cells(label: str) -> list[object]:
        result, reference = fit_input(label), fit_input(next(iter(HARD_INPUTS)))
        ratio = result["fit_seconds"] / reference["fit_seconds"]
        return [format_beta(result), format_seconds(result["fit_seconds"]), f"{ratio:.1f}"]

    rows = {label: partial(format_cells, label) for label in HARD_INPUTS}
    session.print_table(["Input, 150 x 730", "Beta", "Time", "Ratio to the first row"], rows)


def benchmark_large_corpus(session: Session) -> None:
    @cache
    def fit_corpus(scheduler: str | None) -> tuple[dict[str, Any], Measurement]:
        session.fill_cache(CHECKOUT, method="marginal")
        counts = session.simulate_file(WORD_COUNT, DAY_COUNT, ".parquet")
        measurement = CHECKOUT.time_function(time_marginal_fit, counts, session.simulate_file(8, 120), scheduler)
        result = measurement.parse_json()
        return result, measurement._replace(seconds=result["read_seconds"] + result["fit_seconds"])

    def compare_with_peer() -> list[object]:
        result, measurement = fit_corpus(None)
        peer = time_peer(session, "pyelw", "[pyelw.LW().fit(series) for series in np.log(counts + 0.5)]")
        peer_seconds, seconds = peer.seconds * WORD_COUNT / PEER_WORD_COUNT, result["fit_seconds"]
        cells = format_beta(result), measurement._replace(seconds=seconds), "A loop of `pyelw.LW`"
        return [*cells, format_seconds(peer_seconds), f"{peer_seconds / seconds:.2f}", 4]

    def compare_with_memory() -> list[object]:
        (result, chunked), (_, in_memory) = fit_corpus("threads"), fit_corpus(None)
        ratio = in_memory.seconds / chunked.seconds
        return [format_beta(result), chunked, "Reading, and the fit in memory", in_memory, f"{ratio:.2f}", 0.5]

    def measure_time_scales() -> list[object]:
        session.fill_cache(CHECKOUT, method="marginal")
        counts = session.simulate_file(WORD_COUNT, DAY_COUNT, ".parquet")
        return ["", CHECKOUT.time_command("time-scales", counts), *[""] * 4]

    rows = {
        "In memory": compare_with_peer,
        "In chunks, from Parquet": compare_with_memory,
        "The command `time-scales`": measure_time_scales,
    }
    header = [f"Fit of {WORD_COUNT:,} x {DAY_COUNT:,}", "Beta", "Time", "Beside", "Its time", "Times faster", "Target"]
    session.print_table(header, rows)


def time_marginal_fit(counts_path: str, warm_up_path: str, scheduler: str | None) -> dict[str, Any]:
    """Return the fit's summary with `read_seconds` and `fit_seconds`. A small fit first loads the compiled code."""
    import bayes_wordiff as bw

    bw.fit(bw.read_counts(warm_up_path), method="marginal", progress=False, draws=8)
    start_time = time.perf_counter()
    corpus = bw.read_counts(counts_path, chunked=scheduler is not None)
    read_time = time.perf_counter()
    fit = bw.fit(corpus, method="marginal", scheduler=scheduler, progress=False)
    return {"read_seconds": read_time - start_time, "fit_seconds": time.perf_counter() - read_time} | fit.to_dict()
