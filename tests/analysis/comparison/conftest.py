import pytest

import bayes_wordiff as bw


@pytest.fixture(scope="session")
def half_beta_fit():
    """A marginal fit of a corpus with beta = 1/2."""
    return bw.fit(bw.simulate(100, 730, seed=1), method="marginal", chains=2, progress=False)
