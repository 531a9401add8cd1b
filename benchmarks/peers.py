"""The functions whose speed targets are ratios to another package."""

from session import SEED, Session
from timing import CHECKOUT, Environment, Measurement

WORD_COUNT, DAY_COUNT = 62_000, 2_253
"""The shape of the largest corpus of the papers."""

PEER_WORD_COUNT = 2_000

_PEER_SIMULATION = """rng = np.random.default_rng(1)
for seed, series in enumerate(counts):
    path = pyelw.simulate.arfima(len(series), 0.5, sigma=0.08, seed=seed, burnin=len(series))
    rng.poisson(300 * np.exp(path - path.mean() + 0.06 * rng.standard_t(4, len(series))))"""


def benchmark_peers(session: Session) -> None:
    def format_cells(measurement: Measurement, peer_name: str, peer: Measurement, target: int) -> list[object]:
        return [measurement, peer_name, peer, f"{peer.seconds / measurement.seconds:.1f}", target]

    def compare_simulation() -> list[object]:
        shape = session.scale_shape(PEER_WORD_COUNT, DAY_COUNT)
        measurement = _time_best_of_three(CHECKOUT, f"simulate(*{shape}, seed=1)", "from bayes_wordiff import simulate")
        peer = time_peer(session, "pyelw.simulate", _PEER_SIMULATION)
        return format_cells(measurement, "`pyelw.simulate.arfima`", peer, 5)

    def compare_msd() -> list[object]:
        measurement = _time_best_of_three(CHECKOUT, "msd(corpus)", _build_corpus_code(session))
        peer = time_peer(session, "tidynamics", "[tidynamics.msd(series) for series in counts]")
        return format_cells(measurement, "`tidynamics.msd`", peer, 6)

    header = [f"{PEER_WORD_COUNT:,} x {DAY_COUNT:,}", "This package", "Peer", "Its time", "Times faster", "Target"]
    session.print_table(header, {"`bw.simulate`": compare_simulation, "`bw.msd`": compare_msd})


def time_peer(session: Session, module_name: str, code: str) -> Measurement:
    """Time `code`, which can use the module, `np`, and the (word, day) `counts` of PEER_WORD_COUNT words."""
    path = session.directory / "peer-counts.npy"
    if not path.exists():
        CHECKOUT.time_code(
            f"import numpy\nnumpy.save({str(path)!r}, corpus.counts.values)", _build_corpus_code(session)
        )
    environment = session.find_peer_environment(module_name.partition(".")[0])
    return _time_best_of_three(environment, code, f"import numpy as np, {module_name}\ncounts = np.load({str(path)!r})")


def _build_corpus_code(session: Session) -> str:
    shape = session.scale_shape(PEER_WORD_COUNT, DAY_COUNT)
    return f"from bayes_wordiff import msd, simulate\ncorpus = simulate(*{shape}, seed={SEED})"


def _time_best_of_three(environment: Environment, code: str, setup: str) -> Measurement:
    return min(environment.time_code(code, setup) for _ in range(3))
