"""Sensitivity of beta to the choices of an analysis."""
