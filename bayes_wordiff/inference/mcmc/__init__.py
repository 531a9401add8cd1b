"""Markov chain Monte Carlo algorithms for any log density, independent of the model."""
