"""Analyses of counts and fits: description, predictive checks, comparison, sensitivity, contrast and calibration."""
