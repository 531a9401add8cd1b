"""Paper B's figures and tables, from corpora simulated with its parameters and from the six real ones."""

from functools import partial

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from pages import (
    BLUE,
    CORPORA,
    GREEN,
    GREY,
    STYLE,
    VERMILION,
    Page,
    build_parser,
    create_panels,
    format_beta,
    read_real_corpus,
)
from word_panels import (
    Word,
    build_growing_corpus_size,
    draw_msd,
    draw_pdf,
    draw_psd,
    draw_series,
    mask_low_volume_days,
    select_real_words,
    simulate_word,
    smooth_curve,
    tabulate_regimes,
)

import bayes_wordiff as bw
from bayes_wordiff import empirical, theory
from bayes_wordiff.analysis.comparison.bayes_factor import format_bayes_factor

REPORTED = {
    # The corpus and its days; c, eta and delta; a_j and b_j; and the longest lag of the KS tests.
    "Tachiba": ("newspapers", 4656, (150.3, 0.068, 0.15), (66.6, 1449), 3650),
    "Sanada": ("blogs", 2253, (83.16, 0.12, 0.065), (68.0, 356), 1825),
    "Handle": ("English Wikipedia", 823, (58.2, 0.12, 0.14), (32.5, 317), 730),
}
NEWSPAPER = "Chinese newspaper"
REAL = {NEWSPAPER: 150, "#perl6 chat": 83, "German Wikipedia, security": 58}
"""The real corpora nearest to those three, and the mean count of the word to show."""
MIN_MEAN = 30
"""The paper's threshold on a word's mean count."""
MSD_WINDOWS = {"msd": (1, 7), "newspaper_msd": (365, 365)}
"""For each scaled MSD, the windows of the moving medians that give MSD(1) and that smooth the pooled curve."""
REPLICATE_COLOURS = {"rd-robust": BLUE, "rd-half": VERMILION}
TABLE_LAGS = [7, 30, 100, 1000]


def scale_msd(msd: xr.DataArray, name: str) -> xr.DataArray:
    """Return the smoothed median of the (word, lag) MSDs, after the scaling `name` of MSD_WINDOWS."""
    first_lag_window, window = MSD_WINDOWS[name]
    return smooth_curve(empirical.ensemble(empirical.scaled_msd(msd, first_lag_window=first_lag_window)), window)


def compute_scaled_curves(counts: xr.DataArray, corpus_size: xr.DataArray) -> xr.Dataset:
    """Return the curves of the paper's figure 3 for the (word, date) `counts`."""
    corpus = bw.Corpus(counts / corpus_size, None)
    msd = bw.msd(corpus, normalise=False, max_lag=len(corpus.dates) // 2)
    psd = empirical.ensemble(empirical.scaled_psd(bw.psd(corpus, normalise=False)))
    return xr.Dataset({name: scale_msd(msd, name) for name in MSD_WINDOWS} | {"psd": psd})


def compute_replicate_quantiles(fit: bw.Fit, replicate_count: int) -> xr.Dataset:
    """Return the pointwise median and 95% band of `compute_scaled_curves` over posterior predictive replicates."""
    replicates = bw.sample_posterior_predictive(fit, replicate_count)["posterior_predictive"]["counts"]
    counts, corpus_size = replicates[0].drop_vars(["chain", "draw"]), fit.selection.data["size"]
    curves = xr.concat([compute_scaled_curves(replicate, corpus_size) for replicate in counts], "draw")
    return curves.quantile([0.025, 0.5, 0.975], "draw", skipna=False)


def draw_newspaper_curves(observed: xr.Dataset, closed_forms: xr.Dataset, bands: dict[str, xr.Dataset]) -> Figure:
    figure = Figure((10, 3.5), layout="constrained")
    titles = "MSD", "MSD, as the paper scales its newspapers", "Spectrum"
    for axis, name, title in zip(figure.subplots(1, 3), observed, titles, strict=True):
        x = observed[observed[name].dims[0]]
        axis.plot(x, observed[name], color="0.25", label="Counts", **{"lw": 0.4, "zorder": 0} if name == "psd" else {})
        for model, colour in REPLICATE_COLOURS.items():
            lower, _, upper = bands[model][name]
            axis.fill_between(x, lower, upper, color=colour, alpha=0.4, linewidth=0, label=f"Replicates of {model}")
        axis.plot(x, closed_forms[name], "--", color=GREEN, label="The paper's curve for β = 1/2")
        axis.set(title=title, xscale="log", xlabel="Lag (days)", ylabel="Median scaled MSD")
    axis.set(yscale="log", xlabel="Frequency (radians a day)", ylabel="Median scaled PSD")
    figure.axes[1].set_xticks([200, 400, 700, 1000], ["200", "400", "700", "1,000"])
    figure.axes[1].minorticks_off()
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, fontsize=8)
    return figure


def analyse_newspaper(page: Page, corpus: bw.Corpus, replicate_count: int) -> None:
    """Write the figure and the tables that compare the newspaper's frequent words with the paper and with our fits."""
    fits = {
        model: page.load_or_compute(
            f"{model}.nc", partial(bw.fit, corpus, model=model, method="marginal", min_mean=MIN_MEAN)
        )
        for model in ("rd-robust", "rd", "rd-half")
    }
    bands = {
        model: page.load_or_compute(model, partial(compute_replicate_quantiles, fits[model], replicate_count))
        for model in REPLICATE_COLOURS
    }
    data = fits["rd-robust"].selection.data
    observed = compute_scaled_curves(data["counts"], data["size"])
    variogram = observed["msd"].copy(data=theory.variogram(observed["lag"], 0.5)).expand_dims("word")
    closed_forms = xr.Dataset({name: scale_msd(variogram, name) for name in MSD_WINDOWS})
    closed_forms["psd"] = compute_psd_guide(observed["psd"])
    page.save_figure("b3-newspaper", draw_newspaper_curves(observed, closed_forms, bands))

    rows = [
        {"Model": f"`{model}`", "Words": len(fit.words), "Beta": format_beta(fit)}
        | {"Bayes factor for 1/2": format_bayes_factor(bw.is_half(fit).bayes_factor)}
        for model, fit in fits.items()
        if fit.spec.estimates_beta
    ]
    page.write_table("newspaper_fits", rows)
    rows = [
        {"Lag (days)": lag}
        | {
            "Counts": f"{observed['msd'].sel(lag=lag):.2f}",
            "The paper's curve": f"{closed_forms['msd'].sel(lag=lag):.2f}",
        }
        | {
            f"Replicates of `{model}`": "{1:.2f} ({0:.2f} to {2:.2f})".format(*band["msd"].sel(lag=lag).to_numpy())
            for model, band in bands.items()
        }
        for lag in TABLE_LAGS
        if lag <= observed["lag"].max()
    ]
    page.write_table("newspaper_msd", rows)


def compute_psd_guide(psd: xr.DataArray) -> xr.DataArray:
    """Return the multiple of 1 / frequency that matches the median of the 40 lowest frequencies of `psd`."""
    return (psd * psd["frequency"])[:40].median() / psd["frequency"]


def draw_figure_2(word: Word, axes) -> None:
    slope, intercept = theory.log_msd_coefficients(*word.parameters, **word.poisson_options)
    for axis, scale in zip(axes, ("linear", "log"), strict=True):
        msd = draw_msd(axis, word, int(0.8 * len(word.corpus_size)))
        for window, colour in (7, BLUE), (365, GREEN):
            axis.plot(msd["lag"], smooth_curve(msd, window), color=colour, label=f"Median of {window}")
        axis.plot(msd["lag"], slope * np.log(msd["lag"]) + intercept, "k:", label="a ln L + b")
        axis.set(xscale=scale, title="")


def draw_figure_3(corpus: bw.Corpus, upper, lower, title: str) -> None:
    min_mean = min(MIN_MEAN, corpus.counts.mean("date").quantile(0.99).item())  # no word of the news averages 30
    msd, psd = bw.msd(corpus, max_lag=len(corpus.dates) // 2, min_mean=min_mean), bw.psd(corpus, min_mean=min_mean)
    reference_curve = empirical.scaled_msd(msd[0].copy(data=theory.variogram(msd["lag"], 0.5)))
    upper.semilogx(msd["lag"], scale_msd(msd, "msd"), color=BLUE)
    upper.semilogx(msd["lag"], reference_curve, color=VERMILION)
    upper.set(xlabel="Lag (days)", ylabel="Median scaled MSD", title=f"{title}\n{len(msd)} words")
    pooled = empirical.ensemble(empirical.scaled_psd(psd))
    lower.loglog(psd["frequency"], pooled, color=GREY, linewidth=0.4)
    lower.loglog(psd["frequency"], smooth_curve(pooled, 31), color=BLUE)
    lower.loglog(psd["frequency"], compute_psd_guide(pooled), color=VERMILION)
    lower.set(xlabel="Frequency (radians a day)", ylabel="Median scaled PSD")


def draw_figure_4(word: Word, max_lag: int, copy_count: int, axes) -> dict:
    """Draw the figure, and return the KS tests, with p-values from the distances between simulations."""
    surrogates = simulate_word("paper-b", word.parameters, word.corpus_size, 9, 2 * copy_count)
    surrogate = bw.Corpus(surrogates.counts[:1], surrogates.totals)
    draw_msd(axes[0], word, max_lag)
    axes[0].semilogx(np.arange(1, max_lag + 1), bw.msd(surrogate, max_lag=max_lag)[0], color=BLUE, linewidth=0.5)
    draw_psd(axes[1], word)
    smooth = smooth_curve(bw.psd(surrogate)[0], 31) / np.log(2)  # the median of an exponential variate
    axes[1].loglog(smooth["frequency"], smooth, color=BLUE)
    tests = []
    for axis, lag in zip(axes[2:], (1, 30, max_lag), strict=True):
        observed_increments, simulated_increments = (
            empirical.increments(word.corpus, lag),
            empirical.increments(surrogates, lag),
        )
        draw_pdf(axis, simulated_increments, color=BLUE, label="Simulation")
        draw_pdf(axis, observed_increments, 25, color="black", marker="o", linestyle="", label="Counts")
        axis.set_title(f"L = {lag}")
        pooled = (
            simulated_increments[copy_count:][:20]
            .stack(cell=("word", "date"), create_index=False)
            .drop_vars(["word", "date"])
        )
        distance, null_distances = (
            empirical.ks_distance(sample, pooled.rename(cell="date"))
            for sample in (observed_increments, simulated_increments[:copy_count])
        )
        tests.append(
            f"{distance.item():.3f} (p = {(1 + (null_distances >= distance.item()).sum()) / (1 + copy_count):.2f})"
        )
    axes[0].set_title(""), axes[1].set_title(""), axes[2].legend()
    return {"L = 1": tests[0], "L = 30": tests[1], "Longest lag": max_lag, "At that lag": tests[2]}


def tabulate_coefficients(name: str, copy_count: int) -> dict:
    _, day_count, parameters, reported, max_lag = REPORTED[name]
    msd = bw.msd(simulate_word("paper-b", parameters, np.ones(day_count), 5, copy_count), max_lag=max_lag // 2).sel(
        lag=slice(10, None)
    )
    lines = np.polyfit(np.log(msd["lag"]), msd.T, 1, w=msd["lag"] ** -0.5)
    row = {"Word": name}
    for label, printed, closed_form, line in zip(
        "ab", reported, theory.log_msd_coefficients(*parameters), lines, strict=True
    ):
        simulated = "{:.0f} ({:.0f} to {:.0f})".format(line.mean(), *np.quantile(line, [0.05, 0.95]))
        row |= {
            f"{label}, printed": printed,
            f"{label}, closed form": f"{closed_form:.1f}",
            f"{label}, simulated": simulated,
        }
    return row


def main(argv: list[str] | None = None) -> None:
    arguments = build_parser(__doc__).parse_args(argv)
    page, copy_count = Page(__file__, arguments), 9 if arguments.quick else 199
    real = {
        name: mask_low_volume_days(read_real_corpus(arguments.data_directory, name, arguments.quick))
        for name in ([NEWSPAPER] if arguments.quick else CORPORA)
    }
    words, max_lag, simulated = {}, {}, {}
    for seed, (name, (source, day_count, parameters, _, lag)) in enumerate(REPORTED.items()):
        title = f"Simulated: {name} ({source})"
        words[title], max_lag[title] = (
            Word(name, simulate_word("paper-b", parameters, build_growing_corpus_size(day_count), seed), *parameters),
            lag,
        )
        scales = {"min_mean": 10, "shock_sd": parameters[1], "noise_sd": parameters[2]}
        simulated[source] = bw.simulate(2 * copy_count + 2, day_count, model="paper-b", seed=seed, **scales)
    for source, mean in list(REAL.items())[: 1 if arguments.quick else None]:
        (word,) = select_real_words(real[source], [mean])
        is_latin = max(word.name) < "\u0250"  # the default font has no Chinese
        title = f"Real: {word.name if is_latin else 'a frequent word'} ({source})"
        words[title], max_lag[title] = word, int(0.8 * len(word.corpus_size))

    with matplotlib.rc_context(STYLE):
        analyse_newspaper(page, real[NEWSPAPER], 3 if arguments.quick else 99)
        title = list(words)[1]  # a simulated word, because a plot of a real series would redistribute its counts
        figure, (axes,) = create_panels([title], 3)
        draw_series(axes, words[title])
        page.save_figure("b1", figure)
        figure, rows = create_panels(list(words), 2, 2.1)
        for word, axes in zip(words.values(), rows, strict=True):
            draw_figure_2(word, axes)
        rows[0][0].legend(ncols=2)
        page.save_figure("b2", figure)
        for kind, corpora in ("simulated", simulated), ("real", real):
            figure, rows = create_panels([f"{kind.capitalize()}: MSD", f"{kind.capitalize()}: spectrum"], len(corpora))
            for (title, corpus), *axes in zip(corpora.items(), *rows, strict=True):
                draw_figure_3(corpus, *axes, title)
            page.save_figure(f"b3-{kind}", figure)
        figure, rows = create_panels(list(words), 5, 2.1)
        tests = [
            {"Word": title} | draw_figure_4(words[title], max_lag[title], copy_count, axes)
            for title, axes in zip(words, rows, strict=True)
        ]
        page.save_figure("b4", figure)
    page.write_table("ks", tests)
    page.write_table("coefficients", [tabulate_coefficients(name, copy_count) for name in REPORTED])
    page.write_table("properties", tabulate_regimes([0, 0.25, 0.5, 0.75, 1]))


if __name__ == "__main__":
    main()
