"""Readers that load a file of each supported format as a DataFrame."""
