"""The layout of the arrays that the Kalman likelihood and the Gibbs sweep share.

A table has one word in each of its SIMD_WIDTH columns, and an array of tables has one table for each batch of words.
A series is a sequence of steps: one for each variate of the infinite past, and then one for each day. The log rate is

    log(count scale) + path multiplier * path + noise multiplier * (noise + bursts) + seasonal terms,

and each shock and noise innovation is (normal + skew) * sd - mean, where sd is its mixing variable. A table of mixing
variables has two rows for each step: the shock's and the noise innovation's.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_wordiff.inference.backends.simd import SIMD_WIDTH
from bayes_wordiff.model.exponential_sum import DECAYING_STATE_COUNT, STATE_COUNT, ExponentialSum

FIRST_DAY_STEP = DECAYING_STATE_COUNT

COUNT, ORIGIN, PATH_MULTIPLIER, NOISE_MULTIPLIER, DATA_ROW_COUNT = range(5)
"""The rows of one step's data. COUNT is NaN if missing. At ORIGIN, the predictor gives a rate of max(count, 1)."""

OBSERVATION, PRECISION, LATENT_ROW_COUNT = range(3)
"""The rows of one step's pseudo-observation. OBSERVATION is that of the predictor, less the bursts."""

BURST_RESPONSE, BURST_SIZE, BURST_LOGIT, BURST_ROW_COUNT = range(4)
"""The rows of one step's bursts: the sum of all bursts so far, and the marks of one that starts, or a size of 0."""

NOISE_SCALE, FIRST_WEIGHT = STATE_COUNT, STATE_COUNT + 1
"""The rows of the word parameters that follow the loadings of the path. The weights are the seasonal ones."""

SHOCK_FAMILY, NOISE_FAMILY = range(2)
TAIL_WEIGHT, SKEW, PERSISTENCE, MEAN, SHARED_COUNT = 0, 2, 4, 5, 7
"""The rows that all words share. PERSISTENCE is the noise's autoregressive coefficient. Each of the others has two
rows, to whose index a family is added."""


class Transition(NamedTuple):
    """The constant matrices of the state-space form. Row 0 of a decay is for the past, and row 1 for a day."""

    decay: NDArray
    """The (2, state) diagonals of the path's transition matrix."""
    decay_products: NDArray
    """The lower triangles of their outer products."""
    inputs: NDArray
    """The (FIRST_DAY_STEP + 1, state) weights of a shock in each step of the past, and on a day."""
    design: NDArray
    """The (step, term) seasonal design matrix, flattened to one column."""
    intercept_variance: NDArray
    """The (1, 1) initial variance of the first state, which is a random walk."""


def build_transition(kernel_sum: ExponentialSum, design: NDArray, intercept_sd: float) -> Transition:
    """Return the matrices for a (day, term) seasonal `design`."""
    decay, (rows, columns) = np.array([np.ones(STATE_COUNT), kernel_sum.decay]), np.tril_indices(STATE_COUNT)
    inputs = np.vstack([kernel_sum.initial_factor.T, np.ones(STATE_COUNT)])
    design = np.pad(design, [(FIRST_DAY_STEP, 0), (0, 0)]).reshape(-1, 1)
    matrices = decay, decay[:, rows] * decay[:, columns], inputs, design, np.array([[intercept_sd**2]])
    return Transition(*map(np.ascontiguousarray, matrices))


def pack_words(values: NDArray) -> NDArray:
    """Convert (word, ...) `values` to (batch, row, SIMD_WIDTH) tables. Copies of the last word fill the last batch."""
    batch_count = -(-len(values) // SIMD_WIDTH)
    padded = values.reshape(len(values), -1).take(np.arange(batch_count * SIMD_WIDTH), axis=0, mode="clip")
    return np.ascontiguousarray(padded.reshape(batch_count, SIMD_WIDTH, -1).transpose(0, 2, 1))


def unpack_words(tables: NDArray, word_count: int) -> NDArray:
    """Convert (batch, row, SIMD_WIDTH) tables to (word, row) values."""
    return tables.transpose(0, 2, 1).reshape(-1, tables.shape[1])[:word_count]
