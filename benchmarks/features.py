"""Every feature through the API and the command line, on a small, a large, a hard and a real corpus."""

import json
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from session import SEED, RowFunction, Session, format_options
from timing import CHECKOUT

_SIMULATED_CORPORA = {
    "Small": {"words": 60, "days": 500},
    "Large": {"words": 2_000, "days": 823},
    "Hard": {"words": 150, "days": 730, "model": "rd-robust", "beta": 0.93, "min_mean": 1, "max_mean": 3},
}
_REAL_CORPUS = "wiki-climate-9lang"

_CALIBRATION_OPTIONS = {"sbc_fits": 10, "coverage_fits": 0, "max_words": 60}
_GROUP_OPTIONS = {"method": "marginal", "groups": "frequency"}

_NEWSPAPER_CORPUS = "newspaper-zh-words"
_NEWSPAPER_FEATURES = {
    "`fit --groups frequency`, marginal": ("fit", "fit", _GROUP_OPTIONS),
    "`periods --split`": ("compare_periods", "periods", {"split": "2001-01-01"}),
    "`periods`, 5 windows": ("compare_periods", "periods", {"window": 730, "step": 365}),
    "`periods`, 49 windows": ("compare_periods", "periods", {"window": 730, "step": 30}),
}
"""The function, the command and the options of each. The target for each command is a minute."""

_API_SETUP = "import bayes_wordiff as bw\nfrom bayes_wordiff import *"


def benchmark_features(session: Session) -> None:
    rows: dict[str, RowFunction] = {}
    for label, options in _SIMULATED_CORPORA.items():
        shape, model_options = (options["words"], options["days"]), dict(list(options.items())[2:])
        rows[f"{label}: `simulate`"] = partial(_time_simulation, session, *session.scale_shape(*shape), model_options)
        rows |= _build_analysis_rows(session, label, partial(session.simulate_file, *shape, **model_options))
    if _REAL_CORPUS in session.real_corpora:
        rows |= _build_analysis_rows(session, "Real", lambda: session.get_real_files(_REAL_CORPUS)[0])
    if _NEWSPAPER_CORPUS in session.real_corpora and not session.is_smoke_test:
        rows |= {
            f"Newspaper: {name}": partial(_time_newspaper, session, *row) for name, row in _NEWSPAPER_FEATURES.items()
        }
    for label, document_count in ("Small", 2_000), ("Large", 200_000):
        rows[f"{label}: `count`"] = partial(_time_counting, session, 200 if session.is_smoke_test else document_count)
    session.print_table(["Corpus and feature", "API", "Command"], rows)


def _time_simulation(session: Session, word_count: int, day_count: int, model_options: dict) -> list[object]:
    options = {"words": word_count, "days": day_count, "seed": SEED} | model_options
    return [
        CHECKOUT.time_code(f"simulate(**{options})", _API_SETUP),
        CHECKOUT.time_command("simulate", "--out", session.directory / "simulated.csv", *format_options(options)),
    ]


def _build_analysis_rows(session: Session, label: str, get_counts: Callable[[], Path]) -> dict[str, RowFunction]:
    """In the arguments of a command and in the API code, the keys of `get_paths` stand for its files."""

    @cache
    def get_paths() -> dict[str, str]:
        session.fill_analysis_cache()
        sources = {"FIT": get_counts(), "OTHER_FIT": session.simulate_file(8, 120, seed=1)}
        paths = {name: session.directory / f"{label}-{name}.nc" for name in sources}
        for name, counts in sources.items():
            CHECKOUT.time_command("fit", counts, "--method", "marginal", "--out", paths[name])
        paths |= {"COUNTS": get_counts(), "REPORT": session.directory / f"{label}-report"}
        return {name: str(path) for name, path in paths.items()}

    def time_feature(code: str, arguments: str, options: dict) -> list[object]:
        paths = get_paths()
        if options.get("method") == "latent":
            session.fill_cache(CHECKOUT, method="latent")
        setup = [_API_SETUP, f"globals().update({paths})", f"options = {options}"]
        setup += ["corpus = read_counts(COUNTS)"] * ("corpus" in code) + ["saved = load(FIT)"] * ("saved" in code)
        command = [paths.get(argument, argument) for argument in arguments.split()] + format_options(options)
        return [CHECKOUT.time_code(code, "\n".join(setup)), CHECKOUT.time_command(*command) if arguments else ""]

    latent_options = {"method": "latent", "max_words": 8} | session.sampling_options
    window_options = {"window": 60, "step": 60} if session.is_smoke_test else {"window": 240, "step": 120}
    features = {
        "`describe`, with reading": ("describe(read_counts(COUNTS))", "describe COUNTS", {}),
        "MSD and PSD": ("msd(corpus), psd(corpus)", "", {}),
        "`fit`, marginal": ("fit(corpus, **options)", "fit COUNTS", {"method": "marginal"}),
        "`fit`, latent, 8 words": ("fit(corpus, **options)", "fit COUNTS", latent_options),
        "`time-scales`": ("estimate_by_time_scale(corpus)", "time-scales COUNTS", {}),
        "`fit --groups frequency`, marginal": ("fit(corpus, **options)", "fit COUNTS", _GROUP_OPTIONS),
        "`periods`, windows of 240 days": ("compare_periods(corpus, **options)", "periods COUNTS", window_options),
        "`check`": ("check(saved)", "check FIT", {}),
        "`compare`": ("compare(saved)", "compare FIT", {}),
        "`sensitivity`": ("sensitivity(saved)", "sensitivity FIT", {}),
        "`contrast`": ("contrast([saved, load(OTHER_FIT)])", "contrast FIT OTHER_FIT", {}),
        "`calibrate`, 10 fits": ("calibrate(corpus, **options)", "calibrate COUNTS", _CALIBRATION_OPTIONS),
        "`report --no-refit`": ("write_report(saved, REPORT, refit=False)", "report FIT --no-refit --out REPORT", {}),
    }
    return {f"{label}: {name}": partial(time_feature, *feature) for name, feature in features.items()}


def _time_newspaper(session: Session, function_name: str, command: str, options: dict) -> list[object]:
    session.fill_analysis_cache()
    counts, totals = map(str, session.get_real_files(_NEWSPAPER_CORPUS))
    setup = f"{_API_SETUP}\ncorpus = read_counts({counts!r}, totals={totals!r})"
    return [
        CHECKOUT.time_code(f"{function_name}(corpus, **{options})", setup),
        CHECKOUT.time_command(command, counts, "--totals", totals, *format_options(options)),
    ]


def _time_counting(session: Session, document_count: int) -> list[object]:
    path = session.directory / "documents.jsonl"
    CHECKOUT.time_function(write_documents, path, document_count)
    return [
        CHECKOUT.time_code(f"count({str(path)!r})", _API_SETUP),
        CHECKOUT.time_command("count", path, "--out", session.directory / "counted.csv"),
    ]


def write_documents(path: str, document_count: int) -> None:
    """Write dated documents of 50 words as JSON Lines."""
    import numpy as np

    rng = np.random.default_rng(1)
    dates = np.datetime64("2020-01-01") + np.sort(rng.integers(730, size=document_count))
    with open(path, "w") as file:
        for date, ranks in zip(dates, (rng.zipf(1.2, (document_count, 50)) % 50_000).tolist(), strict=True):
            print(json.dumps({"date": str(date), "text": " ".join(f"w{rank}" for rank in ranks)}), file=file)
