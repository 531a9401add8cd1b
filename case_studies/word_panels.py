"""Single words with the papers' parameters, and the panels that both papers draw of them."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from pages import BLUE, GREY, VERMILION

import bayes_wordiff as bw
from bayes_wordiff import empirical, theory


class Word(NamedTuple):
    name: str
    corpus: bw.Corpus
    """The counts of this word, with m(t) as its totals."""
    scale: float
    shock_sd: float
    noise_sd: float

    @property
    def parameters(self) -> tuple[float, float, float]:
        return self.scale, self.shock_sd, self.noise_sd

    @property
    def corpus_size(self) -> np.ndarray:
        return (self.corpus.totals / self.corpus.totals.mean()).to_numpy()

    @property
    def poisson_options(self) -> dict[str, float]:
        return {"inverse_size": np.nanmean(1 / self.corpus_size)}


def build_growing_corpus_size(day_count: int) -> np.ndarray:
    """Return an invented m(t), as the papers print none: threefold growth that saturates, and a weekly cycle."""
    day = np.arange(day_count)
    return (1.5 - np.exp(-4 * day / day_count)) * (1 + 0.04 * np.cos(2 * np.pi * day / 7))


def simulate_word(
    model: str, parameters: tuple, size: np.ndarray, seed: int, copy_count: int = 1, start="2006-11-01"
) -> bw.Corpus:
    scale, shock_sd, noise_sd = parameters
    options = {"min_mean": scale, "max_mean": scale, "shock_sd": shock_sd, "noise_sd": noise_sd, "log_sd": 0}
    return bw.simulate(
        copy_count, len(size), model=model, size=np.nan_to_num(size, nan=1), start=start, seed=seed, **options
    )


def mask_low_volume_days(corpus: bw.Corpus) -> bw.Corpus:
    """Mask days under a twentieth of the mean total, which would dominate every mean square of g / m."""
    if corpus.totals is None:
        return corpus
    is_kept = corpus.totals > corpus.totals.mean() / 20
    return bw.as_corpus(corpus.counts.where(is_kept), corpus.totals.where(is_kept))


def smooth_curve(curve: xr.DataArray, window: int) -> xr.DataArray:
    """Return the moving median, from the first complete window on."""
    return empirical.moving_median(curve, window).where(np.arange(len(curve)) >= window // 2)


def select_real_words(corpus: bw.Corpus, means: list[float]) -> list[Word]:
    """Return the words nearest to these mean counts, with eta and delta fitted at beta = 1/2."""
    fit = bw.fit(corpus, method="marginal", model="rd-half", link="linear", progress=False)
    table, data = fit.words[fit.words["observed_days"] > 0.9 * len(corpus.dates)], fit.selection.data
    names = [np.log(table["mean_count"] / mean).abs().idxmin() for mean in means]
    return [
        Word(name, bw.as_corpus(data["counts"].sel(word=[name]), data["size"]), *row)
        for name, row in zip(names, table.loc[names, ["mean_count", "shock_scale", "noise_scale"]].values, strict=True)
    ]


def draw_series(axes, word: Word) -> None:
    curves = {"g(t)": word.corpus.counts[0], "m(t)": word.corpus_size, "f = g / m": empirical.series(word.corpus)[0]}
    for axis, (label, values) in zip(axes, curves.items(), strict=False):
        axis.plot(values, color=BLUE, linewidth=0.4)
        axis.set(xlabel="Day", ylabel=label)


def draw_msd(axis, word: Word, max_lag: int) -> xr.DataArray:
    msd = bw.msd(word.corpus, max_lag=max_lag)[0]
    axis.plot(msd["lag"], msd, color=GREY, linewidth=0.5, label="Counts")
    axis.plot(
        msd["lag"],
        theory.msd(msd["lag"], 0.5, *word.parameters, **word.poisson_options),
        color=VERMILION,
        label="β = 1/2",
    )
    axis.set(xlabel="Lag (days)", ylabel="MSD", title=word.name)
    return msd


def draw_psd(axis, word: Word, unit_area: bool = False) -> None:
    psd = bw.psd(word.corpus)[0]
    closed_form = psd.copy(data=theory.psd(psd["frequency"], 0.5, *word.parameters, **word.poisson_options))
    psd, closed_form = (curve / (curve.integrate("frequency") if unit_area else 1) for curve in (psd, closed_form))
    axis.loglog(psd["frequency"], psd, color=GREY, linewidth=0.3, label="Counts")
    axis.loglog(psd["frequency"], closed_form, color=VERMILION, label="β = 1/2")
    axis.set(xlabel="Frequency (radians a day)", ylabel="PSD", title=word.name, ylim=(closed_form.min() / 30, None))


def draw_pdf(axis, changes: xr.DataArray, bins=41, **style) -> xr.DataArray:
    density = empirical.increment_pdf(changes, bins).mean("word")
    axis.semilogy(density["change"], density.where(density > 0), **style)
    axis.set(xlabel="Change", ylabel="Density")
    return density


def tabulate_regimes(betas: list[float]) -> list[dict]:
    """Return both papers' tables of regimes, as slopes of the closed forms between 10^4 and 10^5 days."""
    lags = np.array([10_000, 100_000])

    def format_slope(values: np.ndarray) -> str:
        return f"{np.log10(values[1] / values[0]):z.2f}"

    return [
        {
            "Beta": f"{beta:g}",
            "Stationary": "yes" if beta > 0.5 else "no",
            "Slope of log MSD in log L": format_slope(theory.variogram(lags, beta)),
            "MSD gained in a decade of L": f"{np.diff(theory.variogram(lags, beta))[0]:.3g}",
            "Slope of log PSD in log frequency": format_slope(theory.spectrum(1 / lags[::-1], beta)),
            "Slope of log B(L) in log L": format_slope(theory.box_variance(lags // 10, beta)),
            "Order of the time derivative": f"{1 - beta:g}",
        }
        for beta in betas
    ]
