"""Synthetic counts from the model."""
