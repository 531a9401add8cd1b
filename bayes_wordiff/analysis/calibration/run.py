"""Simulation-based calibration and a coverage study, on replicates of a corpus."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_wordiff.analysis.calibration.result import Calibration
from bayes_wordiff.analysis.calibration.study import Study
from bayes_wordiff.config import defaults
from bayes_wordiff.config.methods import FAST_METHOD
from bayes_wordiff.config.options import FIT_OPTIONS, accept_fit_options, split_model_options
from bayes_wordiff.config.settings import Settings
from bayes_wordiff.errors import DataError, SpecError
from bayes_wordiff.inference.fitting import select_words
from bayes_wordiff.io.conversion import CorpusLike, TableLike, as_corpus
from bayes_wordiff.model.components.factors import Topics
from bayes_wordiff.model.loading import load_spec
from bayes_wordiff.utils.progress import ProgressCallback, display_progress
from bayes_wordiff.utils.validation import validate_integer


@accept_fit_options(FIT_OPTIONS, method=FAST_METHOD)
def calibrate(
    corpus: CorpusLike,
    *,
    totals: TableLike | None = None,
    sbc_fits: int = defaults.CALIBRATION_FITS,
    coverage_fits: int = defaults.CALIBRATION_FITS,
    topics: int = defaults.TOPICS,
    topic_share: float | None = None,
    progress: bool = True,
    **options: Any,
) -> Calibration:
    """Fit simulated replicates of a corpus, and test the coverage of the intervals and the uniformity of the ranks.

    The replicates have the corpus's word means, days, gaps and m(t). They follow the model, so this tests the inference
    method, and not whether the model fits the corpus. The default method is "marginal", because 100 latent fits take
    hours. By default a replicate has at most 1,000 words, or as many as a latent fit takes.

    Parameters
    ----------
    corpus : Corpus or table of counts
        The template of the replicates.
    totals : table, optional
        The size of the source on each day, unless the corpus has it.
    sbc_fits : int, default 100
        The number of replicates for simulation-based calibration, each with parameters drawn from the prior. 0 skips
        that study.
    coverage_fits : int, default 100
        The number of replicates for the coverage study, all with the parameters estimated from the corpus. 0 skips
        that study.
    topics : int, default 5
        The number of topics with common shocks in the coverage study.
    topic_share : float, optional
        The fraction of the shock variance that is common to a topic, from 0 to 1. By default it gives the replicates
        about the corpus's effective number of words.
    progress : bool, default True
        Show progress on standard error.
    {fit_options}

    Returns
    -------
    Calibration

    References
    ----------
    Talts, Betancourt, Simpson, Vehtari and Gelman (2018), "Validating Bayesian inference algorithms with
    simulation-based calibration", arXiv:1804.06788.
    """
    model_options, settings_options = split_model_options(options)
    spec, settings = load_spec(**model_options), Settings.from_options(**settings_options)
    if not spec.estimates_beta:
        raise SpecError(f"The model {spec.name} fixes beta, so there is no interval to calibrate.", "Omit --model.")
    for name, fit_count in ("sbc_fits", sbc_fits), ("coverage_fits", coverage_fits):
        validate_integer(name, fit_count, 0 if fit_count == 0 else 2, 100_000)
    if not sbc_fits and not coverage_fits:
        raise SpecError("With --sbc-fits 0 and --coverage-fits 0 there is nothing to do.", "Increase one of them.")
    study_topics = Topics(topics, topic_share or 0.0)
    eligible, template_selection = select_words(as_corpus(corpus, totals), settings, defaults.CALIBRATION_WORDS)
    spec = spec.replace_time_step(eligible.time_step)

    with display_progress(progress) as on_progress:
        on_progress("Fitting the corpus", 0, None)
        study = Study.fit_template(template_selection, spec, settings)
        if coverage_fits and not study.identified:
            raise DataError(
                "These counts do not identify beta, so they give no true value for a coverage study.",
                "Add --coverage-fits 0.",
            )
        sbc_rng, coverage_rng, trial_rng = np.random.default_rng(settings.seed).spawn(3)
        if topic_share is None and coverage_fits:
            study_topics = study.match_topics(topics, trial_rng)

        return Calibration(
            spec,
            settings,
            words=len(template_selection.words),
            eligible_words=len(eligible.words),
            days=len(template_selection.dates),
            ranks=_fit_replicates(study.fit_sbc_replicate, sbc_rng.spawn(sbc_fits), "Calibration", on_progress),
            intervals=_fit_replicates(
                lambda rng: study.fit_coverage_replicate(study_topics, rng),
                coverage_rng.spawn(coverage_fits),
                "Coverage",
                on_progress,
            ),
            truth=dict(study.true_values),
            effective_words=study.effective_word_count,
            topics=study_topics,
        )


def _fit_replicates(
    fit_replicate: Callable[[np.random.Generator], dict],
    generators: Sequence[np.random.Generator],
    stage: str,
    on_progress: ProgressCallback,
) -> pd.DataFrame:
    """Return a table with the result of `fit_replicate` for each generator."""
    rows: list[dict] = []
    for rng in generators:
        on_progress(stage, len(rows), len(generators))
        rows.append(fit_replicate(rng))
    return pd.DataFrame(rows)
