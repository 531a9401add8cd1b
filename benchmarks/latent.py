"""The efficiency of the latent sampler, beside release 0.1.0 and beside the baseline sampler."""

from functools import partial
from pathlib import Path

from baseline import sample_baseline
from session import SEED, Session, format_beta, format_options
from timing import CHECKOUT, Environment, format_seconds

_WORD_COUNT = 16


def benchmark_latent(session: Session) -> None:
    """Both versions fit `rd` to the same file, with their default sampler settings."""

    def compare_versions(counts: Path, target: int, **options: object) -> list[object]:
        fits = [_fit_latent(session, environment, counts, {}, options) for environment in (CHECKOUT, session.release)]
        (new_rate, new_cells), (old_rate, old_cells) = fits
        return [*new_cells, *old_cells, f"{new_rate / old_rate:.1f}", target]

    def compare_on_simulated_corpus() -> list[object]:
        return compare_versions(session.simulate_file(_WORD_COUNT, 730), 10, normalisation="constant")

    def compare_on_real_words(name: str, day_count: int, mean_range: tuple[float, float], target: int) -> list[object]:
        paths = [session.directory / f"{name}-{stem}.csv" for stem in ("counts", "totals")]
        shape = session.scale_shape(_WORD_COUNT, day_count)
        CHECKOUT.time_function(write_subset, *session.get_real_files(name), *shape, mean_range, *paths)
        return compare_versions(paths[0], target, totals=paths[1])

    rows = {"Simulated, 16 x 730": compare_on_simulated_corpus}
    for label, name, *arguments in (
        ("German Wikipedia pages, 16 x 1,431", "wiki-de-security", 1431, (10, 1e9), 10),
        ("Rare newspaper words, 16 x 1,000", "newspaper-zh-words", 1000, (2, 5), 5),
    ):
        if name in session.real_corpora:
            rows[label] = partial(compare_on_real_words, name, *arguments)
    columns = [f"{version}: {name}" for version in ("Now", "0.1.0") for name in ("beta", "ESS", "time")]
    session.print_table(["Corpus", *columns, "Ratio of ESS a second", "Target"], rows)


def benchmark_baseline(session: Session) -> None:
    def compare_samplers() -> list[object]:
        counts, options = session.simulate_file(8, 730, link="linear"), session.sampling_options
        model_options = {"link": "linear", "pooling": "shared", "noise": "t"}
        rate, cells = _fit_latent(session, CHECKOUT, counts, model_options, {"normalisation": "constant"})
        environment = session.find_peer_environment("jax", "nutpie")
        result = environment.time_function(sample_baseline, counts, options.get("draws", 500), options.get("tune"))
        beta, sd, ess, seconds = result.parse_json().values()
        return [*cells, f"{beta:.3f} ± {sd:.3f}", f"{ess:,.0f}", format_seconds(seconds), f"{rate * seconds / ess:.1f}"]

    columns = [f"{sampler}: {name}" for sampler in ("This package", "Baseline") for name in ("beta", "ESS", "time")]
    session.print_table(["Corpus", *columns, "Ratio of ESS a second"], {"Simulated, 8 x 730": compare_samplers})


def _fit_latent(
    session: Session, environment: Environment, counts: Path, model_options: dict, data_options: dict
) -> tuple[float, list[str]]:
    """Return beta's bulk ESS per second of warm-up and sampling, and the cells that describe the fit."""
    model_options = {"method": "latent", "model": "rd"} | model_options
    session.fill_cache(environment, **model_options)
    options = format_options(model_options | data_options | session.sampling_options)
    summary = environment.time_command("fit", counts, *options, "--json").parse_json()
    ess, seconds = summary["beta"]["ess_bulk"], summary["seconds"]["sample"]
    return ess / seconds, [format_beta(summary), f"{ess:,.0f}", format_seconds(seconds)]


def write_subset(
    counts_path: str,
    totals_path: str,
    word_count: int,
    day_count: int,
    mean_range: tuple[float, float],
    counts_output: str,
    totals_output: str,
) -> None:
    """Write the first days of a random sample of the eligible words whose mean count is in `mean_range`."""
    import bayes_wordiff as bw
    from bayes_wordiff.data.eligibility import select_eligible_words

    last_date = bw.read_counts(counts_path).dates[:day_count][-1]
    corpus = bw.read_counts(counts_path, totals=totals_path, end=f"{last_date:%Y-%m-%d}")
    counts = select_eligible_words(corpus).data["counts"].to_pandas()
    counts[counts.mean(axis=1).between(*mean_range)].sample(word_count, random_state=SEED).T.to_csv(counts_output)
    corpus.totals.to_series().dropna().to_csv(totals_output)
