"""The latent method: MCMC on the full generative model, with a path for every word."""
