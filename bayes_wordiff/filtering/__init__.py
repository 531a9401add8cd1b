"""Kalman, particle and Wiener filters for the model's components."""
