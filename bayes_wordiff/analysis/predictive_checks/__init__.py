"""Posterior predictive checks of the MSD, the spectrum, the fluctuation scaling and the increments."""
