"""The one simulator of counts, which `simulate`, the predictive checks and the calibration studies share."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.model.components.base import Term
from bayes_wordiff.model.components.bursts import BurstEvents
from bayes_wordiff.model.components.factors import Topics
from bayes_wordiff.model.dynamics import Dynamics
from bayes_wordiff.model.observation import compute_relative_rate
from bayes_wordiff.utils.parallel import CHUNK_CELL_COUNT, map_parallel

DOUBLE_CHUNK_CELL_COUNT = 1_000_000
"""The number of word-days in a chunk of double precision. Each chunk has its own random stream."""

_MAX_RATE = 1e18
"""NumPy's Poisson generator rejects rates near the largest 64-bit integer."""


def draw_burst_events(dynamics: Dynamics, day_count: int, rng: np.random.Generator) -> BurstEvents | None:
    """Draw the bursts, if `dynamics` has any, from a child of `rng`. This does not advance the stream of `rng`."""
    bursts = dynamics.bursts
    return None if bursts is None else bursts.draw_events(rng.spawn(1)[0], dynamics.word_count, day_count)


def simulate_counts(
    dynamics: Dynamics,
    day_count: int,
    get_exposure: Callable[[slice], NDArray],
    on_paths: Callable[[slice, NDArray, NDArray], None],
    rng: np.random.Generator,
    topics: Topics | None = None,
    burst_events: BurstEvents | None = None,
    single_precision: bool = False,
    draw_counts: Callable[[np.random.Generator, NDArray], NDArray] = np.random.Generator.poisson,
) -> NDArray:
    """Simulate every component and any bursts, and draw Poisson counts, in parallel over chunks of words.

    Parameters
    ----------
    dynamics : Dynamics
    day_count : int
    get_exposure : callable
        Returns the (word, day) exposure of a slice of the words.
    on_paths : callable
        Receives a slice of the words with their (word, day) path and noise, before the counts are drawn. The path has
        mean 0 under the log link and mean 1 under the linear link. The callback may shift it in place. The noise
        includes the bursts.
    rng : Generator
        The result depends on its state, and not on the number of cores.
    topics : Topics, optional
        Common shocks of the path. By default the words are independent.
    burst_events : BurstEvents, optional
        The bursts to add. By default they are drawn from `dynamics.bursts`.
    single_precision : bool, default False
        Simulate the path and the noise as float32, which is twice as fast and uses other random numbers.
    draw_counts : callable, optional
        Draws Poisson variates, given a generator and the rates.

    Returns
    -------
    array of shape (word, day)
        The counts, as floats.
    """
    families = {Term.PATH: dynamics.family, Term.NOISE: dynamics.noise_family}
    link, word_indices = dynamics.spec.link, np.arange(dynamics.word_count)
    dtype = np.float32 if single_precision else np.float64
    if burst_events is None:
        burst_events = draw_burst_events(dynamics, day_count, rng)
    first_word = dynamics.select_words(slice(1))
    draw_lengths = [
        (day_count, component.build_state_space(day_count).initial_factor.shape[1])
        for component in first_word.components
    ]
    common_shocks = [
        np.hsplit(families[Term.PATH].draw_variates(rng, (topics.count, sum(lengths)), dtype), [day_count])
        if topics and topics.variance_fraction and component.term is Term.PATH
        else None
        for component, lengths in zip(first_word.components, draw_lengths, strict=True)
    ]
    counts = np.empty((dynamics.word_count, day_count))

    def simulate_chunk(task: tuple[slice, np.random.Generator]) -> None:
        words, chunk_rng = task
        chunk = dynamics.select_words(words)
        terms: dict[Term, NDArray] = {}
        for component, lengths, common in zip(chunk.components, draw_lengths, common_shocks, strict=True):
            family = families[component.term]
            variates = [family.draw_variates(chunk_rng, (chunk.word_count, length), dtype) for length in lengths]
            if topics and common:
                topic_indices = topics.assign_topics(word_indices[words])
                variates = [
                    topics.mix_shocks(word_shocks, topic_shocks[topic_indices])
                    for word_shocks, topic_shocks in zip(variates, common, strict=True)
                ]
            series = component.simulate_path(*variates)
            terms[component.term] = terms[component.term] + series if component.term in terms else series
        path, noise = terms[Term.PATH], terms[Term.NOISE]
        if burst_events is not None:
            events = burst_events.select_words(word_indices[words])
            noise += events.compute_path(chunk.word_count, day_count, dtype, dynamics.spec.time_step)
        path -= path.mean(axis=1, keepdims=True) - (link == "linear")
        on_paths(words, path, noise)
        rate = compute_relative_rate(link, path, noise) * get_exposure(words)
        counts[words] = draw_counts(chunk_rng, np.minimum(rate, _MAX_RATE, out=rate))

    chunk_length = max((CHUNK_CELL_COUNT if single_precision else DOUBLE_CHUNK_CELL_COUNT) // day_count, 1)
    chunks = [slice(start, start + chunk_length) for start in range(0, dynamics.word_count, chunk_length)]
    map_parallel(simulate_chunk, zip(chunks, [rng, *rng.spawn(len(chunks) - 1)], strict=True))
    return counts
