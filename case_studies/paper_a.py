"""Paper A's figures and tables, from a corpus simulated with its parameters and from the #perl6 chat."""

from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.patheffects import withStroke
from pages import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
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
    tabulate_regimes,
)

import bayes_wordiff as bw
from bayes_wordiff import empirical, theory

DAY_COUNT, ADJECTIVE_COUNT, DF = 2253, 1771, 2.64
REPORTED = {"ooi": (22369.8, 0.026, 0.012), "zuzushii": (92.9, 0.043, 0.065), "komuzukasii": (2.03, 0.029, 0.030)}
ENVELOPE = 0.029, 0.030
BOXES = dict(zip((1, 7, 30, 365), (BLUE, GREEN, ORANGE, VERMILION), strict=True))


class Case(NamedTuple):
    title: str
    corpus: bw.Corpus
    words: list[Word]
    """A frequent, a medium-frequency and a rare one."""


def simulate_case(word_count: int) -> Case:
    corpus_size, options = (
        build_growing_corpus_size(DAY_COUNT),
        {"min_mean": 0.1, "max_mean": 30_000, "shock_sd": 0.04, "noise_sd": 0.04},
    )
    corpus = bw.simulate(
        word_count, DAY_COUNT, model="paper-a", size=corpus_size, start="2006-11-01", seed=1, **options
    )
    named_words = [
        Word(name, simulate_word("paper-a", parameters, corpus_size, seed), *parameters)
        for seed, (name, parameters) in enumerate(REPORTED.items())
    ]
    return Case("Simulated with Paper A's parameters", corpus, named_words)


def draw_figure_1(case: Case, axes) -> None:
    draw_series(axes, case.words[0])
    axes[0].set_title(case.words[0].name)
    daily = empirical.series(case.words[0].corpus)[0]
    monthly = daily.coarsen(date=30, boundary="trim").mean()
    curves = {
        "Daily change of f": (1, daily.diff("date")),
        "30-day mean F": (30, monthly),
        "ΔF": (30, np.diff(monthly)),
    }
    for axis, (label, (day_interval, values)) in zip(axes[3:], curves.items(), strict=True):
        axis.plot(day_interval * np.arange(len(values)), values, color=BLUE, linewidth=0.5)
        axis.set(xlabel="Day", ylabel=label)


def draw_figure_2(case: Case, axes) -> None:
    scaling, scale = empirical.fluctuation_scaling(case.corpus, min_mean=0.1), np.geomspace(0.1, 30_000)
    halo = [withStroke(linewidth=2, foreground="white")]
    for axis, title in zip(axes, ("(a) Bound of IID noise", "(b) Bound of β = 1/2"), strict=True):
        for box, colour in BOXES.items():
            bound = theory.box_fluctuation(box, 0.5, scale, ENVELOPE[0] * (axis is axes[1]), ENVELOPE[1])
            box_scaling = scaling.sel(box=box)
            axis.loglog(box_scaling["mean"], box_scaling["variance"] ** 0.5, ".", c=colour, ms=1.5, mew=0, alpha=0.5)
            axis.loglog(scale, bound**0.5, color=colour, label=f"L = {box}", zorder=3, path_effects=halo)
        axis.set(xlabel="E[F]", ylabel="√V[ΔF]", title=title, xlim=(0.1, 2 * scaling["mean"].max()))
    axes[0].legend()


def draw_figure_3(case: Case, axes) -> None:
    boxes = np.unique(np.geomspace(1, 365, 14).round().astype(int))
    scaling = empirical.fluctuation_scaling(case.corpus, boxes=boxes.tolist(), min_mean=100)
    axes[0].loglog(boxes, empirical.lower_envelope(scaling), "o", color=BLUE, label="Lower envelope")
    axes[1].fill_between(boxes, *scaling["b"].quantile([0.1, 0.9], "word"), color="0.88", label="80% of words")
    axes[1].loglog(boxes, scaling["b"].sortby(scaling["mean"][:, 0])[-4:].T, color=BLUE, linewidth=0.6)
    for axis, title in zip(axes, ("(a) Words of 100 a day or more", "(b) The four most frequent"), strict=True):
        axis.loglog(boxes, theory.box_coefficient(boxes, 0.5, *ENVELOPE), color=VERMILION, label="Paper A's bound")
        axis.set(xlabel="Box length L (days)", ylabel="b(L)", title=title)
        axis.legend()


def draw_figure_4(case: Case, axes) -> None:
    psd = bw.psd(case.corpus, min_mean=20)
    seasonality = psd.isel(frequency=np.abs(psd["period"] - 365.25).argmin("frequency")) / psd.sum("frequency")
    non_seasonal = empirical.series(case.corpus, min_mean=20)["word"][seasonality < seasonality.quantile(0.8)]
    untrimmed, trimmed = (bw.msd(case.corpus, max_lag=365, min_mean=20, trim=trim) for trim in (False, True))
    curves = {
        "(a) All words": untrimmed,
        "(b) Not seasonal": untrimmed.loc[non_seasonal],
        "(c) Also trimmed": trimmed.loc[non_seasonal],
    }
    closed_form = empirical.scaled_msd(untrimmed[0].copy(data=theory.variogram(untrimmed["lag"], 0.5)), "A")
    for axis, (title, msd) in zip(axes, curves.items(), strict=True):
        mean, inset = (
            empirical.ensemble(empirical.scaled_msd(msd, "A"), "mean"),
            axis.inset_axes((0.52, 0.14, 0.44, 0.35)),
        )
        for target_axis in axis, inset:
            target_axis.plot(mean["lag"], mean, color=BLUE, linewidth=0.7)
            target_axis.plot(closed_form["lag"], closed_form, color=VERMILION)
        inset.set(xscale="log", yticks=[])
        axis.set(xlabel="Lag (days)", ylabel="Mean scaled MSD", title=title)


def draw_figure_5(case: Case, axes) -> None:
    for word, spectrum, displacement in zip(case.words, axes, axes[3:], strict=False):
        draw_psd(spectrum, word, unit_area=True)
        draw_msd(displacement, word, 365)
    axes[0].legend()


def draw_figure_6(case: Case, axes) -> None:
    psd = bw.psd(case.corpus, min_mean=20)
    closed_form = empirical.scaled_psd(psd[0].copy(data=theory.spectrum(psd["frequency"], 0.5)))
    for axis, average in zip(axes, ("mean", "trimmed"), strict=True):
        pooled = empirical.ensemble(empirical.scaled_psd(psd), average)
        axis.loglog(1 / psd["period"], pooled, color=GREY, linewidth=0.5, label="Counts")
        rescaled = empirical.scaled_psd(empirical.moving_median(pooled, 15))[7:]
        axis.loglog(1 / rescaled["period"], rescaled, color=BLUE, label="Smoothed and scaled again")
        axis.loglog(1 / psd["period"], closed_form, color=VERMILION, label="β = 1/2")
        axis.set(xlabel="Frequency (cycles a day)", ylabel="Scaled PSD", title=average, ylim=(0.01, None))
    axes[0].legend()


def draw_figure_7(case: Case, axes) -> None:
    for axis, word in zip(axes, case.words, strict=True):
        for index, (lag, colour) in enumerate({1: BLUE, 30: GREEN, 365: VERMILION}.items()):
            changes = empirical.increments(word.corpus, lag, centre=True)
            density = empirical.increment_pdf(changes, 31)[0]
            distribution = {"df": DF, "counting_variance": word.poisson_options["inverse_size"] / word.scale}
            closed_form = theory.increment_density(
                density["change"] / word.scale, lag, 0.5, *word.parameters[1:], **distribution
            )
            axis.semilogy(density["change"], density.where(density > 0) * 30**index, "o", c=colour, label=f"L = {lag}")
            axis.semilogy(
                density["change"], np.where(closed_form > 1e-4, closed_form, np.nan) / word.scale * 30**index, c=colour
            )
        axis.set(xlabel="Centred change of f", ylabel="Density, shifted by 30 times", title=word.name)
    axes[0].legend()


def draw_figure_8(case: Case, axes) -> None:
    for lag, colour in zip(
        (1, 30, 100, 200, 300, 365), matplotlib.colormaps["viridis"](np.linspace(0, 0.9, 6)), strict=True
    ):
        for axis, word in zip(axes, case.words, strict=True):
            is_rare = word is case.words[2]
            changes = empirical.increments(word.corpus, lag, not is_rare, centre=not is_rare, by_iqr=not is_rare)
            draw_pdf(axis, changes, np.arange(-10.5, 11) / (1 if is_rare else 2), color=colour, label=f"L = {lag}")
            axis.set(title=word.name, xlabel="Change of g" if is_rare else "Change over its interquartile range")
    differences = np.arange(-7, 8)
    axes[2].semilogy(
        differences, theory.skellam_pmf(differences, case.words[2].scale), "o", color=VERMILION, label="Skellam"
    )
    axes[2].legend()


def main(argv: list[str] | None = None) -> None:
    arguments = build_parser(__doc__).parse_args(argv)
    page, chat = (
        Page(__file__, arguments),
        mask_low_volume_days(read_real_corpus(arguments.data_directory, "#perl6 chat")),
    )
    if arguments.quick:
        chat = bw.as_corpus(chat.counts[::20, -800:], chat.totals)
    cases = [
        simulate_case(30 if arguments.quick else ADJECTIVE_COUNT),
        Case("Real: English words in the #perl6 chat", chat, select_real_words(chat, [1000, 30, 2])),
    ]
    with matplotlib.rc_context(STYLE):
        for draw, column_count in {
            draw_figure_1: 6,
            draw_figure_2: 2,
            draw_figure_3: 2,
            draw_figure_4: 3,
            draw_figure_5: 6,
            draw_figure_6: 2,
            draw_figure_7: 3,
            draw_figure_8: 3,
        }.items():
            # Figure 1 shows the counts themselves, and the real ones are not redistributed.
            shown_cases = cases[:1] if draw is draw_figure_1 else cases
            figure, rows = create_panels([case.title for case in shown_cases], column_count)
            for case, axes in zip(shown_cases, rows, strict=True):
                draw(case, axes)
            page.save_figure(f"a{draw.__name__[-1]}", figure)

    rows = []
    for case in cases:
        beta = format_beta(bw.fit(case.corpus, model="rd", method="marginal", link="linear", progress=False))
        for word in case.words:
            cells = dict(zip(("c", "eta", "delta"), (f"{value:.3g}" for value in word.parameters), strict=True))
            cells["c"] = f"{word.scale:,.1f}"
            rows.append({"Corpus": case.title, "Its beta": beta, "Word": word.name} | cells)
    page.write_table("parameters", rows)
    page.write_table("properties", tabulate_regimes([0, 0.5, 1]))


if __name__ == "__main__":
    main()
