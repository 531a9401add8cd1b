"""Simulation-based calibration and coverage studies on replicates of a corpus."""
