"""Corpora drawn from a model with known parameters."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from bayes_wordiff.config import defaults
from bayes_wordiff.data.corpus import MAX_CELL_COUNT, MAX_DAY_COUNT, Corpus
from bayes_wordiff.errors import SpecError
from bayes_wordiff.model.components.bursts import BurstEvents
from bayes_wordiff.model.components.factors import Topics
from bayes_wordiff.model.components.long_memory import SHOCK_SCALE, WORD_BETA
from bayes_wordiff.model.components.noise import NOISE_PERSISTENCE, NOISE_SCALE
from bayes_wordiff.model.components.seasonality import WEEKDAYS
from bayes_wordiff.model.dynamics import WORD_PARAMETERS, Dynamics
from bayes_wordiff.model.kernels import compute_kappa
from bayes_wordiff.model.loading import ModelLike, load_spec
from bayes_wordiff.model.observation import apply_inverse_link, compute_exposure
from bayes_wordiff.model.parameters import NOISE_DF, NOISE_SKEW
from bayes_wordiff.simulation.arguments import (
    get_first_number,
    require_argument,
    resolve_burst_parameters,
    resolve_family,
    resolve_kernel_parameter,
    resolve_probit_spread,
)
from bayes_wordiff.simulation.counts import DOUBLE_CHUNK_CELL_COUNT, draw_burst_events, simulate_counts
from bayes_wordiff.simulation.cycles import Cycles
from bayes_wordiff.simulation.poisson import draw_poisson
from bayes_wordiff.utils.time_steps import DAY, HOUR, get_time_step

_GAP_DAY_COUNT = 7


def simulate(
    words: int = 100,
    days: int = 730,
    beta: float | None = None,
    *,
    time_step: str = "day",
    model: ModelLike = defaults.PAPERS_MODEL,
    link: str | None = None,
    noise: str | None = None,
    df: float | None = None,
    skew: float | None = None,
    noise_df: float | None = None,
    noise_skew: float | None = None,
    kappa: float | None = None,
    persistence: float | None = None,
    burst_rate: float | None = None,
    burst_size: float | None = None,
    burst_persistence: float | None = None,
    beta_spread: float | None = None,
    min_mean: float = 30.0,
    max_mean: float = 3000.0,
    shock_sd: float | None = None,
    noise_sd: float | None = None,
    log_sd: float | None = None,
    daily: float = 0.0,
    weekly: float = 0.0,
    annual: float = 0.0,
    missing: float = 0.0,
    topics: int = defaults.TOPICS,
    topic_share: float = 0.0,
    size: ArrayLike | None = None,
    start: str = "2020-01-01",
    seed: int | None = None,
) -> Corpus:
    """Draw a corpus from the random diffusion model.

    A parameter that is not given takes the model's value if the model fixes it, and otherwise its default.

    Parameters
    ----------
    words, days : int
        The number of words and of time steps.
    beta : float, optional
        The forgetting exponent, from 0 to 1. The default is 1/2.
    time_step : {"hour", "day", "week", "month", "year"}, default "day"
        Weekly, monthly and yearly counts are sums of simulated days, and the parameters of the dynamics are those of
        the days. For hourly counts, an hour takes the place of a day in the dynamics.
    model, link, noise : optional
        As for `fit`, except that the default model is "rd", which has no bursts and white noise.
    df, skew : float, optional
        The degrees of freedom (default 4) and the noncentrality (default 0, or 2 if `noise` is "noncentral-t").
    noise_df, noise_skew : float, optional
        Other tails for the ensemble noise. By default it has the `df` and `skew` of the shocks.
    kappa : float, optional
        Replaces `beta` for the model "dissipative": the concern's AR(1) coefficient per day. The default is 0.9.
    persistence : float, optional
        The AR(1) coefficient of the ensemble noise. The default is 0, or 0.35 if the model estimates it.
    burst_rate : float, optional
        The expected number of bursts per word and year. The default is 0, or 6 if the model estimates it.
    burst_size : float, optional
        The mean excess of a burst's size over 0.35, on the link scale. The default is 0.6.
    burst_persistence : float, optional
        The median persistence of the bursts, between 0 (a day) and 1 (weeks). The default is 0.4.
    beta_spread : float, optional
        The sd of the words' exponents around `beta`. The default is 0.
    min_mean, max_mean : float
        The words' scales c, in counts per time step, are log-uniform between these values.
    shock_sd, noise_sd : float, optional
        The median over words of the sd of the daily innovations, relative to the rate. The default is 0.08. For
        df <= 2 there is no sd, and these are scales.
    log_sd : float, optional
        The sd between words of the logarithms of those two. The default is 0.3.
    daily, weekly, annual : float
        The root mean square of each word's seasonal term in the log rate. Only hourly counts have a daily cycle.
    missing : float
        The expected fraction of each word's counts that is missing, in runs of a week or of one longer step.
    topics : int
        The number of topics, which the words are assigned to in turn.
    topic_share : float
        The fraction of each word's shock variance that comes from its topic's common shocks.
    size : array of shape (date,), optional
        The corpus size. It is scaled to mean 1 to give m(t), and returned as the totals.
    start : str
        The first date.
    seed : int, optional
        The seed of the random generator.

    Returns
    -------
    Corpus
        Its `truth` holds the parameters, the (word, date) `concern`, and any bursts: their (word, date) sum
        `burst_path`, and the `event_word`, `event_date`, `event_size` and `event_persistence` of each. The concern and
        `burst_path` are means over each step.

    References
    ----------
    H. Watanabe (2018). Empirical observations of ultraslow diffusion driven by the fractional dynamics in
    languages. Physical Review E 98, 012308.
    """
    step = get_time_step(time_step)
    base_step = HOUR if step is HOUR else DAY
    word_count, step_count, spec = (
        words,
        days,
        load_spec(model, link=link, noise=noise).replace_time_step(base_step.name),
    )
    beta = resolve_kernel_parameter(spec, beta, kappa)
    persistence = get_first_number(persistence, NOISE_PERSISTENCE.get_prior(spec), 0.35)
    require_argument(0 <= persistence < 1, f"needs persistence from 0 to under 1, not {persistence}")
    burst_values = resolve_burst_parameters(spec, burst_rate, burst_size, burst_persistence)
    family = resolve_family(spec.tails, df, skew, default_skew=2.0 if noise == "noncentral-t" else 0.0)
    noise_family = resolve_family(
        spec.tails, df if noise_df is None else noise_df, skew if noise_skew is None else noise_skew, family.skew
    )
    require_argument(
        words >= 1 and 1 <= days <= MAX_DAY_COUNT,
        f"needs at least 1 word and from 1 to {MAX_DAY_COUNT:,} {step.plural}",
    )
    cell_count = round(words * days * step.day_count / base_step.day_count)
    require_argument(cell_count <= MAX_CELL_COUNT, f"makes at most {MAX_CELL_COUNT:,} word-days, not {cell_count:,}")
    require_argument(0 <= beta <= 1, f"needs beta from 0 to 1, not {beta}")
    require_argument(
        0 < min_mean <= max_mean <= 1e9, f"needs 0 < min_mean <= max_mean <= 1e9, not {min_mean} and {max_mean}"
    )
    require_argument(0 <= missing < 1, f"needs missing from 0 to under 1, not {missing}")
    require_argument(seed is None or seed >= 0, f"needs a seed of 0 or more, not {seed}")
    for name, value in dict(
        shock_sd=shock_sd, noise_sd=noise_sd, log_sd=log_sd, daily=daily, weekly=weekly, annual=annual
    ).items():
        require_argument(value is None or 0 <= value <= 3, f"needs {name} from 0 to 3, not {value}")
    require_argument(
        not daily or step is HOUR, f"takes a daily cycle only for hourly counts, not {step.adjective} ones"
    )
    topic_model = Topics(topics, topic_share)
    try:
        dates = step.build_dates(pd.Timestamp(start), step_count).as_unit("us")
    except ValueError as error:
        raise SpecError(f"simulate needs a start date such as 2020-01-01, not {start!r}.") from error
    # The dynamics run on base steps, of which each time step sums `box_lengths`.
    box_lengths = np.rint(step.compute_lengths(dates) / base_step.day_count).astype(int)
    base_dates = base_step.build_dates(dates[0], box_lengths.sum()).as_unit("us")
    totals = box_lengths if size is None else np.asarray(size, float)
    is_valid_size = totals.shape == (step_count,) and bool(np.all((totals > 0) & (totals < np.inf)))
    require_argument(is_valid_size, f"needs a positive size for each {step.name}")
    base_size, base_count = np.repeat(totals / totals.mean() / box_lengths, box_lengths), len(base_dates)

    rng = np.random.default_rng(seed)
    word_scale = np.exp(rng.uniform(np.log(min_mean), np.log(max_mean), word_count))
    values: dict = {NOISE_PERSISTENCE.name: persistence} | burst_values | vars(family)
    values |= {NOISE_DF.name: noise_family.df, NOISE_SKEW.name: noise_family.skew}
    for parameter, sd, innovation_family in (SHOCK_SCALE, shock_sd, family), (NOISE_SCALE, noise_sd, noise_family):
        scale_per_sd = 1 / innovation_family.sd_per_scale
        median = get_first_number(sd and sd * scale_per_sd, parameter.location.get_prior(spec), 0.08 * scale_per_sd)
        spread = get_first_number(log_sd, parameter.spread.get_prior(spec), 0.3)
        values[parameter.name] = parameter.population.compute_values(median, spread, rng.standard_normal(word_count))
    spread = resolve_probit_spread(spec, beta, beta_spread)
    standard_normal = rng.standard_normal(word_count) if spread else np.zeros(word_count)
    values[WORD_BETA.name] = WORD_BETA.population.compute_values(beta, spread, standard_normal)
    cycles = Cycles.draw(rng, word_count, daily, weekly, annual)
    concern = np.empty((word_count, step_count), np.float32)

    def compute_chunk_exposure(chunk: slice) -> NDArray:
        if not (daily or weekly or annual):
            return compute_exposure(word_scale[chunk], base_size)
        return compute_exposure(word_scale[chunk], base_size, cycles.compute_factors(chunk, base_dates))

    def record_concern(chunk: slice, path: NDArray, _: NDArray) -> None:
        concern[chunk] = _average_boxes(path if spec.link == "linear" else apply_inverse_link("log", path), box_lengths)

    dynamics = Dynamics(spec, values)
    events = draw_burst_events(dynamics, base_count, rng)
    # Small corpora keep double precision and NumPy's Poisson sampler, so that a published seed keeps its counts.
    is_large = word_count * base_count > DOUBLE_CHUNK_CELL_COUNT
    draw_counts = draw_poisson if is_large else np.random.Generator.poisson
    counts = simulate_counts(
        dynamics, base_count, compute_chunk_exposure, record_concern, rng, topic_model, events, is_large, draw_counts
    )
    counts = _sum_boxes(counts, box_lengths)
    if missing:
        gap_length = max(round(_GAP_DAY_COUNT / step.day_count), 1)
        gaps = (np.arange(step_count) + rng.integers(gap_length, size=(word_count, 1))) // gap_length
        counts[np.take_along_axis(rng.random((word_count, gaps.max() + 1)) < missing, gaps, axis=1)] = np.nan

    names = np.array([f"word{number:0{len(str(word_count))}}" for number in range(1, word_count + 1)], dtype=object)
    coords = {"word": names, "date": dates.to_numpy()}
    word_values = {"scale": word_scale} | {parameter.name: values[parameter.name] for parameter in WORD_PARAMETERS}
    word_values |= {"topic": topic_model.assign_topics(np.arange(word_count))} if topic_share else {}
    if not spec.has_beta:
        word_values["word_kappa"] = compute_kappa(word_values.pop(WORD_BETA.name))
    truth = xr.Dataset(
        ({"beta": beta} if spec.has_beta else {"kappa": compute_kappa(beta)})
        | {NOISE_PERSISTENCE.name: persistence}
        | ({} if events is None else burst_values | _build_burst_variables(events, names, base_dates, box_lengths))
        | {
            "concern": (("word", "date"), concern),
            "weekday_factor": (("word", "weekday"), np.exp(cycles.weekday_profile)),
        }
        | {name: ("word", array) for name, array in word_values.items()},
        coords | {"weekday": list(WEEKDAYS)},
    )
    given_totals = None if size is None else xr.DataArray(totals, {"date": coords["date"]}, name="totals")
    return Corpus(xr.DataArray(counts, coords, ("word", "date"), "counts"), given_totals, truth)


def _sum_boxes(values: NDArray, box_lengths: NDArray) -> NDArray:
    """Return the (word, box) sums of consecutive columns of `values`."""
    if len(box_lengths) == values.shape[1]:
        return values
    return np.add.reduceat(values, np.cumsum(box_lengths) - box_lengths, axis=1)


def _average_boxes(values: NDArray, box_lengths: NDArray) -> NDArray:
    sums = _sum_boxes(values, box_lengths)
    return values if sums is values else sums / box_lengths.astype(values.dtype)


def _build_burst_variables(
    events: BurstEvents, words: NDArray, dates: pd.DatetimeIndex, box_lengths: NDArray
) -> dict[str, tuple]:
    """Return the variables of `Corpus.truth` that list the bursts and hold their sum."""
    path = events.compute_path(len(words), len(dates), np.float32)
    return {
        "burst_path": (("word", "date"), _average_boxes(path, box_lengths)),
        "event_word": ("burst", words[events.word_index]),
        "event_date": ("burst", dates.to_numpy()[events.day_index]),
        "event_size": ("burst", events.size),
        "event_persistence": ("burst", events.persistence),
    }
