"""The predictive probability of each word's counts, by which `compare` scores the models under either method."""
