"""Default fits and reports of the real corpora, by the command line."""

from functools import partial
from pathlib import Path

from session import Session, format_beta, format_options
from timing import CHECKOUT

_NEWSPAPER = "newspaper-zh-words"
_FIT_HEADER = ["Corpus", "Words x days", "Beta", "Its bulk ESS", "Time and peak memory"]


def benchmark_default_fits(session: Session) -> None:
    rows = {name: partial(_fit_corpus, session, name, _get_fit_path(session, name)) for name in session.real_corpora}
    if _NEWSPAPER in rows:
        rows[f"{_NEWSPAPER}, `--seed 2`"] = partial(_fit_corpus, session, _NEWSPAPER, seed=2)
    session.print_table(_FIT_HEADER, rows)


def benchmark_all_words(session: Session) -> None:
    fit_all_words = partial(_fit_corpus, session, _NEWSPAPER, max_words="all")
    if _NEWSPAPER in session.real_corpora:
        session.print_table(_FIT_HEADER, {f"{_NEWSPAPER}, `--max-words all`": fit_all_words})


def benchmark_reports(session: Session) -> None:
    """Each report is of the corpus's default fit if this run has made it, and otherwise of a marginal fit."""

    def write_report(name: str) -> list[object]:
        session.fill_analysis_cache()
        fit_path, method = _get_fit_path(session, name), "latent"
        if not fit_path.exists():
            fit_path, method = session.directory / f"{name}-marginal.nc", "marginal"
            _fit_corpus(session, name, fit_path, method=method)
        return [method, CHECKOUT.time_command("report", fit_path, "--out", session.directory / f"{name}-report")]

    rows = {name: partial(write_report, name) for name in session.real_corpora}
    session.print_table(["Corpus", "Method of the fit", "`report`, with its refits"], rows)


def _get_fit_path(session: Session, name: str) -> Path:
    return session.directory / f"{name}.nc"


def _fit_corpus(
    session: Session, name: str, fit_path: Path | None = None, method: str = "latent", **options: object
) -> list[object]:
    session.fill_cache(CHECKOUT, method=method)
    counts, totals = session.get_real_files(name)
    options |= {"method": method, "totals": totals, "out": fit_path} | session.sampling_options
    if session.is_smoke_test:
        options["max_words"] = 2
    measurement = CHECKOUT.time_command("fit", counts, *format_options(options), "--json")
    summary = measurement.parse_json()
    shape = f"{summary['words_used']:,} x {summary['days']:,}"
    return [shape, format_beta(summary), f"{summary['beta']['ess_bulk']:,.0f}", measurement]
