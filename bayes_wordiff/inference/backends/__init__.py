"""The numba kernels that compute the likelihoods and their gradients."""
