"""The parts of the generative model, one per module."""
