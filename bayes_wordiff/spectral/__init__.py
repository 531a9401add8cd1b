"""Spectral statistics of the counts: link-scale series, band powers, Whittle estimates and the level-shift test."""
