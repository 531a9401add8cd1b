"""Does binomial thinning, which changes no dynamics, move the marginal method's beta on real pages?

usage: python case_studies/thinning.py DATA_DIRECTORY [THINNINGS]

Prints two Markdown tables for the Wikipedia pages with a median of at least 20 views a day: the shift of beta, and its
parts. Each page is thinned to a median of 2.5, ten times unless told otherwise.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from pages import CORPORA, read_real_corpus

import bayes_wordiff as bw
from bayes_wordiff.config.settings import Settings
from bayes_wordiff.data.eligibility import select_eligible_words
from bayes_wordiff.inference.marginal.method import fit_spectra
from bayes_wordiff.spectral.bursts import impute_burst_terms
from bayes_wordiff.spectral.reduction import compute_spectral_data
from bayes_wordiff.utils.progress import ignore_progress

MIN_MEDIAN, THINNED_MEDIAN = 20, 2.5
SPEC = bw.load_spec("rd-robust")


def read_frequent_pages(data_directory, name):
    """Return the (date, page) counts after the screening, so that false zeros are missing before the thinning."""
    selection = select_eligible_words(read_real_corpus(data_directory, name))
    counts = pd.DataFrame(selection.data["counts"].to_numpy().T, selection.dates, selection.words)
    return counts.loc[:, counts.median() >= MIN_MEDIAN]


def thin_counts(counts, seed):
    thinned = np.random.default_rng(seed).binomial(counts.fillna(0).astype(int), THINNED_MEDIAN / counts.median())
    return counts.where(counts.isna(), thinned)


def estimate_beta(spectra, spec=SPEC):
    result = fit_spectra(spectra, spec, Settings(chains=2, adjust=False), ignore_progress)
    return float(result.sample.parameters["beta"].mean())


def draw_burst_free_spectra(selection, seed):
    """Return the spectra of thinned counts whose rates lack the bursts that were imputed in the full counts."""
    counts = selection.data["counts"]
    burst_terms = impute_burst_terms(selection, SPEC, np.arange(len(counts)))
    rates = THINNED_MEDIAN * counts / counts.median("date") * np.exp(-burst_terms)
    thinned = counts.where(counts.isnull(), np.random.default_rng(seed).poisson(rates.fillna(0)))
    return compute_spectral_data(replace(selection, data=selection.data.assign(counts=thinned)), SPEC.remove_bursts())


def compute_intermediate_betas(fit, thinning_count):
    """Return beta with Gaussian noise at a fixed and at a free persistence, and then with Poisson noise."""
    thinned = [draw_burst_free_spectra(fit.selection, seed) for seed in range(thinning_count)]
    spectra = compute_spectral_data(fit.selection, SPEC)
    bands, variance = spectra.bands, thinned[0].bands.poisson_variance
    power = bands.power + bands.degrees_of_freedom * variance[:, None]  # the expectation over the noise
    noisy = replace(spectra, bands=replace(bands, power=power, poisson_variance=bands.poisson_variance + variance))
    persistence = float(fit.posterior["noise_persistence"].mean())
    fixed_spec = SPEC.model_copy(update={"noise_persistence": persistence})
    return estimate_beta(noisy, fixed_spec), estimate_beta(noisy), np.mean([estimate_beta(x) for x in thinned])


def main(data_directory, thinning_count):
    print("| Corpus | Pages | Beta | Its sd | Thinned | Its sd | Shift | Standard error of the shift | Shift of `rd` |")
    print("|---|---|---|---|---|---|---|---|---|")
    rows = ["| Corpus | Frequency weights | Noise persistence | Count transform | Burst imputation |", "|---" * 5 + "|"]
    for name in (name for name in CORPORA if "Wikipedia" in name):
        counts = read_frequent_pages(data_directory, name)
        fits = [bw.fit(counts, method="marginal", progress=False)]
        intermediate_betas = compute_intermediate_betas(fits[0], thinning_count)
        fits += [bw.fit(thin_counts(counts, seed), method="marginal", progress=False) for seed in range(thinning_count)]
        estimates = np.array([(fit.beta.mean, fit.beta.sd, fit.papers_estimate.beta.mean) for fit in fits])
        full, thinned = estimates[0], estimates[1:].mean(axis=0)
        print(
            f"| {name} | {counts.shape[1]} | {full[0]:.3f} | {full[1]:.3f} | {thinned[0]:.3f} | {thinned[1]:.3f} "
            f"| {thinned[0] - full[0]:+.3f} | {estimates[1:, 0].std(ddof=1) / np.sqrt(thinning_count):.3f} "
            f"| {thinned[2] - full[2]:+.3f} |",
            flush=True,
        )
        parts = np.diff([full[0], *intermediate_betas, thinned[0]])
        rows.append(f"| {name} | {' | '.join(f'{part:+.3f}' for part in parts)} |")
    print("", *rows, sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 10)
