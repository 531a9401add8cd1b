"""A log-like transform of Poisson counts that is linear near zero, and whose mean does not depend on the corpus size.

Thin a day's g events with retention probability p, and take the harmonic number of the retained count. Its expectation
over the thinning is y = sum over i <= g of (1 - (1 - p)^i) / i. For g ~ Poisson(rate), the mean of y is Ein(p rate),
where Ein(x) is about x near zero and log(x) + 0.577 from x = 3. With p proportional to 1 / m(t), the corpus size
cancels exactly for any concern. The transform log(g / m + constant) would leave m(t) in the series of a rare word.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayes_wordiff.data.normalisation import compute_size_decile, find_low_exposure_days

_MAX_DECILE_RETENTION = 0.75
"""The maximum of p at the lowest decile of m(t). A lower p would extend the linear range to higher counts."""

_TABLE_LIMIT = 48
"""The highest count in the lookup tables."""

_VARIANCE_TERM_COUNT = 8


class ThinnedLogTransform:
    """The transform for a (date,) corpus size m(t).

    Attributes
    ----------
    is_valid_day : array of shape (date,)
        False where m(t) is missing or too low for the transform.
    thinned_size : float
        p m(t), which is the same on all valid days.
    """

    def __init__(self, corpus_size: NDArray) -> None:
        self.is_valid_day = ~np.isnan(corpus_size) & ~find_low_exposure_days(corpus_size)
        self.thinned_size = min(
            _MAX_DECILE_RETENTION * compute_size_decile(corpus_size), corpus_size[self.is_valid_day].min()
        )
        daily_retention = self.thinned_size / np.where(self.is_valid_day, corpus_size, self.thinned_size)
        unique_retention, self._table_row_indices = np.unique(daily_retention, return_inverse=True)
        retention, counts = unique_retention[:, None], np.arange(_TABLE_LIMIT + 1)
        derivative = 1 - (1 - retention) ** counts
        value = np.cumsum(derivative / np.maximum(counts, 1), axis=1)
        self._tables = np.array([value, derivative, _estimate_variance(retention, counts)], np.float32).reshape(3, -1)
        self._decay_rates = -np.log1p(-np.minimum(daily_retention, 0.99))

    def __call__(self, counts: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Return y, with unbiased estimates of its mean's derivative in the log rate and of its Poisson variance.

        `counts` and the three results have shape (word, date).
        """
        table_indices = np.minimum(counts, _TABLE_LIMIT).astype(np.intp)
        table_indices += (_TABLE_LIMIT + 1) * self._table_row_indices
        value, derivative, variance = (table.take(table_indices) for table in self._tables)
        excess_ratio = np.maximum(counts, np.float32(_TABLE_LIMIT))
        excess_ratio += 0.5
        excess_ratio /= _TABLE_LIMIT + 0.5
        variance /= excess_ratio
        value += np.log(excess_ratio, out=excess_ratio)

        # Where m(t) is highest, p is so low that y is not yet logarithmic at the end of the table.
        low_retention_days = np.flatnonzero(self._decay_rates * _TABLE_LIMIT < 12)
        word_indices, columns = np.nonzero(counts[:, low_retention_days] > _TABLE_LIMIT)
        cells, decay_rates = (word_indices, low_retention_days[columns]), self._decay_rates[low_retention_days]
        value[cells] += special.exp1(decay_rates[columns] * (counts[cells] + 0.5))
        value[cells] -= special.exp1(decay_rates * (_TABLE_LIMIT + 0.5))[columns]
        derivative[cells] = -np.expm1(-decay_rates[columns] * counts[cells])
        variance[cells] = derivative[cells] ** 2 / (counts[cells] + 0.5)
        return value, derivative, variance


def _estimate_variance(retention: NDArray, counts: NDArray) -> NDArray:
    """Return the unbiased estimate of Var(y): the sum over k of -(-1)^k P(Binomial(g, p) >= k)^2 / (k^2 C(g, k))."""
    tail_probability, variance = 1 - (1 - retention) ** counts, np.zeros((len(retention), len(counts)))
    for k in range(1, _VARIANCE_TERM_COUNT + 1):
        combinations = special.comb(counts[k:], k)
        variance[:, k:] -= (-1) ** k * tail_probability[:, k:] ** 2 / (k**2 * combinations)
        tail_probability[:, k:] -= combinations * retention**k * (1 - retention) ** (counts[k:] - k)
    return variance
