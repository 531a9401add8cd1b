"""Default values of options."""

MODEL, PAPERS_MODEL = "rd-robust", "rd"
"""The default model of a fit, and the model from which simulations and custom model files start."""

SEED = 1
CI_PROB = 0.95
MIN_MEAN = 1.0
TUNE = 120
MIN_DRAWS, DRAWS = 4, 500
MAX_DRAWS = 8_000
"""By default each chain continues from DRAWS until the fit converges, up to this number of draws."""

MIN_WORD_DAYS = 250_000
"""The least size of the latent method's default sample, as words times days."""

ALL_WORDS = 10**9
"""The value of `Settings.max_words` for the option "all"."""

AUXILIARY_WORDS = 3_000
"""The most words from which a fit computes the estimate of PAPERS_MODEL and the bursts' variance fraction."""

REPLICATES, CHECK_WORD_DAYS = 199, 600_000
CANDIDATE_MODELS = ("rd-robust", "rd", "rd-half", "rd-persistent", "random-walk", "iid", "dissipative")
CANDIDATE_MAX_DRAWS = 1_000
"""The default `max_draws` in a comparison: a misspecified model can mix slowly, and its score needs fewer draws."""

COMPARISON_WORD_DAYS, LATENT_COMPARISON_WORD_DAYS = 150_000, 40_000
"""The sizes of the samples of words on which `compare` scores the models. The latent method fits each model to it."""

CHUNKED_SENSITIVITY_WORD_DAYS = 10_000_000
"""The size of the sample of words that `sensitivity` loads from counts that are a Dask array."""

REPORT_WORD_DAYS = 2_000_000
"""The sensitivity analysis that a report runs uses a sample of the words of a larger fit."""

TIME_SCALE_WORDS = 2_000
"""The default sample of `time-scales`. With more words, its intervals would hardly be narrower."""

PAGEVIEWS_URL = "https://wikimedia.org/api/rest_v1/metrics/pageviews"
TOP_WORDS = 10_000

TOPICS = 5
CALIBRATION_FITS, CALIBRATION_WORDS = 100, 1_000
