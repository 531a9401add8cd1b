"""Comparison of models by expected log predictive density, and the Bayes factor of beta = 1/2."""
